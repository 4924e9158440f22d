// The rows in use, copied once so that resampling can visit them many times.
#pragma once

#include "covary/linear_model.hpp"
#include "covary/resampling.hpp"
#include "kernels/kernels.hpp"

namespace covary {

struct Sample {
  Index rows = 0;
  Matrix values;                       ///< The model's columns, padded with zeros. Column 0 is the weight.
  std::vector<std::int32_t> clusters;  ///< Numbered in order of appearance; empty unless asked for.
};

/// In the working units of `axes`.
Sample sample_of(const Design& design, const Source& source, const Axes& axes, Index cluster_input = -1);

/// A view of a matrix's columns, with nothing to prefetch.
Tile tile_of(const Matrix& values, Index first_column, Index columns);

/// Copies of a draw's rows, as a batch that any fit can take.
class DrawnRows {
 public:
  /// The batch has these of the sample's columns and, unless rows are `repeated`, then a weight.
  DrawnRows(const Sample& sample, std::vector<Index> columns, bool repeated);

  /// The weight is the count, times the sample's own weight if `with_weights`.
  const Batch& take(const double* counts, bool with_weights = false);
  Source source() const { return source_of({&batch_, 1}); }

 private:
  const Sample& sample_;
  std::vector<Index> columns_;
  bool repeated_;
  std::vector<Index> rows_;
  std::vector<std::vector<double>> storage_;
  Batch batch_;
};

/// Predictors, a response and, with `weighted`, weights: all used as they are.
Design plain_design(Index predictors, bool intercept, bool weighted);

/// Runs a fit, and returns whether the data allowed it.
template <class Fit>
bool can_fit(Fit fit) {
  try {
    return fit();
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace covary
