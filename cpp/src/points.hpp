// The complete rows of a pair, in memory, for methods that visit them many times or in another order.
#pragma once

#include "covary/design.hpp"

namespace covary {

struct Points {
  std::vector<double> x, y;

  Index size() const { return std::ssize(x); }
};

/// The design's predictor and response, after any transform. Unlike `sample_of`, this reads a stream once and keeps
/// no weights.
Points points_of(const Design& design, const Source& source);

/// Multiplies the values by the power of two that brings the largest near 1, and returns it.
double normalise(std::span<double> values);

/// Reorders the values.
double median_of(std::span<double> values);

}  // namespace covary
