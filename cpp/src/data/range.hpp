// The least and greatest of some values.
#pragma once

#include "kernels/kernels.hpp"

namespace covary {

struct Range {
  double low = kInfinity;
  double high = -kInfinity;

  /// Takes the values that have a positive weight. The rows are padded as a tile's are.
  void add(const double* values, const double* weights, Index rows) {
    kernels().widen_range(values, weights, rows, low, high);
  }
  void merge(const Range& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

}  // namespace covary
