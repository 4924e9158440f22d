// A counter-based generator: word i of a draw is SplitMix64's mix of the draw's key and i.
#pragma once

#include <bit>
#include <cstdint>

#include "covary/base.hpp"

namespace covary {

class Random {
 public:
  using result_type = std::uint64_t;

  Random(std::uint64_t seed, std::uint64_t draw) : counter_(mix(mix(seed + kStep) + draw * kStep)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() { return mix(counter_ += kStep); }

  /// Writes `count` integers, the i-th uniform below bound + i growth. `out` needs room for three more.
  void below(std::uint64_t bound, std::uint64_t growth, Index count, std::uint32_t* out) {
    // One word serves several small bounds, leaving 22 bits spare, so no chance is off by over 2^-22 of itself.
    const int bits = int(std::bit_width(bound + count * growth));
    if (bits <= 10) return fill<4>(bound, growth, count, out);
    if (bits <= 14) return fill<3>(bound, growth, count, out);
    if (bits <= 21) return fill<2>(bound, growth, count, out);
    fill<1>(bound, growth, count, out);
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  template <int PerWord>
  void fill(std::uint64_t bound, std::uint64_t growth, Index count, std::uint32_t* out) {
    for (Index i = 0; i < count; i += PerWord) {
      std::uint64_t word = (*this)();
      for (int k = 0; k < PerWord; ++k, bound += growth) {
        __extension__ const auto product = static_cast<unsigned __int128>(word) * bound;
        out[i + k] = std::uint32_t(product >> 64);
        word = std::uint64_t(product);
      }
    }
  }

  std::uint64_t counter_;
};

}  // namespace covary
