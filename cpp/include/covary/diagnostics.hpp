// Passes over the fitted rows that judge a fit: each row's influence, and the sums behind the assumption tests.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

/// The Pearson residual (in residual standard deviations), leverage, standardised and studentised residuals, Cook's
/// distance and DFFITS.
inline constexpr Index kInfluenceMeasures = 6;

/// Writes those measures, and with `dfbetas` one more per kept term, as columns of `rows` entries. Rows left out are
/// NaN.
void influence(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
               bool dfbetas, Index rows, double* out);

/// The R of the unweighted rows [1 X s], where s is the squared Pearson residual.
Matrix variance_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted);

/// The R of the weighted rows [1 X f^2 f^3 squares e]: powers of the fitted link, the square of each of the model
/// columns listed, and the working residual.
Matrix curvature_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                          std::span<const Index> squared);

}  // namespace covary
