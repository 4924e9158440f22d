// Newton's method on a family's likelihood, which is iteratively reweighted least squares.
#pragma once

#include "linalg/qr_reduction.hpp"
#include "linalg/solver.hpp"

namespace covary {

/// The rows to fit: all of a source, or one tile in `every`.
struct GlmRows {
  const Family& family;
  const Design& design;
  const Source& source;
  const Axes& axes;
  Index every = 1;
  /// Of the columns. Without it, a climb does not look into quasi-complete separation.
  std::span<const Precision> precision = {};
  /// Added to each row's variance in the information, which then bounds a step along saturated rows.
  double least_variance = 0;
};

/// The likelihood at one point.
struct Evaluation {
  LikelihoodSums sums;
  RowCount rows;
  std::vector<double> gradient;
  std::optional<Matrix> r;  ///< Of the design under the working weights: r'r is the information.
};

/// With no `method`, the information is not computed. It and the gradient have any `faint` directions (see
/// separation.hpp) in place of their columns.
Evaluation evaluate_likelihood(const GlmRows& rows, const std::vector<double>& coefficients, QrReduction* method,
                               std::span<const NullDirection> faint = {});

/// `saturated`: every row that bears on some direction is fitted to beyond the range of a double.
enum class Verdict { converged, completely_separated, quasi_separated, saturated, unfinished };

struct Iterate {
  std::vector<double> coefficients;
  Matrix root;  ///< Of the inverse information: a guess, or empty, on the way in; exact on the way out.
  Evaluation at;
  std::vector<double> direction;  ///< The last step; under separation, the way the coefficients run off.
};

/// Moves the `kept` coefficients until a step would change the link by less than `tolerance`.
Verdict maximise_likelihood(const GlmRows& rows, std::span<const Index> kept, double tolerance, int most_steps,
                            QrReduction& method, Iterate& iterate);

}  // namespace covary
