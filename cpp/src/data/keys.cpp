#include "data/keys.hpp"

#include <bit>
#include <cstring>

namespace covary {
namespace {

constexpr std::uint64_t kSign = 1ull << 63;

std::uint64_t integer_flip(const Column& column) { return column.encoding().type == Type::int64 ? kSign : 0; }

}  // namespace

void load_integer_keys(const Column& column, Index first, Index count, std::uint64_t* keys) {
  column.for_each_piece(
      first, count,
      [keys, flip = integer_flip(column), swapped = column.encoding().swapped](const Chunk piece, Index done) {
        for (Index i = 0; i < piece.rows; ++i) {
          std::uint64_t bits;
          std::memcpy(&bits, piece.data + i * piece.stride, sizeof bits);
          keys[done + i] = (swapped ? __builtin_bswap64(bits) : bits) ^ flip;
        }
      });
}

void load_keys(const Column& column, Index first, Index count, std::uint64_t* keys, double* values) {
  column.load(first, count, values);
  if (column.is_wide_integer())
    load_integer_keys(column, first, count, keys);
  else
    std::transform(values, values + count, keys, key_of);
}

std::uint64_t bits_of_key(const Column& column, std::uint64_t key) {
  return column.is_wide_integer() ? key ^ integer_flip(column) : key & kSign ? key ^ kSign : ~key;
}

}  // namespace covary
