#include "design/terms.hpp"

#include <cmath>

namespace covary {
namespace {

/// A longer product counts as one variable, since a formula can nest powers without end.
constexpr std::size_t kMostParts = 128;

std::vector<Index> joined(std::vector<Index> first, const std::vector<Index>& second) {
  first.insert(first.end(), second.begin(), second.end());
  std::ranges::sort(first);
  return first;
}

/// For each step, those that it is a product of. A whole power is a product too.
std::vector<std::vector<Index>> parts_of_steps(const std::vector<Step>& steps) {
  std::vector<std::vector<Index>> parts(steps.size());
  for (Index k = 0; k < std::ssize(steps); ++k) {
    const Step& step = steps[k];
    std::vector<Index>& product = parts[k];
    if (step.operation == Operation::multiply || step.operation == Operation::interact) {
      product = joined(parts[step.left], parts[step.right]);
    } else if (step.operation == Operation::power && steps[step.right].operation == Operation::constant) {
      const double exponent = steps[step.right].value;
      const bool is_product = exponent == std::trunc(exponent) && exponent <= double(kMostParts);
      for (int times = 0; is_product && times < exponent; ++times)
        product = joined(std::move(product), parts[step.left]);
    }
    if (product.empty() || product.size() > kMostParts) product = {k};
  }
  return parts;
}

/// Whether a step enters interactions, and nothing else but the predictors.
bool only_interacts(const Design& design, Index source) {
  const std::vector<Step>& steps = design.steps();
  std::vector<bool> depends(steps.size());
  depends[source] = true;
  for (Index k = source + 1; k < std::ssize(steps); ++k) {
    const int uses = (steps[k].left >= 0 && depends[steps[k].left]) + (steps[k].right >= 0 && depends[steps[k].right]);
    if (uses > (steps[k].operation == Operation::interact ? 1 : 0)) return false;
    depends[k] = uses > 0;
  }
  const auto is_free = [&](Index step) { return step < 0 || !depends[step]; };
  return is_free(design.roles().response) && is_free(design.roles().weights);
}

}  // namespace

std::vector<Index> without(std::vector<Index> parts, Index part) {
  parts.erase(std::ranges::find(parts, part));
  return parts;
}

bool Terms::Term::has_marginal(const Term& other) const {
  return other.variables.size() < variables.size() && std::ranges::includes(variables, other.variables);
}

Terms::Terms(const Design& design)
    : term_of_(design.coefficient_count()), factor_of_(design.steps().size(), -1), parts_(design.coefficient_count()) {
  const std::vector<Step>& steps = design.steps();
  const std::vector<std::vector<Index>> parts = parts_of_steps(steps);
  std::map<std::vector<Index>, Index> known_terms;
  column_of_[{}] = 0;
  for (Index j = 1; j <= design.predictors(); ++j) {
    parts_[j] = parts[design.step_of(j)];
    column_of_.emplace(parts_[j], j);
    Term term{.variables = parts_[j], .is_categorical = true};
    for (Index& variable : term.variables) {
      const bool is_indicator = steps[variable].operation == Operation::equals;
      term.is_categorical &= is_indicator;
      if (!is_indicator) continue;
      const Index factor = steps[variable].left;
      if (factor_of_[variable] < 0) indicators_[factor].push_back(variable);
      factor_of_[variable] = factor;
      variable = factor;
    }
    std::ranges::sort(term.variables);
    const auto [found, is_new] = known_terms.emplace(term.variables, std::ssize(terms_));
    if (is_new) terms_.push_back(std::move(term));
    term_of_[j] = found->second;
    terms_[found->second].columns.push_back(j);
  }
  for (Index input = 0; design.has_intercept() && input < std::ssize(design.inputs()); ++input)
    if (std::optional<Centrable> found = as_centrable(design, input)) centrable_.push_back(std::move(*found));
}

Index Terms::column_of(const std::vector<Index>& parts) const {
  const auto found = column_of_.find(parts);
  return found == column_of_.end() ? -1 : found->second;
}

// Writes a product as a sum of columns before `before`. A level that has no column is 1 less the factor's other
// levels. Each factor is `expanded` at most once.
std::optional<Terms::Combination> Terms::as_columns(const Design& design, const std::vector<Index>& parts, Index before,
                                                    std::vector<Index> expanded) const {
  if (const Index column = column_of(parts); column >= 0 && column < before) return Combination{{column, 1}};
  for (const Index part : parts) {
    const Index factor = factor_of(part);
    if (factor < 0 || std::ranges::count(expanded, factor) > 0) continue;
    const std::vector<Index>& levels = indicators_.at(factor);
    if (double(levels.size()) != design.steps()[factor].value) continue;
    expanded.push_back(factor);
    const std::vector<Index> rest = without(parts, part);
    std::optional<Combination> total = as_columns(design, rest, before, expanded);
    for (const Index level : levels) {
      if (!total || level == part) continue;
      const std::optional<Combination> other = as_columns(design, joined(rest, {level}), before, expanded);
      if (!other) total.reset();
      for (std::size_t k = 0; other && k < other->size(); ++k)
        total->emplace_back((*other)[k].first, -(*other)[k].second);
    }
    if (total) return total;
    expanded.pop_back();
  }
  return std::nullopt;
}

std::optional<Terms::Centrable> Terms::as_centrable(const Design& design, Index input) const {
  const Index step = design.inputs()[input];
  if (!design.is_operand(step) || !only_interacts(design, step)) return std::nullopt;
  Centrable number{input};
  for (Index j = 1; j <= design.predictors(); ++j) {
    if (!std::ranges::binary_search(parts_[j], step)) continue;
    number.columns.push_back(j);
    if (parts_[j].size() == 1) continue;
    const std::optional<Combination> partners = as_columns(design, without(parts_[j], step), j);
    if (!partners) return std::nullopt;
    for (const auto& [partner, sign] : *partners) number.cofactors.push_back({j, partner, sign});
  }
  if (number.cofactors.empty()) return std::nullopt;
  return number;
}

}  // namespace covary
