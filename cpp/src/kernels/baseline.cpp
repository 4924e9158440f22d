// Two-lane kernels for any 64-bit CPU: SSE2 on x86, NEON on ARM.
#include "kernels/prelude.hpp"

namespace covary::baseline {

constexpr const char* kName = "baseline";
constexpr int kLanes = 2;
using Vec = double __attribute__((vector_size(16)));

COVARY_INLINE Vec exact_fma(Vec a, Vec b, Vec c) {
  return Vec{__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])};
}
COVARY_INLINE Vec load_floats(const void* from) {
  float pair[2];
  std::memcpy(pair, from, sizeof pair);
  return Vec{pair[0], pair[1]};
}
COVARY_INLINE Vec load_twos(const std::byte* from, Index) {
  Vec two;
  std::memcpy(&two, from, sizeof two);
  return two;
}
COVARY_INLINE Vec load_bytes(const void* from) {
  const auto* pair = static_cast<const std::uint8_t*>(from);
  return Vec{double(pair[0]), double(pair[1])};
}
COVARY_INLINE Vec sqrt(Vec a) { return Vec{__builtin_sqrt(a[0]), __builtin_sqrt(a[1])}; }

#if defined(__aarch64__)
constexpr int kGramDepth = 4;
COVARY_INLINE Vec fma(Vec a, Vec b, Vec c) { return exact_fma(a, b, c); }
#else
constexpr int kGramDepth = 2;
COVARY_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
#endif

#include "kernels/table.inc"

}  // namespace covary::baseline
