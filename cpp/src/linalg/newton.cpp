#include "linalg/newton.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/dense.hpp"

namespace covary {

NewtonStep newton_step(const Matrix& root, std::span<const double> gradient) {
  NewtonStep step{std::vector<double>(root.rows)};
  for (Index k = 0; k < root.columns; ++k) {
    const double score = dot(root.column(k), gradient.data(), root.rows);
    step.gain += score * score;
    for (Index j = 0; j < root.rows; ++j) step.change[j] += root(j, k) * score;
  }
  return step;
}

double longest_step(std::span<const double> coefficients) { return 8 + 2 * largest(coefficients); }

double halve_until_better(std::vector<double>& coefficients, const std::vector<double>& step, double deviance,
                          const std::function<double(const std::vector<double>&)>& deviance_at) {
  constexpr double kRounding = 1e-10;  // of a sum over many rows
  constexpr int kMostHalvings = 60;    // past a double's 53 bits
  const double longest = longest_step(coefficients);
  const double allowed = deviance + kRounding * std::abs(deviance);
  std::vector<double> trial(coefficients.size());
  double share = std::min(1.0, longest / largest(step));
  for (int halvings = 0; halvings < kMostHalvings; ++halvings, share /= 2) {
    for (std::size_t j = 0; j < trial.size(); ++j) trial[j] = coefficients[j] + share * step[j];
    if (deviance_at(trial) <= allowed) {
      coefficients = std::move(trial);
      return share;
    }
  }
  return 0;
}

void update_root(Matrix& root, std::span<const double> step, std::span<const double> gradient_before,
                 std::span<const double> gradient_after) {
  std::vector<double> fall(root.rows);
  for (Index j = 0; j < root.rows; ++j) fall[j] = gradient_before[j] - gradient_after[j];
  const double curvature = dot(fall.data(), step.data(), root.rows);
  if (!(curvature > 0)) return;
  for (Index k = 0; k < root.columns; ++k) {
    const double along = dot(fall.data(), root.column(k), root.rows) / curvature;
    for (Index j = 0; j < root.rows; ++j) root(j, k) -= along * step[j];
  }
  for (Index j = 0; j < root.rows; ++j) root.values.push_back(step[j] / std::sqrt(curvature));
  ++root.columns;
}

double largest(std::span<const double> values) {
  double most = 0;
  for (const double value : values) most = std::max(most, std::abs(value));
  return most;
}

}  // namespace covary
