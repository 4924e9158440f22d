// Passes over the fitted rows that judge a fit: each row's influence, and the sums behind the assumption tests.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

/// Leverage, standardised and studentised residuals, Cook's distance and DFFITS.
inline constexpr Index kInfluenceMeasures = 5;

/// Writes those measures, and with `dfbetas` one more per kept term, as columns of `rows` entries. Rows left out are
/// NaN. Where weights are frequencies, a row's measures are those of one of its cases.
void influence(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
               bool dfbetas, Index rows, double* out);

/// Where a row stands for several cases, these are the measures of one of its cases.
struct CaseInfluence {
  Index row = -1;
  double leverage = 0, student_residual = 0, cooks_distance = 0, dffits = 0;  ///< At leverage 1, Cook's is infinite.
};

/// The first cases with the greatest Cook's distance and the greatest absolute studentised residual.
struct Outliers {
  CaseInfluence most_influential, most_extreme;

  void merge(const Outliers& later);
};

/// Also writes each row's Pearson residual, in residual standard deviations, and whether the fit used the row.
Outliers examine_rows(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                      double* residuals, bool* is_used);

// The next two reduce the rows of an auxiliary regression: [1 X], then some added columns. An absorbed factor is
// partialled out of [1 X] as in the fit, so the model's root still applies, and the added columns are taken about their
// level's means.

/// For the regression of s, the squared Pearson residual, on the predictors. Every case has the same weight.
struct VarianceSums {
  Matrix r;                    ///< The R of [1 X s].
  double squares_of_mean = 0;  ///< The sum of squares that the mean of s explains.
  double between_levels = 0;   ///< What an absorbed factor explains beyond that. It is not in `r`.
  Index level_df = 0;          ///< The factor's degrees of freedom that are not in `r`.
};

VarianceSums variance_sums(const LinearModel& model, const Design& design, const Source& source,
                           const RowCount& fitted);

/// The R of the weighted rows [1 X f^2 f^3 squares e]: powers of the fitted link, the square of each of the model
/// columns listed, and the working residual.
Matrix curvature_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                          std::span<const Index> squared);

}  // namespace covary
