// Arrow's validity bitmaps: the lowest bit of each byte comes first.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "covary/base.hpp"

namespace covary {

static_assert(std::endian::native == std::endian::little);

inline bool bit_is_set(const std::uint8_t* bits, Index position) { return bits[position >> 3] >> (position & 7) & 1; }

/// Calls `visit(i)` for each i below `count` where bit offset + i is clear.
template <class Visit>
void for_each_clear_bit(const std::uint8_t* bits, Index offset, Index count, Visit visit) {
  const Index end = offset + count;
  const Index end_byte = (end + 7) / 8;
  for (Index start = offset & ~Index{7}; start < end; start += 64) {
    std::uint64_t word = ~0ull;
    if (start / 8 + 8 <= end_byte)
      std::memcpy(&word, bits + start / 8, 8);
    else
      std::memcpy(&word, bits + start / 8, end_byte - start / 8);
    for (std::uint64_t clear = ~word; clear; clear &= clear - 1)
      if (const Index position = start + std::countr_zero(clear); position >= offset && position < end)
        visit(position - offset);
  }
}

}  // namespace covary
