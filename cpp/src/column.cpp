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

Column::Column(std::span<const double> values) {
  append({.data = std::as_bytes(values).data(), .rows = std::ssize(values), .stride = sizeof(double)});
}

void Column::append(const Chunk& chunk) {
  if (chunk.rows == 0) return;
  chunks_.push_back({rows_, chunk});
  rows_ += chunk.rows;
}

Chunk Column::piece_at(Index first, Index most) const {
  const Placed& placed = *(std::ranges::upper_bound(chunks_, first, {}, &Placed::first) - 1);
  const Index skipped = first - placed.first;
  Chunk piece = placed.chunk;
  piece.data += skipped * piece.stride;
  piece.rows = std::min(most, piece.rows - skipped);
  piece.bit_offset += skipped;
  if (piece.mask) piece.mask += skipped * piece.mask_stride;
  return piece;
}

std::optional<Chunk> Column::slice(Index first, Index count) const {
  const Chunk piece = piece_at(first, count);
  return piece.rows == count ? std::optional(piece) : std::nullopt;
}

std::optional<Chunk> Column::plain_slice(Index first, Index count) const {
  const bool is_float = encoding_.type == Type::float64 || encoding_.type == Type::float32;
  if (!is_float || encoding_.swapped || encoding_.divisor != 1) return std::nullopt;
  const std::optional<Chunk> piece = slice(first, count);
  return piece && !piece->validity && !piece->mask ? piece : std::nullopt;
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
