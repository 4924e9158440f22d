// From the R of [1 X] or [1 X y] to a model: which columns are kept, their inverse, and the fit of y.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct Solution {
  LinearModel model;
  double explained = 0, residual = 0;  ///< Sums of squares of the response, where R has one.
};

/// Throws if no row is left to fit.
void require_rows(const RowCount& rows);

/// Keeps each column unless earlier ones explain it to within rounding; `precision` is that of its storage.
Solution solve_ranked(Matrix r, const Design& design, const Axes& axes, std::span<const double> precision);

/// Keeps exactly these columns.
Solution solve_columns(Matrix r, const Design& design, const Axes& axes, std::span<const Index> kept);

/// Newton's step for a gradient, and the square of its length in standard errors.
struct NewtonStep {
  std::vector<double> change;
  double gain = 0;
};
NewtonStep newton_step(const Matrix& root, std::span<const double> gradient);

/// Sets `intercept` from the coefficients.
void derive_intercept(LinearModel& model);

}  // namespace covary
