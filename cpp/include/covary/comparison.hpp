// Whether one fit is nested in another, judged from their values in each row and not from their formulas.
//
// A fit's residuals are orthogonal to everything that its model can fit. If the smaller model is nested in the larger,
// that includes the difference of their links.
#pragma once

#include <span>

#include "covary/axis.hpp"

namespace covary {

/// What `evaluate` writes for a fit. Rows whose response is NaN are left out, and the rest are paired in order.
struct FitValues {
  std::span<const double> response;
  std::span<const double> weight;  ///< Empty if neither fit has weights.
  /// For least squares the residuals may stand in: they differ by as much, and lose no digits to a large mean.
  std::span<const double> link;
};

enum class FitRelation { nested, not_nested, different_responses, different_weights };

/// `axes` are the larger model's. Sums are taken in its working units, so that no square overflows.
FitRelation compare_fits(const FitValues& small, const FitValues& large, std::span<const double> large_residuals,
                         const Axes& axes);

}  // namespace covary
