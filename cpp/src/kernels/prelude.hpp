// Everything the kernels include. It comes before a target is switched on, so that no inline library function
// is compiled with instructions that an older CPU lacks.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "kernels/kernels.hpp"

#define COVARY_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define COVARY_BEGIN_TARGET(features) \
  COVARY_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define COVARY_END_TARGET COVARY_PRAGMA(clang attribute pop)
#else
#define COVARY_BEGIN_TARGET(features) COVARY_PRAGMA(GCC push_options) COVARY_PRAGMA(GCC target(features))
#define COVARY_END_TARGET COVARY_PRAGMA(GCC pop_options)
#endif

#define COVARY_INLINE [[gnu::always_inline]] inline
#define COVARY_UNROLL COVARY_PRAGMA(GCC unroll 16)
