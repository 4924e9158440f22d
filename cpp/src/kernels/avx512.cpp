// Eight-lane kernels.
#include "kernels/prelude.hpp"

#if defined(__x86_64__)
COVARY_BEGIN_TARGET("avx512f,avx512dq,avx512vl,avx512bw,avx2,fma")
namespace covary::avx512 {

constexpr const char* kName = "avx512";
constexpr int kLanes = 8;
constexpr int kGramDepth = 4;
using Vec = double __attribute__((vector_size(64)));

COVARY_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_pd(a, b, c); }
COVARY_INLINE Vec exact_fma(Vec a, Vec b, Vec c) { return fma(a, b, c); }
COVARY_INLINE Vec load_floats(const void* from) {
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(static_cast<const float*>(from)));
}
COVARY_INLINE Vec load_twos(const std::byte* from, Index step) {
  Vec twos = {};
  twos = _mm512_insertf64x2(twos, _mm_loadu_pd(reinterpret_cast<const double*>(from)), 0);
  twos = _mm512_insertf64x2(twos, _mm_loadu_pd(reinterpret_cast<const double*>(from + step)), 1);
  twos = _mm512_insertf64x2(twos, _mm_loadu_pd(reinterpret_cast<const double*>(from + 2 * step)), 2);
  return _mm512_insertf64x2(twos, _mm_loadu_pd(reinterpret_cast<const double*>(from + 3 * step)), 3);
}
COVARY_INLINE Vec load_bytes(const void* from) {
  return _mm512_maskz_cvtepi32_pd(0xff, _mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
}
COVARY_INLINE Vec sqrt(Vec a) { return _mm512_maskz_sqrt_pd(0xff, a); }

#include "kernels/table.inc"

}  // namespace covary::avx512
COVARY_END_TARGET
#endif
