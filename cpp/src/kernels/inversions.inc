// Counts inversions with a 32-way tree of two levels, each node of which is updated as a few vectors.
using Counts = std::uint16_t __attribute__((vector_size(sizeof(Vec))));

/// Adds 1 to the first `count` of 32 counters.
COVARY_INLINE void count_below(std::uint16_t* counters, std::uint32_t count) {
  static constexpr std::uint16_t kOnesThenZeros[64] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                                       1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  COVARY_UNROLL
  for (int i = 0; i < 32; i += 4 * kLanes) {
    const Counts added = (Counts)load(counters + i) + (Counts)load(kOnesThenZeros + 32 - count + i);
    std::memcpy(counters + i, &added, sizeof added);
  }
}

std::int64_t digit_inversions(const std::uint32_t* values, Index count, int shift, std::uint32_t mask) {
  static_assert(kDigitBits == 10);
  // How many so far have a larger upper half; and the same upper half with a larger lower half.
  alignas(kCacheLine) std::uint16_t coarse[32] = {};
  alignas(kCacheLine) std::uint16_t fine[1024];
  std::memset(fine, 0, (mask | 31) * sizeof *fine + sizeof *fine);
  std::int64_t inversions = 0;
  for (Index i = 0; i < count; ++i) {
    const std::uint32_t digit = values[i] >> shift & mask;
    inversions += coarse[digit >> 5] + fine[digit];
    count_below(coarse, digit >> 5);
    count_below(fine + (digit & ~31u), digit & 31);
  }
  return inversions;
}
