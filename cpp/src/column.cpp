#include "covary/column.hpp"

#include "bitmap.hpp"
#include "kernels/kernels.hpp"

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
  constexpr Index kSizes[] = {8, 4, 2, 8, 4, 2, 1, 8, 4, 2, 1, 16, 32, 0};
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

Source source_of(std::span<const Batch> batches) {
  return [batches](const std::function<void(const Batch&)>& visit) {
    for (const Batch& batch : batches) visit(batch);
  };
}

}  // namespace covary
