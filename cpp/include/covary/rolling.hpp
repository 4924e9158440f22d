// Correlation and least squares in a window that ends at each row.
#pragma once

#include "covary/design.hpp"

namespace covary {

/// The most predictors in a rolling fit, whose time per row grows as their cube.
inline constexpr Index kMaxRollingPredictors = 256;

/// The times that a window's span is measured on. They must be complete and in order.
struct Clock {
  Column times;
  std::string name;
  double span;                    ///< In the units that the column loads as: days, for dates.
  std::uint64_t nanoseconds = 0;  ///< The same span exactly, if it is a length of time.
};

/// With neither `rows` nor a clock, each window holds every row so far.
struct Window {
  Index rows = 0;
  Index min_rows = 1;  ///< A window with fewer complete rows gives NaN.
  std::optional<Clock> clock = {};
};

/// The figures that `rolling_least_squares` writes first. Each term's estimate follows, then each one's standard error.
enum RollingFigure : Index { kRollingRows, kRollingRSquared, kRollingSigma, kRollingEstimates };

inline Index rolling_figures(const Design& design) {
  return kRollingEstimates + 2 * (design.predictors() + design.has_intercept());
}

/// Writes a value per row.
void rolling_correlation(const Design& design, const Batch& batch, const Window& window, double* out);

/// Writes a column-major matrix with a row per row and a column per figure.
void rolling_least_squares(const Design& design, const Batch& batch, const Window& window, double* out);

}  // namespace covary
