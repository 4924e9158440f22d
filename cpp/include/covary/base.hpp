// The index type and dense matrix that the whole core shares.
#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "covary/errors.hpp"

namespace covary {

using Index = std::ptrdiff_t;

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

/// Column-major storage for the small matrices of a model.
struct Matrix {
  Index rows = 0, columns = 0;
  std::vector<double> values;

  Matrix() = default;
  /// Of zeros.
  Matrix(Index row_count, Index column_count);

  double& operator()(Index i, Index j) { return values[j * rows + i]; }
  double operator()(Index i, Index j) const { return values[j * rows + i]; }
  double* column(Index j) { return values.data() + j * rows; }
  const double* column(Index j) const { return values.data() + j * rows; }
};

}  // namespace covary
