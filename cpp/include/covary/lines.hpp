// Model II lines from the sums, after Warton, Wright, Falster and Westoby (2006).
#pragma once

#include <utility>

#include "covary/linear_model.hpp"
#include "covary/moments.hpp"

namespace covary {

/// The standardised major axis.
class SmaLine {
 public:
  /// `unexplained` is 1 - r^2 where it is known better than the sums give it; otherwise NaN.
  SmaLine(const Moments& moments, bool has_intercept, double unexplained = kNaN);

  const Moments& moments() const { return moments_; }
  bool has_intercept() const { return has_intercept_; }
  double df() const { return double(moments_.n) - (has_intercept_ ? 2 : 1); }
  /// Uncentred when there is no intercept.
  double correlation() const { return correlation_of(sxx_, sxy_, syy_); }

  double unexplained() const { return unexplained_; }

  double slope() const;
  double slope_error() const;
  /// Limits of the slope, given the two-sided t quantile.
  std::pair<double, double> slope_limits(double quantile) const;
  /// F on (1, df) for the hypothesis that the slope is `slope`.
  double slope_statistic(double slope) const;

  double intercept() const;
  double intercept_error() const;

  /// The line in the form that `evaluate` predicts from.
  LinearModel model() const;

 private:
  Moments moments_;
  bool has_intercept_;
  double sxx_, sxy_, syy_, working_slope_, unexplained_;
};

SmaLine fit_sma(const Design& design, const Source& source);

}  // namespace covary
