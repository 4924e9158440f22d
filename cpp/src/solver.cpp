#include "solver.hpp"

#include <cmath>

#include "covary/interrupt.hpp"
#include "dense.hpp"
#include "messages.hpp"

namespace covary {
namespace {

/// Decides column by column, in order, as R does. No single tolerance can judge rank: a column is aliased
/// when what earlier ones leave of it is negligible beside its spread, or is no more than the rounding with
/// which it and they were stored.
class Elimination {
 public:
  Elimination(Matrix r, const Design& design, const Axes& axes, const Matrix* whole = nullptr)
      : r_(std::move(r)), terms_(design.predictors() + 1) {
    const Matrix& sized = whole ? *whole : r_;
    root_weight_ = std::abs(sized(0, 0));
    model_.axes = axes;
    model_.has_intercept = design.has_intercept();
    model_.kept.reserve(terms_);
    sizes_.resize(terms_);
    for (Index j = 1; j < r_.columns; ++j) {
      const double uncentred_top = sized(0, j) + sized(0, 0) * axes[j].offset(), centred = norm(sized.column(j) + 1, j);
      // What was partialled out is no measure of what is left, but it does leave its rounding.
      const double spread = whole ? std::max(norm(r_.column(j) + 1, j), 1e-3 * centred) : centred;
      if (j < terms_) sizes_[j] = {spread, std::hypot(centred, uncentred_top)};
      if (!model_.has_intercept) r_(0, j) += r_(0, 0) * axes[j].offset();
    }
    // Until a column is dropped, the triangle stays as it is, and a large one is much quicker to invert in one go.
    is_inverted_ = model_.has_intercept && terms_ >= 24;
    for (Index j = 0; j < terms_ && is_inverted_; ++j) is_inverted_ = std::abs(r_(j, j)) > 1e-50;
    inverse_ = is_inverted_ ? invert_upper(r_, terms_) : Matrix(terms_, terms_);
  }

  /// Offers column j, and keeps it if what is left of it exceeds `threshold(combination)`.
  template <class Threshold>
  void offer(Index j, Threshold threshold) {
    const Index rank = std::ssize(model_.kept);
    if (rank > 100) Interruptible::poll();
    double* combination = inverse_.column(rank);
    if (is_inverted_ && rank == j) {
      for (Index i = 0; i < rank; ++i) combination[i] *= -r_(j, j);
    } else {
      std::copy_n(r_.column(j), rank, combination);
      solve_upper(r_, rank, combination);
    }
    const double limit = threshold(combination);
    if (!(norm(r_.column(j) + rank, j + 1 - rank) > limit)) return record_alias(j, combination, limit);
    zero_below(r_, rank, j, j);
    if (rank != j) std::copy_n(r_.column(j), rank + 1, r_.column(rank));  // kept columns close ranks
    const double pivot = r_(rank, rank);
    for (Index i = 0; i < rank; ++i) combination[i] /= -pivot;
    combination[rank] = 1 / pivot;
    model_.kept.push_back(j);
  }

  double rounding_limit(Index j, const double* combination, std::span<const Precision> precision) const {
    double stored = precision[j].stored * sizes_[j].uncentred;
    for (Index i = 0; const Index kept : model_.kept)
      stored += precision[kept].stored * std::abs(combination[i++]) * sizes_[kept].uncentred;
    return std::max(precision[j].negligible * sizes_[j].centred, Precision::kMargin * stored);
  }

  Solution finish() && {
    const Index rank = std::ssize(model_.kept);
    model_.root = Matrix(terms_, rank);
    for (Index k = 0; k < rank; ++k) spread_out(inverse_.column(k), k + 1, model_.root.column(k));
    model_.coefficients.resize(terms_);
    Solution solution;
    if (r_.columns > terms_) {
      double* effects = r_.column(terms_);
      const Index skip = model_.has_intercept;
      solution.explained = dot(effects + skip, effects + skip, rank - skip);
      solution.residual = dot(effects + rank, effects + rank, terms_ + 1 - rank);
      solve_upper(r_, rank, effects);
      spread_out(effects, rank, model_.coefficients.data());
      if (!model_.has_intercept) model_.coefficients[0] -= model_.axes[terms_].offset();
      derive_intercept(model_);
    }
    solution.model = std::move(model_);
    return solution;
  }

 private:
  /// Rewrites a combination of the kept columns as one of all the working columns. Without an intercept the
  /// kept columns are uncentred, so their offsets go to the constant.
  void spread_out(const double* combination, Index count, double* out) const {
    for (Index i = 0; i < count; ++i) {
      out[model_.kept[i]] = combination[i];
      if (!model_.has_intercept) out[0] += combination[i] * model_.axes[model_.kept[i]].offset();
    }
  }

  void record_alias(Index j, const double* combination, double limit) {
    Matrix& aliases = model_.aliases;
    aliases.rows = terms_;
    aliases.values.resize(++aliases.columns * terms_);
    double* gap = aliases.column(aliases.columns - 1);
    spread_out(combination, std::ssize(model_.kept), gap);
    gap[j] = -1;
    if (!model_.has_intercept) gap[0] -= model_.axes[j].offset();
    // The limit bounds the root mean square of the gap; single rows get a wide margin.
    const double allowed = std::max(1e-6, 100 * limit / root_weight_);
    for (Index i = 0; i < terms_; ++i) gap[i] /= allowed;
  }

  struct Size {
    double centred = 0, uncentred = 0;
  };
  Matrix r_;
  Index terms_;
  Matrix inverse_;
  bool is_inverted_;  ///< Whether that was filled beforehand.
  double root_weight_;
  std::vector<Size> sizes_;
  LinearModel model_;
};

}  // namespace

std::string rows_fault(const RowCount& rows) {
  if (rows.used > 0) return {};
  if (rows.dropped == 0) return "The data has no rows.";
  return "No rows are left to fit: each of the " + rows_text(rows.dropped) +
         " has a missing value or a weight of zero.";
}

void require_rows(const RowCount& rows) {
  if (rows.used == 0) throw DataError(rows_fault(rows));
}

Solution solve_ranked(Matrix r, const Design& design, const Axes& axes, std::span<const Precision> precision,
                      const Matrix* whole) {
  Elimination elimination(std::move(r), design, axes, whole);
  for (Index j = !design.has_intercept(); j <= design.predictors(); ++j)
    elimination.offer(j,
                      [&](const double* combination) { return elimination.rounding_limit(j, combination, precision); });
  Solution solution = std::move(elimination).finish();
  if (solution.model.kept.empty() && !whole)
    throw DataError("There is nothing to fit: the model has no intercept, and every predictor is 0 in the rows used.");
  return solution;
}

Solution solve_columns(Matrix r, const Design& design, const Axes& axes, std::span<const Index> kept) {
  Elimination elimination(std::move(r), design, axes);
  for (const Index j : kept) elimination.offer(j, [](const double*) { return 0.0; });
  return std::move(elimination).finish();
}

void derive_intercept(LinearModel& model) {
  if (!model.has_intercept) return;
  const Index terms = std::ssize(model.coefficients);
  double at_origin = model.axes[terms].shift * model.axes[terms].scale;
  for (Index j = 1; j < terms; ++j) at_origin -= model.coefficients[j] * (model.axes[j].shift * model.axes[j].scale);
  model.intercept = at_origin + model.coefficients[0];
}

}  // namespace covary
