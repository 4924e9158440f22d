// A fitted linear predictor: what least squares and logistic regression both produce.
#pragma once

#include <optional>

#include "covary/axis.hpp"
#include "covary/design.hpp"

namespace covary {

/// Vectors and matrix rows have an entry for the constant and one per predictor, all in working units.
struct LinearModel {
  Axes axes;  ///< These include the response's.
  bool has_intercept = true, is_logistic = false;
  std::vector<Index> kept;           ///< Model columns that are not aliased.
  std::vector<double> coefficients;  ///< 0 where aliased.
  double intercept = 0;              ///< The value where every predictor is at its origin.
  Matrix root;                       ///< root root' is the inverse of the information matrix.
  double dispersion_root = 1;        ///< The covariance is its square times that inverse.
  Matrix aliases;                    ///< A combination per aliased column that is within 1 of zero on every fitted row.

  Matrix sandwich;  ///< If not empty, the covariance is instead the square of root * sandwich.

  /// A matrix whose square, a a', is the covariance of `coefficients`.
  Matrix covariance_root() const;

  /// These have an entry per term, in the data's units, and NaN where the term is aliased.
  std::vector<double> estimates() const;
  std::vector<double> standard_errors() const;
  Matrix covariance() const;
};

/// `mean` is the link, or for a logistic model its probability. `residual` is the response less that.
enum class Output { link, link_error, mean, residual, response, weight };

/// Writes a value per row, NaN where the row is left out. With `fitted`, these are the rows that the model
/// was fitted to, and it is an error if they have changed.
void evaluate(const LinearModel& model, const Design& design, const Source& source, Output output,
              const std::optional<RowCount>& fitted, double* out);

inline constexpr const char* kChangedRows =
    "The data has changed since the fit. A result refers to its data without copying it, so fit again, or fit a copy "
    "of data that you mean to change.";

/// Throws unless a later pass saw the rows that were fitted.
void require_same_rows(const RowCount& fitted, const RowCount& seen);

}  // namespace covary
