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

/// Keeps each column unless earlier ones explain it to within rounding.
Solution solve_ranked(Matrix r, const Design& design, const Axes& axes, std::span<const Precision> precision);

/// Keeps exactly these columns.
Solution solve_columns(Matrix r, const Design& design, const Axes& axes, std::span<const Index> kept);

/// Sets `intercept` from the coefficients.
void derive_intercept(LinearModel& model);

}  // namespace covary
