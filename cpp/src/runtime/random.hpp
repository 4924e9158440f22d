// A counter-based generator: a draw's key is SplitMix64's mix of the seed and its number, and its words are
// wyrand's mix of the key and a counter.
#pragma once

#include <bit>
#include <cstdint>

#include "covary/base.hpp"

namespace covary {

class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t draw) : counter_(mix(mix(seed + kStep) + draw * kStep)) {}

  std::uint64_t operator()() {
    counter_ += 0xa0761d6478bd642f;
    std::uint64_t low = counter_ ^ 0xe7037ed1a0b428db;
    const std::uint64_t high = multiply(low, counter_);
    return high ^ low;
  }

  /// Strictly between 0 and 1.
  double uniform() { return (double((*this)() >> 12) + 0.5) * 0x1p-52; }

  /// Calls `take(i, value)` for i below `count`, with a value uniform below bound + i Growth.
  template <int Growth, class Take>
  void below(std::uint64_t bound, Index count, Take take) {
    // One word serves several small bounds, leaving 22 bits spare, so no chance is off by over 2^-22 of itself.
    const int bits = int(std::bit_width(bound + count * Growth));
    if (bits <= 10) return split<4, Growth>(bound, count, take);
    if (bits <= 14) return split<3, Growth>(bound, count, take);
    if (bits <= 21) return split<2, Growth>(bound, count, take);
    split<1, Growth>(bound, count, take);
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// Leaves the lower half of the product in `word`, and returns the upper.
  static std::uint64_t multiply(std::uint64_t& word, std::uint64_t factor) {
    std::uint64_t high;
#if defined(__x86_64__) && !defined(__clang__)
    asm("mulq %2" : "+a"(word), "=d"(high) : "r"(factor) : "cc");  // in a loop, GCC's own code takes 40% longer
#else
    __extension__ const unsigned __int128 product = static_cast<unsigned __int128>(word) * factor;
    word = std::uint64_t(product);
    high = std::uint64_t(product >> 64);
#endif
    return high;
  }

  template <int PerWord, int Growth, class Take>
  void split(std::uint64_t bound, Index count, Take take) {
    Random local = *this;  // in a register, where `take` cannot be thought to change it
    const auto next = [&](std::uint64_t& word, Index i) { take(i, Index(multiply(word, bound + i * Growth))); };
    Index i = 0;
    for (; i + PerWord <= count; i += PerWord) {
      std::uint64_t word = local();
      for (int k = 0; k < PerWord; ++k) next(word, i + k);
    }
    for (std::uint64_t word = local(); i < count; ++i) next(word, i);
    *this = local;
  }

  std::uint64_t counter_;
};

}  // namespace covary
