// Weighted least squares as a mergeable reduction.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct LeastSquaresFit {
  LinearModel model;
  RowCount rows;
  double explained = 0, residual = 0;  ///< Sums of squares in working units.
  double log_weights = 0;              ///< Sum of log w.
  double least_residual = 0;           ///< A residual sum of squares up to this is only rounding.

  double df_residual() const { return model.cases - double(model.rank()); }
  /// The root of the weighted residual sum of squares, which is in range even when that sum is not.
  double residual_norm() const;
  /// Of the response with the last predictor, given the others. NaN if either follows from those.
  double partial_correlation() const;
  /// Sets `residual` and the model's dispersion together. They are 0 where the fit is exact but for rounding.
  void set_residual(double sum_of_squares);
};

/// From the last predictor's effect and the sums of squares.
double partial_correlation_of(double effect, double residual, double explained);

/// The rows so far, in working units. Every vector and matrix is empty until a row has been used.
struct LeastSquares {
  Axes axes;
  Matrix r;  ///< The R factor of [1 X y].
  std::vector<Precision> precision;
  RowCount rows;
  double log_weights = 0;

  // The next two are empty unless the design has an absorbed factor.
  Matrix level_means;  ///< A column per level: its weight, then its means of X and y.
  Matrix within;       ///< The R factor of [0 X y] about those means.

  std::vector<Cofactor> cofactors = {};  ///< Of the interactions that have an origin.

  Index predictors() const { return r.columns - 2; }
  Index response_column() const { return r.columns - 1; }
  const Axis& response_axis() const { return axes.back(); }

  /// Leaves the state as it was if it throws.
  void update(const Design& design, const Batch& batch);
  /// `places` gives the level here of each level of the other; if it is empty, they are numbered alike.
  void merge(LeastSquares other, std::span<const Index> places = {});
  LeastSquaresFit solve(const Design& design) const;

  /// The state with these predictors instead, counted from 0; -1 is a column of zeros.
  LeastSquares with_predictors(std::span<const Index> predictors) const;
  /// The state with these of its levels.
  LeastSquares with_levels(std::span<const Index> levels) const;
  /// Turns the levels into indicators, after the other predictors.
  LeastSquares with_indicators() const;
  /// Turns the first `count` predictors, which must be the indicators of all of a factor's levels, into levels.
  LeastSquares with_absorbed(Index count) const;
};

LeastSquares reduce_least_squares(const Design& design, const Source& source);

/// Solves a state of the source's rows, and reads them again to refine the answer where rounding could show.
LeastSquaresFit solve_and_refine(const LeastSquares& state, const Design& design, const Source& source);

LeastSquaresFit fit_least_squares(const Design& design, const Source& source);

}  // namespace covary
