// Draws are compared with the exact masses by Pearson's chi-squared, on both sides of each change of method.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "runtime/binomial.hpp"

namespace {

using covary::Index;

/// In standard deviations above its mean.
double chi_squared_score(double n, double p) {
  constexpr int kDraws = 500'000;
  const double half_width = 10 + 7 * std::sqrt(n * p * (1 - p));
  const double first = std::max(0.0, std::floor(n * p - half_width));
  const double last = std::min(n, std::ceil(n * p + half_width));
  std::vector<double> masses{1};
  for (double k = first; k < last; ++k) masses.push_back(masses.back() * (n - k) / (k + 1) * p / (1 - p));
  const double total = std::accumulate(masses.begin(), masses.end(), 0.0);

  std::vector<double> counts(masses.size());
  covary::Random random(1, 0);
  for (int draw = 0; draw < kDraws; ++draw) ++counts.at(Index(covary::draw_binomial(random, n, p) - first));

  double statistic = 0, cells = 0, expected = 0, seen = 0;
  for (std::size_t k = 0; k < masses.size(); ++k) {
    expected += kDraws * masses[k] / total;
    seen += counts[k];
    if (expected < 200) continue;
    statistic += (seen - expected) * (seen - expected) / expected;
    ++cells;
    expected = seen = 0;
  }
  return (statistic - cells) / std::sqrt(2 * cells);
}

}  // namespace

int main() {
  constexpr double kCases[][2] = {{1, 0.3},    {19, 0.5},     {20, 0.5},     {30, 0.9},  {100, 0.11},
                                  {1000, 0.7}, {1e15, 3e-15}, {1e15, 2e-14}, {1e10, 0.4}};
  int failures = 0;
  for (const auto& [n, p] : kCases) {
    const double score = chi_squared_score(n, p);
    std::printf("n = %g, p = %g: %.2f\n", n, p, score);
    failures += !(score < 4);
  }
  covary::Random random(1, 0);
  failures += covary::draw_binomial(random, 0, 0.3) != 0;
  failures += covary::draw_binomial(random, 7, 0) != 0;
  failures += covary::draw_binomial(random, 7, 1) != 7;
  return failures;
}
