// exp and log of a vector, each to about one unit in the last place.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

/// The polynomial with these coefficients, lowest first, as two interleaved Horner chains.
template <std::size_t N>
COVARY_INLINE Vec polynomial(Vec x, const double (&coefficients)[N]) {
  static_assert(N % 2 == 0);
  const Vec square = x * x;
  Vec even = splat(coefficients[N - 2]), odd = splat(coefficients[N - 1]);
  COVARY_UNROLL
  for (int i = N - 4; i >= 0; i -= 2) {
    even = fma(even, square, splat(coefficients[i]));
    odd = fma(odd, square, splat(coefficients[i + 1]));
  }
  return fma(odd, x, even);
}

/// exp(-|x|) = 2^k exp(r) with |r| <= ln 2 / 2, by Taylor's series. It is 0 where it would be subnormal.
COVARY_INLINE Vec exp_of_minus_abs(Vec x) {
  static constexpr double kSeries[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                       1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                       1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  x = -abs(x);
  const Vec rounded = fma(x, splat(0x1.71547652b82fep0), splat(kRounder));
  const Vec k = rounded - kRounder;
  const Vec r = fma(k, splat(-kLn2Low), fma(k, splat(-kLn2High), x));
  const Vec series = 1.0 + fma(r * r, polynomial(r, kSeries), r);
  return where(x > -708.0, (Vec)((Bits)series + ((Bits)rounded << 52)));
}

/// log(1 + f) = 2 atanh(s) with s = f / (2 + f), for 1 + f between the roots of 1/2 and 2.
COVARY_INLINE Vec log_near_one(Vec f) {
  static constexpr double kSeries[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                                       2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
  const Vec s = f / (2.0 + f);
  const Vec square = s * s;
  return fma(s, fma(square, polynomial(square, kSeries), -f), f);
}

/// log(1 + x) for x in [0, 1].
COVARY_INLINE Vec log_one_plus(Vec x) {
  const Mask halve = x > 0.4142;
  return log_near_one(halve ? fma(x, splat(0.5), splat(-0.5)) : x) + where(halve, splat(kLn2High + kLn2Low));
}

struct LogBase {
  double two_high, two_low;  ///< log 2, split so that its product with an exponent is exact.
  double e;                  ///< log e.
};
constexpr LogBase kNatural{kLn2High, kLn2Low, 1};
constexpr LogBase kBinary{1, 0, 0x1.71547652b82fep0};
constexpr LogBase kDecimal{0x1.34413508p-2, 0x1.f79fef311f12bp-34, 0x1.bcb7b1526e50ep-2};

struct Split {
  Vec exponent, mantissa;  ///< The mantissa lies between the roots of 1/2 and 2.
};

COVARY_INLINE Split split(Vec positive) {
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcd;
  constexpr std::uint64_t kOne = 0x3ff0000000000000;
  const Mask subnormal = positive < 0x1p-1022;
  const Bits moved = (Bits)(subnormal ? positive * 0x1p54 : positive) + (kOne - kRootHalf);
  return {(Vec)((moved >> 52) | 0x4330000000000000) - (0x1p52 + 1023) - where(subnormal, splat(54)),
          (Vec)((moved & 0xfffffffffffff) + kRootHalf)};
}

/// NaN unless x is positive and finite.
COVARY_INLINE Vec logarithm(Vec x, const LogBase& base) {
  const auto [k, mantissa] = split(x);
  const Vec fraction = log_near_one(mantissa - 1.0);
  const Vec result = fma(k, splat(base.two_high), fma(fraction, splat(base.e), k * base.two_low));
  return x > 0.0 ? fma(x, Vec{}, result) : splat(kNaN);
}
