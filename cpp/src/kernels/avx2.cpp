// Four-lane kernels.
#include "kernels/prelude.hpp"

#if defined(__x86_64__)
COVARY_BEGIN_TARGET("avx2,fma")
namespace covary::avx2 {

constexpr const char* kName = "avx2";
constexpr int kLanes = 4;
constexpr int kGramDepth = 3;
using Vec = double __attribute__((vector_size(32)));

COVARY_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_pd(a, b, c); }
COVARY_INLINE Vec exact_fma(Vec a, Vec b, Vec c) { return fma(a, b, c); }
COVARY_INLINE Vec load_floats(const void* from) {
  return _mm256_cvtps_pd(_mm_loadu_ps(static_cast<const float*>(from)));
}
COVARY_INLINE Vec load_twos(const std::byte* from, Index step) {
  return _mm256_loadu2_m128d(reinterpret_cast<const double*>(from + step), reinterpret_cast<const double*>(from));
}
COVARY_INLINE Vec load_bytes(const void* from) {
  int four;
  std::memcpy(&four, from, sizeof four);
  return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(four)));
}
COVARY_INLINE Vec sqrt(Vec a) { return _mm256_sqrt_pd(a); }

#include "kernels/table.inc"

}  // namespace covary::avx2
COVARY_END_TARGET
#endif
