// Mergeable means and centred sums of two columns.
#pragma once

#include "covary/axis.hpp"
#include "covary/design.hpp"

namespace covary {

struct Moments {
  std::int64_t n = 0, dropped = 0;
  Axis x_axis, y_axis;
  double x_mean = 0, y_mean = 0;     ///< In working units, as are the sums.
  double sxx = 0, sxy = 0, syy = 0;  ///< About the means.
  /// About the least-squares line. It keeps its digits where syy - sxy^2 / sxx would cancel. NaN if not asked for.
  double residual = kNaN;

  /// Adds a batch. The design's one predictor is x and its response is y.
  void update(const Design& design, const Batch& batch, bool with_residual = true);
  /// Chan, Golub and LeVeque's update. By value, so `a.merge(a)` is safe.
  void merge(Moments other);

  /// Pearson's r, within [-1, 1].
  double correlation() const;
};

Moments moments_of(const Design& design, const Source& source, bool with_residual = false);

/// From the state of least squares on one predictor, with no weights.
Moments moments_of(const Matrix& r, const Axes& axes, const RowCount& rows);

/// Throws unless there are `fewest` rows and both columns vary.
void require_variation(const Moments& moments, const Design& design, Index fewest);
/// The message of that error, or nothing if there is none.
std::string variation_fault(const Moments& moments, const Design& design, Index fewest);

/// sxy / sqrt(sxx syy), within [-1, 1].
double correlation_of(double sxx, double sxy, double syy);

}  // namespace covary
