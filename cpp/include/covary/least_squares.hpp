// Weighted least squares as a mergeable reduction.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct LeastSquaresFit {
  LinearModel model;
  RowCount rows;
  double explained = 0, residual = 0;  ///< Sums of squares in working units.
  double log_weights = 0;              ///< Sum of log w.

  double df_residual() const { return double(rows.used - std::ssize(model.kept)); }
  /// The root of the weighted residual sum of squares, which is in range even when that sum is not.
  double residual_norm() const;
  /// Of the response with the last predictor, given the others. NaN if either follows from those.
  double partial_correlation() const;
  /// Sets `residual` and the model's dispersion together.
  void set_residual(double sum_of_squares);
};

/// The state is the R factor of [1 X y] in working units.
class LeastSquares {
 public:
  /// Leaves the state as it was if it throws.
  void update(const Design& design, const Batch& batch);
  void merge(LeastSquares other);
  LeastSquaresFit solve(const Design& design) const;
  const Matrix& triangle() const { return r_; }

 private:
  void move_to(const Axes& axes);

  Axes axes_;
  Matrix r_;
  std::vector<Precision> precision_;
  RowCount rows_;
  double log_weights_ = 0;
};

/// Reduces the source and solves. Reads it again to refine the answer where rounding could show.
LeastSquaresFit fit_least_squares(const Design& design, const Source& source);

}  // namespace covary
