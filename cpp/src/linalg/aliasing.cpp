#include "linalg/aliasing.hpp"

#include <cmath>

#include "linalg/dense.hpp"
#include "linalg/qr_reduction.hpp"
#include "linalg/tolerances.hpp"

namespace covary {
namespace {

/// The length of each of the `targets` once the constant and the `basis` are taken from it.
std::vector<double> left_after(const Matrix& r, const std::vector<Index>& basis, const std::vector<Index>& targets) {
  std::vector<Index> columns{0};
  columns.insert(columns.end(), basis.begin(), basis.end());
  const Index first_target = std::ssize(columns);
  columns.insert(columns.end(), targets.begin(), targets.end());
  Matrix reordered = triangle_of(r, columns);
  Index rank = 1;
  const auto left = [&](Index k) { return norm(reordered.column(k) + rank, k + 1 - rank); };
  for (Index k = 1; k < first_target; ++k)
    if (left(k) > tolerance::kLeastShare * norm(reordered.column(k), k + 1)) zero_below(reordered, rank++, k, k);
  std::vector<double> lengths;
  for (Index k = first_target; k < reordered.columns; ++k) lengths.push_back(left(k));
  return lengths;
}

bool contains(const std::vector<Index>& items, Index item) { return std::ranges::find(items, item) != items.end(); }

}  // namespace

bool is_clear_column(double variance, double centred, double uncentred, Index terms, const Precision& precision) {
  const double rounding = tolerance::clear_rounding(terms, precision.stored);
  return variance * (tolerance::kClearShare * tolerance::kClearShare * centred + rounding * rounding * uncentred) < 1;
}

AliasingRule::AliasingRule(const Matrix& r, const Design& design, const Axes& axes,
                           std::span<const Precision> precision)
    : r_(r), design_(design), axes_(axes), precision_(precision), sizes_(design.coefficient_count()) {
  for (Index j = 1; j <= design.predictors(); ++j) {
    const double centred = norm(r.column(j) + 1, j);
    sizes_[j] = {centred, std::hypot(centred, r(0, j) + r(0, 0) * axes[j].offset())};
  }
}

double AliasingRule::rounding(Index j, std::span<const Index> kept, const double* combination) const {
  double stored = precision_[j].stored * sizes_[j].uncentred;
  for (const Index i : kept) stored += precision_[i].stored * std::abs(*combination++) * sizes_[i].uncentred;
  return std::max(tolerance::kRoundingMargin * stored, tolerance::kLeastShare * sizes_[j].centred);
}

double AliasingRule::limit(Index j, double left, std::span<const Index> kept, const double* combination) {
  const double least = rounding(j, kept, combination);
  const double most = std::max(least, tolerance::kNegligible * sizes_[j].centred);
  // What the marginal terms leave is costly to find, and matters only between those two limits.
  return left <= least || left > most ? most : std::max(least, tolerance::kNegligible * spread_beyond_margins(j));
}

double AliasingRule::spread_beyond_margins(Index j) {
  if (!design_.terms() || design_.terms()->parts(j).size() == 1) return sizes_[j].centred;
  if (std::isnan(sizes_[j].beyond_margins)) {
    const Terms::Term& term = design_.terms()->of(j);
    const std::vector<double> lengths = left_after(r_, marginal_columns(term), term.columns);
    for (std::size_t k = 0; k < lengths.size(); ++k) sizes_[term.columns[k]].beyond_margins = lengths[k];
  }
  return sizes_[j].beyond_margins;
}

std::vector<Index> AliasingRule::marginal_columns(const Terms::Term& term) const {
  std::vector<Index> columns;
  for (const Terms::Term& other : design_.terms()->all())
    if (term.has_marginal(other)) columns.insert(columns.end(), other.columns.begin(), other.columns.end());
  return columns;
}

bool AliasingRule::is_clear(const LinearModel& model) const {
  const std::vector<double> variances = squared_row_norms(model.root);
  const Index terms = std::ssize(sizes_);
  for (Index j = 1; j < terms; ++j) {
    const double centred = sizes_[j].centred, uncentred = sizes_[j].uncentred;
    const bool is_kept = variances[j] > 0;
    const bool is_constant = (model.has_intercept ? centred : uncentred) == 0;
    if (is_kept ? !is_clear_column(variances[j], centred * centred, uncentred * uncentred, terms, precision_[j])
                : !is_constant)
      return false;
  }
  return true;
}

/// How many columns a term and its marginal terms have, not counting those of levels that have no rows.
Index AliasingRule::cells_of(const Terms::Term& term) const {
  const auto has_rows = [&](Index j) { return sizes_[j].uncentred > 0; };
  return std::ranges::count_if(term.columns, has_rows) + std::ranges::count_if(marginal_columns(term), has_rows);
}

/// The categorical columns that are constant within the cells of a larger categorical term.
std::vector<Index> AliasingRule::determined_levels(const LinearModel& model) const {
  const std::vector<Terms::Term>& terms = design_.terms()->all();
  const auto was_displaced = [&](Index j) {
    return sizes_[j].centred > 0 && !std::ranges::binary_search(model.kept, j);
  };
  std::vector<Index> determined;
  for (const Terms::Term& larger : terms) {
    if (!larger.is_categorical || std::ranges::none_of(larger.columns, was_displaced)) continue;
    const Index cells = cells_of(larger);
    std::vector<Index> basis = marginal_columns(larger);
    std::vector<Index> candidates;
    basis.insert(basis.end(), larger.columns.begin(), larger.columns.end());
    for (const Terms::Term& other : terms)
      if (other.is_categorical && !larger.has_marginal(other) && cells_of(other) < cells)
        candidates.insert(candidates.end(), other.columns.begin(), other.columns.end());
    if (candidates.empty()) continue;
    const std::vector<double> lengths = left_after(r_, basis, candidates);
    for (std::size_t k = 0; k < lengths.size(); ++k)
      if (lengths[k] <= tolerance::kNegligible * sizes_[candidates[k]].centred) determined.push_back(candidates[k]);
  }
  return determined;
}

/// In a group or a window, a factor's baseline may have no rows, and the first level that has some takes its place.
/// Returns those levels' indicators. The sign of it is that the factor's other levels
/// add up to the column that they are crossed with, which for a main effect is the constant.
std::vector<Index> AliasingRule::stand_in_baselines() const {
  const Terms& terms = *design_.terms();
  const auto add_values = [&](Index j, double sign, std::vector<double>& total) {
    const double unit = j == 0 ? sign : sign / axes_[j].scale;
    for (Index i = 0; i <= j; ++i) total[i] += r_(i, j) * unit;
    if (j > 0) total[0] += r_(0, 0) * axes_[j].shift * sign;
  };
  std::vector<Index> seen, stand_ins;
  for (const Terms::Term& term : terms.all()) {
    for (const Index part : terms.parts(term.columns.front())) {
      const Index factor = terms.factor_of(part);
      const std::vector<Index> rest = without(terms.parts(term.columns.front()), part);
      if (factor < 0 || contains(seen, factor) || terms.column_of(rest) < 0) continue;
      seen.push_back(factor);
      std::vector<double> gap(r_.rows);
      add_values(terms.column_of(rest), -1, gap);
      const double size = norm(gap.data(), r_.rows);
      Index first = -1;
      for (const Index j : term.columns) {
        const std::vector<Index>& parts = terms.parts(j);
        const Index level = *std::ranges::find(parts, factor, [&](Index step) { return terms.factor_of(step); });
        if (without(parts, level) != rest) continue;
        add_values(j, 1, gap);
        if (first < 0 && sizes_[j].uncentred > 0) first = level;
      }
      if (first >= 0 && norm(gap.data(), r_.rows) <= tolerance::kNegligible * size) stand_ins.push_back(first);
    }
  }
  return stand_ins;
}

/// The column at which a term takes its turn. An interaction such as `size:x` waits for one such as `firm:x`, which
/// has a slope for each level, and so determines it if `size` is constant within those.
Index AliasingRule::turn_of(const Terms::Term& term) const {
  Index turn = term.columns.front();
  if (term.is_categorical || design_.steps()[design_.step_of(turn)].operation != Operation::interact) return turn;
  const Terms& terms = *design_.terms();
  for (const Terms::Term& larger : terms.all()) {
    if (larger.is_categorical || larger.variables.size() != term.variables.size()) continue;
    if (larger.columns.size() <= term.columns.size()) continue;
    std::vector<Index> numbers = terms.parts(larger.columns.front());
    std::erase_if(numbers, [&](Index part) { return terms.factor_of(part) >= 0; });
    if (std::ranges::includes(term.variables, numbers)) turn = std::max(turn, larger.columns.back());
  }
  return turn;
}

std::vector<Index> AliasingRule::judging_order(const LinearModel& model) const {
  enum Stage { kFactor, kDeterminedLevel, kNumber };
  const Terms& terms = *design_.terms();
  std::vector<Index> determined = determined_levels(model);
  std::ranges::sort(determined);
  const std::vector<Index> stand_ins = design_.roles().may_lack_levels ? stand_in_baselines() : std::vector<Index>{};
  struct SortKey {
    Stage stage;
    Index minus_cells;  ///< Among determined levels, those of larger terms come first.
    Index turn;
    Index term_start;
    bool is_baseline;
    Index column;

    auto operator<=>(const SortKey&) const = default;
  };
  std::vector<SortKey> keys;
  for (const Terms::Term& term : terms.all()) {
    const Index cells = term.is_categorical && !determined.empty() ? cells_of(term) : 0;
    const Index turn = turn_of(term);
    for (const Index j : term.columns) {
      const Stage stage = !term.is_categorical                        ? kNumber
                          : std::ranges::binary_search(determined, j) ? kDeterminedLevel
                                                                      : kFactor;
      const bool is_baseline =
          std::ranges::any_of(terms.parts(j), [&](Index part) { return contains(stand_ins, part); });
      keys.push_back({stage, stage == kDeterminedLevel ? -cells : 0, turn, term.columns.front(), is_baseline, j});
    }
  }
  std::ranges::sort(keys);
  std::vector<Index> order;
  for (const SortKey& key : keys) order.push_back(key.column);
  return order;
}

}  // namespace covary
