// From the R of [1 X] or [1 X y] to a model: which columns are kept, their inverse, and the fit of y.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct Solution {
  LinearModel model;
  double explained = 0, residual = 0;  ///< Sums of squares of the response, where R has one.
};

/// Keeps the columns that the rule of aliasing.hpp allows. Where something has been partialled out of `r`, `whole` is
/// the R from before, which gives each column's size.
Solution solve_ranked(const Matrix& r, const Design& design, const Axes& axes, std::span<const Precision> precision,
                      const Matrix* whole = nullptr);

/// Keeps exactly these columns.
Solution solve_columns(Matrix r, const Design& design, const Axes& axes, std::span<const Index> kept);

/// A combination of the working columns that is zero, to within rounding, on some rows.
struct NullDirection {
  Index column;                     ///< The last that it involves. Its entry is 1.
  std::vector<double> combination;  ///< Of the constant and the predictors.
  double rounding;                  ///< The root mean square that it may have on those rows.
};

/// Of these columns, on the rows whose R this is: one for each column that the earlier ones explain.
std::vector<NullDirection> null_directions(const Matrix& r, const Design& design, const Axes& axes,
                                           std::span<const Precision> precision, std::span<const Index> columns);

/// Sets `intercept` from the coefficients.
void derive_intercept(LinearModel& model);

/// Sets `cases` and `unit_weight`, given the sum of the weights in working units.
void count_cases(LinearModel& model, const Design& design, const RowCount& rows, double total_weight);

}  // namespace covary
