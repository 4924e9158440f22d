#include "postfit/nesting.hpp"

#include <cmath>

#include "design/terms.hpp"
#include "linalg/dense.hpp"
#include "linalg/tolerances.hpp"

namespace covary {

void Nesting::place(Number cell, Home home) {
  const std::size_t code = cells_.code_of(cell);
  if (code == homes_.size()) homes_.push_back(home);
  if (homes_[code].cluster != home.cluster) crosses_[home.term] = true;
}

void Nesting::add(const Design& design, const TileReader& reader, const std::int32_t* clusters, Index count) {
  if (!design.terms()) return;
  const std::vector<Terms::Term>& terms = design.terms()->all();
  crosses_.resize(terms.size());
  for (std::int32_t term = 0; term < std::ssize(terms); ++term) {
    if (!terms[term].is_categorical || crosses_[term]) continue;
    std::uint64_t cells[kMostTileRows];  // a hash of the term and its codes
    std::fill_n(cells, count, mix(term + 1));
    for (const Index step : terms[term].variables) {
      const double* codes = reader.input(design.input_at(step));
      for (Index i = 0; i < count; ++i) cells[i] = clusters[i] < 0 ? 0 : mix(cells[i] + std::int64_t(codes[i]));
    }
    for (Index i = 0; i < count && !crosses_[term]; ++i)
      if (clusters[i] >= 0) place({cells[i]}, {term, clusters[i]});
  }
}

void Nesting::merge(const Nesting& other) {
  crosses_.resize(std::max(crosses_.size(), other.crosses_.size()));
  for (std::size_t term = 0; term < other.crosses_.size(); ++term) crosses_[term] |= other.crosses_[term];
  for (std::size_t k = 0; k < other.homes_.size(); ++k) place(other.cells_.keys()[k], other.homes_[k]);
}

Index Nesting::mark_nested(const Design& design, LinearModel& model) const {
  const std::span<const Terms::Term> terms = design.terms() ? design.terms()->all() : std::span<const Terms::Term>{};
  // If an interaction is nested, so are its marginal terms, whose columns help to make up its cells.
  const auto is_nested = [&](const Terms::Term& term) {
    for (std::size_t k = 0; k < crosses_.size(); ++k)
      if (terms[k].is_categorical && !crosses_[k] && (&terms[k] == &term || terms[k].has_marginal(term))) return true;
    return false;
  };
  const auto mark = [&](const Terms::Term& term) {
    for (const Index j : term.columns)
      if (std::ranges::binary_search(model.kept, j)) model.nested.push_back(j);
  };
  model.nested.clear();
  for (const Terms::Term& term : terms)
    if (term.is_categorical && is_nested(term)) mark(term);
  const LevelEffects& levels = model.levels;
  const Index count =
      std::ssize(model.nested) + (model.are_levels_nested ? levels.count() - std::ssize(levels.pinned) : 0);
  if (count == 0) return 0;

  // The baseline of a nested factor has its effect in the intercept, or without one, in the first factor.
  if (model.has_intercept) {
    model.nested.push_back(0);
    return count;
  }
  if (levels.count() > 0 && !levels.has_baseline) return model.are_levels_nested ? count - 1 : count;
  const auto first = std::ranges::find_if(terms, &Terms::Term::is_categorical);
  if (first == terms.end()) return count;
  if (is_nested(*first)) return count - 1;
  mark(*first);
  return count;
}

void mark_fitted_within(const Matrix& scores, Index clusters, LinearModel& model) {
  if (model.dispersion_root == 0) return;
  // A column's scores are usually at least the dispersion over the root of its coefficient's variance.
  const std::vector<double> variances = squared_row_norms(model.root);
  const auto vanishes = [&](Index j, double offset) {
    double squares = 0;
    for (Index k = 0; k < scores.columns; ++k) squares += std::pow(scores(j, k) + offset * scores(0, k), 2);
    return std::sqrt(squares * variances[j]) <= tolerance::kLeastRobustShare * model.dispersion_root;
  };
  const bool has_cluster_means = model.are_levels_nested || (variances[0] > 0 && vanishes(0, 0));
  std::vector<Index> found;
  for (const Index j : model.kept)
    if (j == 0 ? has_cluster_means : vanishes(j, has_cluster_means ? 0 : model.axes[j].offset())) found.push_back(j);
  // A few such columns are ordinary, as when one level of a factor happens to lie in one cluster.
  if (!model.are_levels_nested && std::ssize(found) < clusters) return;
  for (const Index j : found)
    if (std::ranges::count(model.nested, j) == 0) model.nested.push_back(j);
}

}  // namespace covary
