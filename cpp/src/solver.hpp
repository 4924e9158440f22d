// From the R of [1 X] or [1 X y] to a model: which columns are kept, their inverse, and the fit of y.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct Solution {
  LinearModel model;
  double explained = 0, residual = 0;  ///< Sums of squares of the response, where R has one.
};

/// Keeps each column unless earlier ones explain it to within rounding. Where something has been partialled out
/// of `r`, `whole` is the R from before, which gives each column's size.
Solution solve_ranked(Matrix r, const Design& design, const Axes& axes, std::span<const Precision> precision,
                      const Matrix* whole = nullptr);

/// Keeps exactly these columns.
Solution solve_columns(Matrix r, const Design& design, const Axes& axes, std::span<const Index> kept);

/// Sets `intercept` from the coefficients.
void derive_intercept(LinearModel& model);

}  // namespace covary
