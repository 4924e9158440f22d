#include "covary/column.hpp"

#include "data/bitmap.hpp"
#include "kernels/kernels.hpp"
#include "runtime/buffer.hpp"

namespace covary {
namespace {

void convert_swapped(const Chunk& swapped, const Encoding& encoding, double origin, double* out) {
  Chunk chunk = swapped;
  const Index size = size_of(encoding.type);
  std::vector<std::byte> native(chunk.rows * size);
  for (Index i = 0; i < chunk.rows; ++i)
    std::reverse_copy(chunk.data + i * chunk.stride, chunk.data + i * chunk.stride + size, &native[i * size]);
  chunk.data = native.data();
  chunk.stride = size;
  kernels().convert(chunk, encoding, origin, out);
}

}  // namespace

Index size_of(Type type) {
  constexpr Index kSizes[] = {8, 4, 2, 8, 4, 2, 1, 8, 4, 2, 1, 1, 16, 32, 0};
  return kSizes[int(type)];
}

Column::Column(Encoding encoding)
    : encoding_(encoding),
      is_plain_((encoding.type == Type::float64 || encoding.type == Type::float32) && !encoding.swapped &&
                encoding.divisor == 1) {}

Column::Column(std::span<const double> values) : Column(Encoding{}) {
  append({.data = std::as_bytes(values).data(), .rows = std::ssize(values), .stride = sizeof(double)});
}

void Column::append(const Chunk& chunk) {
  if (chunk.rows == 0) return;
  chunks_.push_back({rows_, chunk});
  rows_ += chunk.rows;
  is_plain_ = is_plain_ && !chunk.validity && !chunk.mask;
}

const double* Column::doubles(Index first, Index count) const {
  if (!is_plain_ || encoding_.type != Type::float64) return nullptr;
  const Chunk piece = piece_at(first, count);
  const bool adjacent = piece.rows == count && piece.stride == sizeof(double);
  return adjacent && std::uintptr_t(piece.data) % alignof(double) == 0 ? reinterpret_cast<const double*>(piece.data)
                                                                       : nullptr;
}

void Column::load(Index first, Index count, double* out, double origin) const {
  for_each_piece(first, count, [&](const Chunk& piece, Index done) {
    (encoding_.swapped ? convert_swapped : kernels().convert)(piece, encoding_, origin, out + done);
    if (piece.validity)
      for_each_clear_bit(piece.validity, piece.bit_offset, piece.rows, [&](Index i) { out[done + i] = kNaN; });
  });
}

void Column::load_less(double origin, std::span<double> out) const {
  load(0, std::ssize(out), out.data(), origin);
  if (origin == 0 || is_wide_integer()) return;
  for (double& value : out) value -= origin;
}

void Column::append(const Column& other) {
  if (other.encoding_ != encoding_) throw std::invalid_argument("Columns to be joined must have one encoding.");
  for (const Placed& placed : other.chunks_) append(placed.chunk);
  storage_.insert(storage_.end(), other.storage_.begin(), other.storage_.end());
}

Column Column::slice(Index first, Index count) const {
  Column part(encoding_);
  part.storage_ = storage_;
  for_each_piece(first, count, [&](const Chunk& piece, Index) { part.append(piece); });
  return part;
}

template <class RowAt>
Column Column::gather(Index count, RowAt row_at) const {
  Encoding encoding = encoding_;
  if (encoding.type == Type::bit) encoding.type = Type::boolean;
  const Index size = size_of(encoding.type);
  const bool has_gaps =
      std::ranges::any_of(chunks_, [](const Placed& placed) { return placed.chunk.validity || placed.chunk.mask; });
  const std::shared_ptr<std::byte[]> bytes = allocate<std::byte>(count * (size + (has_gaps ? 1 : 0)));
  std::byte* values = bytes.get();
  std::uint8_t* mask = has_gaps ? reinterpret_cast<std::uint8_t*>(values + count * size) : nullptr;
  const auto fill = [&]<Index Size>() {
    if (chunks_.size() == 1 && !has_gaps && encoding == encoding_) {
      const auto [data, stride] = std::pair(chunks_[0].chunk.data, chunks_[0].chunk.stride);
      for (Index i = 0; i < count; ++i) std::memcpy(values + i * Size, data + row_at(i) * stride, Size);
      return;
    }
    for (Index i = 0; i < count; ++i) {
      const Chunk row = piece_at(row_at(i), 1);
      if (Size == 1 && encoding_.type == Type::bit)
        values[i] = std::byte(bit_is_set(reinterpret_cast<const std::uint8_t*>(row.data), row.bit_offset));
      else
        std::memcpy(values + i * Size, row.data, Size);
      if (mask) mask[i] = (row.mask && *row.mask) || (row.validity && !bit_is_set(row.validity, row.bit_offset));
    }
  };
  [&]<Index... Sizes>(std::integer_sequence<Index, Sizes...>) {
    ((size == Sizes ? fill.template operator()<Sizes>() : void()), ...);
  }(std::integer_sequence<Index, 1, 2, 4, 8, 16, 32>{});
  Column gathered(encoding);
  gathered.append({.data = values, .rows = count, .stride = size, .mask = mask, .mask_stride = 1});
  gathered.storage_.push_back(bytes);
  return gathered;
}

Column Column::copy() const { return gather(rows_, std::identity{}); }

Column Column::take(std::span<const Index> rows) const {
  return gather(std::ssize(rows), [rows](Index i) { return rows[i]; });
}

}  // namespace covary
