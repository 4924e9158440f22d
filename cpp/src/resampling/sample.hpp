// The rows in use, copied once so that resampling can visit them many times.
#pragma once

#include "covary/linear_model.hpp"
#include "covary/resampling.hpp"
#include "kernels/kernels.hpp"

namespace covary {

struct Sample {
  Index rows = 0;
  Matrix values;                       ///< The model's columns, padded with zeros. Column 0 is the weight.
  std::vector<std::int32_t> clusters;  ///< Numbered in order of appearance; empty unless the design has them.
};

/// In the working units of `axes`.
Sample sample_of(const Design& design, const Source& source, const Axes& axes);

/// A view of a matrix's columns, with nothing to prefetch.
Tile tile_of(const Matrix& values, Index first_column, Index columns);

/// The product of padded rows with a small matrix. With `weighted`, each row is first multiplied by the root of its
/// weight, which is in column 0.
Matrix rotate_rows(const Matrix& values, const Matrix& rotation, bool weighted);

/// Copies of a draw's rows, as a batch that any fit can take.
class DrawnRows {
 public:
  /// The batch has these of the sample's columns, the last as the response. Unless rows are `repeated`, a weight
  /// follows.
  DrawnRows(const Sample& sample, std::vector<Index> columns, bool repeated, bool intercept = true);

  /// The weight is the count, times the row's weight if `with_weights`.
  const Batch& take(const double* counts, bool with_weights = false);
  const Design& design() const { return design_; }
  Source source() const { return source_of({&batch_, 1}); }

 private:
  const Sample& sample_;
  std::vector<Index> columns_;
  bool repeated_;
  std::vector<Index> rows_;
  std::vector<std::vector<double>> storage_;
  Design design_;
  Batch batch_;
};

}  // namespace covary
