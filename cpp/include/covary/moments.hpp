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

  /// Adds a batch. The design's one predictor is x and its response is y.
  void update(const Design& design, const Batch& batch);
  /// Chan, Golub and LeVeque's update. By value, so `a.merge(a)` is safe.
  void merge(Moments other);

  /// Pearson's r, within [-1, 1].
  double correlation() const;
};

Moments moments_of(const Design& design, const Source& source);

/// Throws unless there are `fewest` rows and both columns vary.
void require_variation(const Moments& moments, const Design& design, Index fewest);

/// sxy / sqrt(sxx syy), within [-1, 1].
double correlation_of(double sxx, double sxy, double syy);

}  // namespace covary
