#include "runtime/binomial.hpp"

#include <cmath>
#include <numbers>

namespace covary {
namespace {

/// log k! less Stirling's (k + 1/2) log(k + 1) - (k + 1) + log(2 pi) / 2.
double stirling_remainder(double k) {
  const double next = k + 1;
  const double square = next * next;
  if (k >= 16) return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / square) / square) / next;
  double factorial = 1;
  for (int factor = 2; factor <= k; ++factor) factorial *= factor;
  return std::log(factorial / std::sqrt(2 * std::numbers::pi)) - (k + 0.5) * std::log(next) + next;
}

/// log(a! / b!), without the cancellation of two large logarithms.
double log_factorial_ratio(double a, double b) {
  return (a + 0.5) * std::log1p((a - b) / (b + 1)) + (a - b) * (std::log(b + 1) - 1) + stirling_remainder(a) -
         stirling_remainder(b);
}

/// Walks up the distribution from 0, so it suits a small mean.
double by_inversion(Random& random, double n, double p) {
  const double odds = p / (1 - p);
  const double none = std::exp(n * std::log1p(-p));
  while (true) {  // again only if rounding has left the masses short of 1
    double left = random.uniform();
    double mass = none;
    for (double k = 0; mass > 0; ++k, mass *= odds * (n - k + 1) / k)
      if ((left -= mass) <= 0) return k;
  }
}

/// Hörmann's transformed rejection with a squeeze (BTRS, 1993), for a mean of at least 10.
double by_rejection(Random& random, double n, double p) {
  const double deviation = std::sqrt(n * p * (1 - p));
  const double mode = std::floor((n + 1) * p);
  const double b = 1.15 + 2.53 * deviation;
  const double a = -0.0873 + 0.0248 * b + 0.01 * p;
  while (true) {
    const double u = random.uniform() - 0.5;
    const double v = random.uniform();
    const double margin = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / margin + b) * u + n * p + 0.5);
    if (k < 0 || k > n) continue;
    if (margin >= 0.07 && v <= 0.92 - 4.2 / b) return k;
    const double height = v * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b);
    if (std::log(height) <=
        log_factorial_ratio(mode, k) + log_factorial_ratio(n - mode, n - k) + (k - mode) * std::log(p / (1 - p)))
      return k;
  }
}

}  // namespace

double draw_binomial(Random& random, double trials, double chance) {
  if (chance > 0.5) return trials - draw_binomial(random, trials, 1 - chance);
  return trials * chance < 10 ? by_inversion(random, trials, chance) : by_rejection(random, trials, chance);
}

}  // namespace covary
