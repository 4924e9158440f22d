#include "covary/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "linalg/dense.hpp"

namespace covary {
namespace {

/// Two responses are the same if they differ by no more than this share of their range, plus a few units in the last
/// place. Each has been through its fit's working units and back.
constexpr double kResponseShare = 1e-12;
constexpr double kResponseUlps = 4;

/// The residuals are orthogonal to the change in the link if the cosine of their angle is below this.
constexpr double kMostCosine = 1e-6;
/// A very small change has no reliable direction, so its length is padded by this share of the residuals'.
constexpr double kLeastChange = 1e-3;
/// The rounding in a residual or a link, as a share of the response's range.
constexpr double kRowRounding = 1e-12;

bool has_equal_lengths(const FitValues& fit, bool is_weighted) {
  return fit.link.size() == fit.response.size() && fit.weight.size() == (is_weighted ? fit.response.size() : 0);
}

struct PairSums {
  bool are_paired = false;  ///< Whether the fits use equally many rows.
  bool weights_differ = false;
  double low = kInfinity;  ///< The least response.
  double high = -kInfinity;
  double response_gap = 0;  ///< The most that the two responses differ by.

  // Weighted sums in working units, of the larger fit's residuals and of the change in the link.
  double weight = 0;
  double residual_squares = 0;
  double change_squares = 0;
  double products = 0;
};

template <bool IsWeighted>
PairSums sum_pairs(FitValues small, FitValues large, std::span<const double> residuals, const Axes& axes) {
  const double weight_scale = axes.front().scale;
  const double response_scale = axes.back().scale;
  PairSums sums;
  std::size_t i = 0;
  std::size_t j = 0;
  const auto has_rows = [&] { return i < small.response.size() && j < large.response.size(); };
  while (has_rows()) {
    // Pairs are gathered into a block, each times the root of its weight, so that the sums are dot products.
    constexpr Index kBlockRows = 256;
    double roots[kBlockRows], residual[kBlockRows], change[kBlockRows];
    Index count = 0;
    while (count < kBlockRows && has_rows()) {
      const double response = large.response[j];
      const double gap = std::abs(small.response[i] - response);
      if (std::isnan(gap)) [[unlikely]] {
        ++(std::isnan(response) ? j : i);
        continue;
      }
      if (response < sums.low || response > sums.high || gap > sums.response_gap) [[unlikely]] {
        sums.low = std::min(sums.low, response);
        sums.high = std::max(sums.high, response);
        sums.response_gap = std::max(sums.response_gap, gap);
      }
      double scale = response_scale;
      if constexpr (IsWeighted) {
        if (small.weight[i] != large.weight[j]) sums.weights_differ = true;
        roots[count] = std::sqrt(large.weight[j] * weight_scale);
        scale *= roots[count];
      }
      residual[count] = residuals[j] * scale;
      change[count] = (small.link[i] - large.link[j]) * scale;
      ++count;
      ++i;
      ++j;
    }
    sums.weight += IsWeighted ? dot(roots, roots, count) : double(count);
    sums.residual_squares += dot(residual, residual, count);
    sums.change_squares += dot(change, change, count);
    sums.products += dot(residual, change, count);
  }
  const auto is_left_out = [](double response) { return std::isnan(response); };
  sums.are_paired = std::ranges::all_of(small.response.subspan(i), is_left_out) &&
                    std::ranges::all_of(large.response.subspan(j), is_left_out);
  return sums;
}

}  // namespace

FitRelation compare_fits(const FitValues& small, const FitValues& large, std::span<const double> large_residuals,
                         const Axes& axes) {
  const bool is_weighted = !large.weight.empty();
  if (!has_equal_lengths(small, is_weighted) || !has_equal_lengths(large, is_weighted) ||
      large_residuals.size() != large.response.size() || axes.empty())
    throw std::invalid_argument("A fit's values do not match.");
  const PairSums sums = is_weighted ? sum_pairs<true>(small, large, large_residuals, axes)
                                    : sum_pairs<false>(small, large, large_residuals, axes);

  const double range = sums.high > sums.low ? sums.high - sums.low : 1;
  const double largest = std::max(-sums.low, sums.high);
  const double ulp = std::nextafter(largest, kInfinity) - largest;
  if (!sums.are_paired || sums.response_gap > kResponseShare * range + kResponseUlps * ulp)
    return FitRelation::different_responses;
  if (sums.weights_differ) return FitRelation::different_weights;

  const double residual = std::sqrt(sums.residual_squares);
  const double change = std::sqrt(sums.change_squares);
  const double rounding = kRowRounding * (range * axes.back().scale) * (residual + change) * std::sqrt(sums.weight);
  const double allowed = kMostCosine * residual * (change + kLeastChange * residual) + rounding;
  return std::abs(sums.products) > allowed ? FitRelation::not_nested : FitRelation::nested;
}

}  // namespace covary
