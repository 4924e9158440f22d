// The complete rows of a pair, in memory, for methods that visit them many times or in another order.
#pragma once

#include "covary/moments.hpp"

namespace covary {

struct Points {
  std::vector<double> x, y;

  Index size() const { return std::ssize(x); }
};

/// The design's predictor and response, after any transform and less the origins of their moments. Unlike
/// `sample_of`, this reads a stream once and keeps no weights.
Points points_of(const Design& design, const Source& source, const Moments& moments);

/// Axes that only take the moments' origins, so that 64-bit integers keep their digits.
Axes origins_of(const Moments& moments);

/// The intercept, in the data's units, of the line with this slope and height at zero in working units.
double intercept_of(const Axis& x, const Axis& y, double height, double slope);

/// Multiplies the values by the power of two that brings the largest near 1, and returns it.
double normalise(std::span<double> values);

/// Reorders the values.
double median_of(std::span<double> values);

}  // namespace covary
