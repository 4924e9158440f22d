// Views of the caller's memory: a batch holds columns, and a column holds chunks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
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
  boolean,  ///< A byte, which is true unless it is 0.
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

  bool operator==(const Encoding&) const = default;
};

class Column {
 public:
  explicit Column(Encoding encoding);
  explicit Column(std::span<const double> values);

  void append(const Chunk& chunk);
  /// The other must have the same encoding.
  void append(const Column& other);

  /// A view of some adjacent rows.
  Column slice(Index first, Index count) const;
  /// These hold copies of the values, in the same encoding.
  Column copy() const;
  Column take(std::span<const Index> rows) const;

  Index rows() const { return rows_; }
  const Encoding& encoding() const { return encoding_; }
  bool is_wide_integer() const { return encoding_.type == Type::int64 || encoding_.type == Type::uint64; }

  /// Writes each value less `origin` as a double, NaN where it is missing. Only 64-bit integers take an
  /// origin: it is subtracted before rounding, so nanosecond timestamps keep every digit.
  void load(Index first, Index count, double* out, double origin = 0) const;
  /// Fills `out` with the first values less `origin`, whatever their type.
  void load_less(double origin, std::span<double> out) const;

  /// Whether the values are native floats, none of them masked, that need no decoding.
  bool is_plain() const { return is_plain_; }
  /// The rows where they lie, if they are adjacent plain doubles; otherwise null.
  const double* doubles(Index first, Index count) const;

  /// As many as `most` rows from `first` on, stopping at the end of their chunk.
  Chunk piece_at(Index first, Index most) const {
    const Placed& placed =
        chunks_.size() == 1 ? chunks_[0] : *(std::ranges::upper_bound(chunks_, first, {}, &Placed::first) - 1);
    const Chunk& whole = placed.chunk;
    const Index skipped = first - placed.first;
    return {whole.data + skipped * whole.stride,
            std::min(most, whole.rows - skipped),
            whole.stride,
            whole.validity,
            whole.bit_offset + skipped,
            whole.mask ? whole.mask + skipped * whole.mask_stride : nullptr,
            whole.mask_stride};
  }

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

  template <class RowAt>
  Column gather(Index count, RowAt row_at) const;

  Encoding encoding_;
  std::vector<std::shared_ptr<void>> storage_;
  std::vector<Placed> chunks_;
  Index rows_ = 0;
  bool is_plain_;
};

struct Batch {
  std::vector<Column> columns;
  Index first_row = 0;               ///< Position in the source.
  const Index* positions = nullptr;  ///< For messages: that of each row, if they were picked from the source.

  Index position(Index row) const { return positions ? positions[row] : first_row + row; }
  Index rows() const { return columns.empty() ? 0 : columns.front().rows(); }
};

}  // namespace covary
