#include "covary/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "covary/base.hpp"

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

/// Calls `visit(i, j)` with the places of each row in use in the two fits. Returns whether they have equally many.
template <class Visit>
bool for_each_pair(const FitValues& small, const FitValues& large, Visit visit) {
  for (std::size_t i = 0, j = 0;; ++i, ++j) {
    while (i < small.response.size() && std::isnan(small.response[i])) ++i;
    while (j < large.response.size() && std::isnan(large.response[j])) ++j;
    if (i == small.response.size() || j == large.response.size())
      return i == small.response.size() && j == large.response.size();
    visit(i, j);
  }
}

bool has_equal_lengths(const FitValues& fit, bool is_weighted) {
  return fit.link.size() == fit.response.size() && fit.weight.size() == (is_weighted ? fit.response.size() : 0);
}

/// The residuals are divided by `range`, and the weights by `most_weight`, so that no square overflows.
bool are_orthogonal(const FitValues& small, const FitValues& large, std::span<const double> residuals, double range,
                    double most_weight) {
  double total_weight = 0;
  double residual_squares = 0;
  double change_squares = 0;
  double products = 0;
  const double per_range = 1 / range;
  for_each_pair(small, large, [&](std::size_t i, std::size_t j) {
    const double weight = large.weight.empty() ? 1 : large.weight[j] / most_weight;
    const double residual = residuals[j] * per_range;
    const double change = (small.link[i] - large.link[j]) * per_range;
    total_weight += weight;
    residual_squares += weight * residual * residual;
    change_squares += weight * change * change;
    products += weight * residual * change;
  });
  const double residual = std::sqrt(residual_squares);
  const double change = std::sqrt(change_squares);
  const double rounding = kRowRounding * (residual + change) * std::sqrt(total_weight);
  return !(std::abs(products) > kMostCosine * residual * (change + kLeastChange * residual) + rounding);
}

}  // namespace

FitRelation compare_fits(const FitValues& small, const FitValues& large, std::span<const double> large_residuals) {
  const bool is_weighted = !large.weight.empty();
  if (!has_equal_lengths(small, is_weighted) || !has_equal_lengths(large, is_weighted) ||
      large_residuals.size() != large.response.size())
    throw std::invalid_argument("A fit's values differ in length.");

  double low = kInfinity;
  double high = -kInfinity;
  double response_gap = 0;
  double most_weight = 0;
  bool weights_differ = false;
  const bool are_paired = for_each_pair(small, large, [&](std::size_t i, std::size_t j) {
    low = std::min(low, large.response[j]);
    high = std::max(high, large.response[j]);
    response_gap = std::max(response_gap, std::abs(small.response[i] - large.response[j]));
    if (!is_weighted) return;
    most_weight = std::max(most_weight, large.weight[j]);
    weights_differ |= small.weight[i] != large.weight[j];
  });
  const double range = high > low ? high - low : 1;
  const double largest = std::max(-low, high);
  const double ulp = std::nextafter(largest, kInfinity) - largest;
  if (!are_paired || response_gap > kResponseShare * range + kResponseUlps * ulp)
    return FitRelation::different_responses;
  if (weights_differ) return FitRelation::different_weights;
  const bool is_nested = are_orthogonal(small, large, large_residuals, range, most_weight);
  return is_nested ? FitRelation::nested : FitRelation::not_nested;
}

}  // namespace covary
