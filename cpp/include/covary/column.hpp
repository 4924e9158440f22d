// Views of the caller's memory: a source yields batches, a batch holds columns, a column holds chunks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "covary/base.hpp"

namespace covary {

enum class Type {
  float64,
  float32,
  float16,
  int64,
  int32,
  int16,
  int8,
  uint64,
  uint32,
  uint16,
  uint8,
  decimal128,
  decimal256,
  bit
};

/// Bytes per value; 0 for packed bits.
Index size_of(Type type);

/// A run of equally spaced values, which need not be aligned.
struct Chunk {
  const std::byte* data = nullptr;
  Index rows = 0;
  Index stride = 0;                        ///< In bytes; may be zero or negative.
  const std::uint8_t* validity = nullptr;  ///< Arrow bitmap: a clear bit is a missing value.
  Index bit_offset = 0;                    ///< Of the first row, in `validity` and in packed bits.
  const std::uint8_t* mask = nullptr;      ///< NumPy mask: a non-zero byte is a missing value.
  Index mask_stride = 0;
};

/// How a column's bytes become numbers.
struct Encoding {
  Type type = Type::float64;
  bool swapped = false;                         ///< Byte order is not the machine's.
  double divisor = 1;                           ///< Ticks per day, or a decimal's power of ten.
  std::optional<std::int64_t> null_value = {};  ///< The signed integer that means missing.
};

class Column {
 public:
  explicit Column(Encoding encoding) : encoding_(encoding) {}
  explicit Column(std::span<const double> values);

  void append(const Chunk& chunk);

  Index rows() const { return rows_; }
  const Encoding& encoding() const { return encoding_; }
  bool is_wide_integer() const { return encoding_.type == Type::int64 || encoding_.type == Type::uint64; }

  /// Writes each value less `origin` as a double, NaN where it is missing. Only 64-bit integers take an
  /// origin: it is subtracted before rounding, so nanosecond timestamps keep every digit.
  void load(Index first, Index count, double* out, double origin = 0) const;

  /// The rows as one chunk, or nothing when they cross a boundary.
  std::optional<Chunk> slice(Index first, Index count) const;

  /// As `slice`, for native floats that need no decoding.
  std::optional<Chunk> plain_slice(Index first, Index count) const;

  /// Calls `visit(chunk, done)` on each piece of the rows; `done` rows come before it.
  template <class Visit>
  void for_each_piece(Index first, Index count, Visit visit) const {
    for (Index done = 0; done < count;) {
      const Chunk piece = piece_at(first + done, count - done);
      visit(piece, done);
      done += piece.rows;
    }
  }

 private:
  struct Placed {
    Index first;
    Chunk chunk;
  };
  Chunk piece_at(Index first, Index most) const;

  Encoding encoding_;
  std::vector<Placed> chunks_;
  Index rows_ = 0;
};

struct Batch {
  std::vector<Column> columns;
  Index first_row = 0;  ///< Position in the source.

  Index rows() const { return columns.empty() ? 0 : columns.front().rows(); }
};

/// Shows each batch, in order, to a visitor. A fit calls it once per pass.
using Source = std::function<void(const std::function<void(const Batch&)>&)>;

/// A source over batches that are already in memory and outlive it.
Source source_of(std::span<const Batch> batches);

}  // namespace covary
