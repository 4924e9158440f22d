// Iterative refinement by the corrected semi-normal equations (Bjorck 1987), with the residual and the
// gradient in double-double. It takes an ill-conditioned fit to the exact solution for the stored values.
#pragma once

#include "covary/least_squares.hpp"

namespace covary {

/// Whether the estimated rounding error of a coefficient or of the residual is worth another pass.
bool needs_refinement(const LeastSquaresFit& fit, const Matrix& r);

void refine(const Design& design, const Source& source, LeastSquaresFit& fit);

}  // namespace covary
