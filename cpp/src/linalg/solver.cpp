#include "linalg/solver.hpp"

#include <cmath>
#include <numeric>

#include "covary/interrupt.hpp"
#include "design/origins.hpp"
#include "linalg/aliasing.hpp"
#include "linalg/dense.hpp"
#include "linalg/qr_reduction.hpp"
#include "linalg/tolerances.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

/// Takes the columns of a triangle in turn, and keeps or drops each. It inverts the kept ones as it goes.
class Elimination {
 public:
  /// A column's regression on those kept so far: the length of its residual, and its coefficients.
  struct Remainder {
    double length;
    const double* combination;
  };

  /// `order` gives the model column at each place of `r`; if it is empty, they are the same.
  Elimination(Matrix r, const Design& design, const Axes& axes, std::span<const Index> order = {})
      : r_(std::move(r)), terms_(design.coefficient_count()), order_(order) {
    model_.axes = axes;
    model_.has_intercept = design.has_intercept();
    model_.kept.reserve(terms_);
    for (Index place = 1; place < r_.columns && !model_.has_intercept; ++place)
      r_(0, place) += r_(0, 0) * axes[column_at(place)].offset();
    // Until a column is dropped, the triangle stays as it is, and a large one is much quicker to invert in one go.
    constexpr Index kFewestToInvert = 24;
    constexpr double kLeastPivot = 1e-50;  // so that the inverse cannot overflow
    is_inverted_ = model_.has_intercept && terms_ >= kFewestToInvert;
    for (Index j = 0; j < terms_ && is_inverted_; ++j) is_inverted_ = std::abs(r_(j, j)) > kLeastPivot;
    inverse_ = is_inverted_ ? invert_upper(r_, terms_) : Matrix(terms_, terms_);
  }

  Index column_at(Index place) const { return order_.empty() ? place : order_[place]; }
  const std::vector<Index>& kept() const { return model_.kept; }

  /// The combination lasts until the next call.
  Remainder regress(Index place) {
    const Index rank = std::ssize(model_.kept);
    if (rank > 100) Interruptible::poll();
    double* combination = inverse_.column(rank);
    if (is_inverted_ && rank == place) {
      for (Index i = 0; i < rank; ++i) combination[i] *= -r_(place, place);
    } else {
      std::copy_n(r_.column(place), rank, combination);
      solve_upper(r_, rank, combination);
    }
    return {norm(r_.column(place) + rank, place + 1 - rank), combination};
  }

  /// Keeps the column that was last regressed.
  void keep(Index place) {
    const Index rank = std::ssize(model_.kept);
    zero_below(r_, rank, place, place);
    if (rank != place) std::copy_n(r_.column(place), rank + 1, r_.column(rank));  // move up over dropped ones
    const double pivot = r_(rank, rank);
    double* inverse = inverse_.column(rank);
    for (Index i = 0; i < rank; ++i) inverse[i] /= -pivot;
    inverse[rank] = 1 / pivot;
    model_.kept.push_back(column_at(place));
  }

  /// Writes `factor` times column j less its combination of the kept columns, in terms of all the working columns.
  void write_gap(Index j, const double* combination, double factor, double* out) const {
    spread_out(combination, std::ssize(model_.kept), out);
    out[j] = -1;
    if (!model_.has_intercept) out[0] -= model_.axes[j].offset();
    for (Index i = 0; i < terms_; ++i) out[i] *= -factor;
  }

  /// `limit` bounds the root mean square of the gap.
  void record_alias(Index j, const double* combination, double limit) {
    Matrix& aliases = model_.aliases;
    aliases.rows = terms_;
    aliases.values.resize(++aliases.columns * terms_);
    // One row's gap may be far more than the root mean square.
    constexpr double kRowMargin = 100;
    constexpr double kLeastAllowed = 1e-6;
    const double allowed = std::max(kLeastAllowed, kRowMargin * limit);
    write_gap(j, combination, -1 / allowed, aliases.column(aliases.columns - 1));
  }

  Solution finish() && {
    const Index rank = std::ssize(model_.kept);
    model_.root = Matrix(terms_, rank);
    for (Index k = 0; k < rank; ++k) spread_out(inverse_.column(k), k + 1, model_.root.column(k));
    model_.coefficients.resize(terms_);
    Solution solution;
    if (r_.columns > terms_) {
      double* effects = r_.column(terms_);
      const Index skip = model_.has_intercept ? 1 : 0;
      solution.explained = dot(effects + skip, effects + skip, rank - skip);
      solution.residual = dot(effects + rank, effects + rank, terms_ + 1 - rank);
      solve_upper(r_, rank, effects);
      spread_out(effects, rank, model_.coefficients.data());
      if (!model_.has_intercept) model_.coefficients[0] -= model_.response_axis().offset();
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

  Matrix r_;
  Index terms_;
  std::span<const Index> order_;
  Matrix inverse_;
  bool is_inverted_;  ///< Whether that was filled beforehand.
  LinearModel model_;
};

/// Solves one triangle under the aliasing rule, with its predictors in any order.
class RankedSolver {
 public:
  RankedSolver(const Matrix& r, const Matrix& whole, const Design& design, const Axes& axes,
               std::span<const Precision> precision)
      : r_(r),
        design_(design),
        axes_(axes),
        rule_(whole, design, axes, precision),
        root_weight_(std::abs(whole(0, 0))) {}

  Solution solve() {
    Solution in_order = eliminate({r_, design_, axes_});
    if (!design_.terms() || !design_.terms()->has_factors() || rule_.is_clear(in_order.model)) return in_order;
    const std::vector<Index> order = rule_.judging_order(in_order.model);
    if (std::ranges::is_sorted(order)) return in_order;
    std::vector<Index> kept = eliminate_in(order).model.kept;
    std::ranges::sort(kept);
    if (kept == in_order.model.kept) return in_order;
    // The root must be a triangle in the model's order, and an alias may involve any kept column.
    std::vector<Index> kept_first(design_.predictors());
    std::iota(kept_first.begin(), kept_first.end(), 1);
    std::stable_partition(kept_first.begin(), kept_first.end(),
                          [&](Index j) { return std::ranges::binary_search(kept, j); });
    return eliminate_in(kept_first, std::ssize(kept));
  }

 private:
  Solution eliminate_in(const std::vector<Index>& predictors, std::optional<Index> rank = {}) {
    std::vector<Index> order(r_.columns);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::copy(predictors, order.begin() + 1);
    return eliminate({triangle_of(r_, order), design_, axes_, order}, rank);
  }

  /// Given the `rank`, it keeps that many columns without asking the rule.
  Solution eliminate(Elimination elimination, std::optional<Index> rank = {}) {
    const Index first = design_.has_intercept() ? 0 : 1;
    for (Index place = first; place <= design_.predictors(); ++place) {
      const Index j = elimination.column_at(place);
      const auto [left, combination] = elimination.regress(place);
      const double limit = rule_.limit(j, left, elimination.kept(), combination);
      const bool is_kept = rank ? place - first < *rank && left > 0 : left > limit;
      if (is_kept)
        elimination.keep(place);
      else
        elimination.record_alias(j, combination, limit / root_weight_);
    }
    return std::move(elimination).finish();
  }

  const Matrix& r_;
  const Design& design_;
  const Axes& axes_;
  AliasingRule rule_;
  double root_weight_;
};

}  // namespace

std::string rows_fault(const RowCount& rows) {
  if (rows.used > 0) return {};
  if (rows.dropped == 0) return "The data has no rows.";
  return "No rows are left to fit: each of the " + rows_text(rows.dropped) +
         " has a missing value or a weight of zero.";
}

void require_rows(const RowCount& rows) {
  if (rows.used == 0) throw NoRowsError(rows_fault(rows));
}

Solution solve_ranked(const Matrix& r, const Design& design, const Axes& axes, std::span<const Precision> precision,
                      const Matrix* whole) {
  Solution solution = RankedSolver(r, whole ? *whole : r, design, axes, precision).solve();
  if (solution.model.kept.empty() && !whole)
    throw DataError("There is nothing to fit: the model has no intercept, and every predictor is 0 in the rows used.");
  solution.model.cofactors = cofactors_of(design, axes);
  return solution;
}

Solution solve_columns(Matrix r, const Design& design, const Axes& axes, std::span<const Index> kept) {
  Elimination elimination(std::move(r), design, axes);
  for (const Index j : kept)
    if (elimination.regress(j).length > 0) elimination.keep(j);
  return std::move(elimination).finish();
}

std::vector<NullDirection> null_directions(const Matrix& r, const Design& design, const Axes& axes,
                                           std::span<const Precision> precision, std::span<const Index> columns) {
  const AliasingRule rule(r, design, axes, precision);
  Elimination elimination(r, design, axes);
  const auto length = [&](Index j) { return norm(r.column(j), j + 1); };
  std::vector<NullDirection> directions;
  for (const Index j : columns) {
    const auto [left, combination] = elimination.regress(j);
    // These rows may lie far from the centre of the working units, so the arithmetic adds rounding too.
    double size = length(j);
    for (Index k = 0; const Index i : elimination.kept()) size += std::abs(combination[k++]) * length(i);
    const double limit = std::max(rule.rounding(j, elimination.kept(), combination), tolerance::kClearResidual * size);
    if (left > limit) {
      elimination.keep(j);
      continue;
    }
    NullDirection direction{j, std::vector<double>(design.coefficient_count()), limit / std::abs(r(0, 0))};
    elimination.write_gap(j, combination, 1, direction.combination.data());
    // An entry that is itself rounding would be magnified in a row that lies far out.
    for (Index i = 1; i < j; ++i)
      if (std::abs(direction.combination[i]) * length(i) <= limit) direction.combination[i] = 0;
    directions.push_back(std::move(direction));
  }
  return directions;
}

void derive_intercept(LinearModel& model) {
  if (!model.has_intercept) return;
  const Index terms = std::ssize(model.coefficients);
  double at_origin = model.response_axis().shift * model.response_axis().scale;
  for (Index j = 1; j < terms; ++j) at_origin -= model.coefficients[j] * (model.axes[j].shift * model.axes[j].scale);
  model.intercept = at_origin + model.coefficients[0];
}

void count_cases(LinearModel& model, const Design& design, const RowCount& rows, double total_weight) {
  const double scale = model.axes[0].scale;
  model.cases = design.weight_kind() == WeightKind::frequency ? std::round(total_weight / scale) : double(rows.used);
  model.unit_weight = design.weight_kind() == WeightKind::sampling ? total_weight / double(rows.used) : scale;
}

}  // namespace covary
