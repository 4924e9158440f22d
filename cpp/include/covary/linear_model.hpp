// A fitted linear predictor: what least squares and generalised linear models both produce.
#pragma once

#include <optional>

#include "covary/axis.hpp"
#include "covary/design.hpp"
#include "covary/family.hpp"

namespace covary {

/// The part of a model that belongs to a factor with too many levels for indicators. Empty if there is none.
struct LevelEffects {
  Matrix means = {};  ///< A column per level: its weight, then its means of the predictors and the response.
  Index place = 0;    ///< As in AbsorbedFactor.
  bool has_baseline = false;
  std::vector<Index> pinned = {};  ///< The levels that have no coefficient, in order.
  /// What the model's `aliases` and `aliased()` would be if only the baseline were pinned. Predictions check these.
  Matrix aliases = {};
  std::vector<Index> aliased = {};
  /// With robust errors, a column per level: the covariance of its mean response with each coefficient, then its
  /// variance.
  Matrix covariances = {};

  Index count() const { return means.columns; }
  bool is_pinned(Index level) const {
    return pinned.size() == 1 ? level == pinned[0] : std::ranges::binary_search(pinned, level);
  }
};

/// Vectors and matrix rows have an entry for the constant and one per predictor, all in working units.
struct LinearModel {
  Axes axes;  ///< These include the response's.
  const Family* family = &kGaussian;
  bool has_intercept = true;
  std::vector<Index> kept;           ///< Model columns that are not aliased.
  std::vector<double> coefficients;  ///< 0 where aliased.
  double intercept = 0;              ///< The value where every predictor is at its origin.
  Matrix root;                       ///< Times its transpose, it is the inverse of the information matrix.
  double dispersion_root = 1;        ///< The covariance is its square times that inverse.
  Matrix aliases;                    ///< A combination per aliased column that is within 1 of zero on every fitted row.

  Matrix sandwich;  ///< If not empty, the covariance is instead the square of root * sandwich.
  LevelEffects levels;
  std::vector<Cofactor> cofactors;  ///< Of the interactions that have an origin.

  double cases = 0;        ///< The rows used, or the sum of their frequencies.
  double unit_weight = 1;  ///< A weight of 1 in working units. Sampling weights are scaled to a mean of 1.
  double rounding = 0;     ///< About the most that rounding can have added to a residual, or to a cluster's.
  /// The columns whose errors the clusters cannot give, since each of their levels lies within one cluster.
  std::vector<Index> nested;
  bool are_levels_nested = false;

  const Axis& response_axis() const { return axes.back(); }
  /// A model column's place among the terms, which have no constant unless there is an intercept.
  Index term_of(Index column) const { return has_intercept ? column : column - 1; }
  /// How many coefficients are not aliased, those of the levels included.
  Index rank() const { return std::ssize(kept) + levels.count() - std::ssize(levels.pinned); }
  /// The model columns that have an entry in `aliases`, in its order.
  std::vector<Index> aliased() const;
  /// A matrix whose square, a a', is the covariance of `coefficients`.
  Matrix covariance_root() const;

  /// What a cofactor's partner gains for each unit of the interaction's coefficient, when its origin is put back.
  double gain_of(const Cofactor& cofactor) const;
  /// Moves each column of a matrix of working coefficients, such as a root, to the zero of the data.
  Matrix about_zero(Matrix combinations) const;
  /// The combination of the working coefficients that gives that of model column j, about the zero of the data.
  std::vector<double> combination_of(Index j) const;
  /// A robust error is only rounding if it is below this times the length of the coefficient's row of `root`.
  double least_robust_spread() const;

  /// These have an entry per term, in the data's units, and NaN where the term is aliased. A standard error that is
  /// only rounding is 0.
  std::vector<double> estimates() const;
  std::vector<double> standard_errors() const;
  Matrix covariance() const;  ///< This leaves out any `levels`.
};

/// `mean` is the family's inverse link of the `link`. `residual` is the response less that.
enum class Output { link, link_error, mean, residual, response, weight };

/// Writes a value per row, NaN where the row is left out. With `fitted`, these are the rows that the model
/// was fitted to, and it is an error if they have changed.
void evaluate(const LinearModel& model, const Design& design, const Source& source, Output output,
              const std::optional<RowCount>& fitted, double* out);

inline constexpr const char* kChangedRows =
    "The data has changed since the fit. A result refers to its data without copying it, so fit again, or fit a copy "
    "of data that you mean to change.";

/// Throws if no row is left to fit.
void require_rows(const RowCount& rows);
/// The message of that error, or nothing if there are rows.
std::string rows_fault(const RowCount& rows);

/// Throws unless a later pass saw the rows that were fitted.
void require_same_rows(const RowCount& fitted, const RowCount& seen);

}  // namespace covary
