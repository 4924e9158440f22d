#include "design/origins.hpp"

#include <cmath>

#include "kernels/kernels.hpp"

namespace covary {
namespace {

/// An interaction takes an origin only where it counts this many ticks, as recent microseconds do.
constexpr double kLeastTicks = 0x1p48;

/// An integer near the column's values, when they may be too large for a double to tell apart.
double origin_of(const Column& column) {
  double values[kRowGroup];
  for (Index first = 0; first < column.rows(); first += kRowGroup) {
    const Index count = std::min(kRowGroup, column.rows() - first);
    column.load(first, count, values);
    const auto end = std::remove_if(values, values + count, [](double value) { return std::isnan(value); });
    if (end == values) continue;
    std::sort(values, end);
    const double middle = values[(end - values) / 2];
    return column.encoding().divisor != 1 || std::abs(middle) > 0x1p52 ? std::trunc(middle) : 0;
  }
  return 0;
}

bool is_long_integer_alone(const Design& design, const Batch& batch, Index column) {
  const Index input = design.input_of(column);
  return design.has_intercept() && input >= 0 && batch.columns[input].is_wide_integer() &&
         !design.is_operand(design.step_of(column));
}

void set_origin(const Design& design, const Terms::Centrable& number, double origin, Axes& axes) {
  for (const Index j : number.columns) (design.input_of(j) >= 0 ? axes[j].origin : axes[j].inner_origin) = origin;
}

/// Two numbers in one interaction cannot both have an origin.
bool is_free(const Terms::Centrable& number, const Axes& axes) {
  return std::ranges::all_of(number.columns, [&](Index j) { return axes[j].inner_origin == 0; });
}

}  // namespace

Axes origins(const Design& design, const Batch& batch) {
  Axes axes(design.width());
  for (Index j = 1; j < design.width(); ++j)
    if (is_long_integer_alone(design, batch, j)) axes[j].origin = origin_of(batch.columns[design.input_of(j)]);
  if (!design.terms() || !design.roles().centre_interactions) return axes;
  for (const Terms::Centrable& number : design.terms()->centrable()) {
    const Column& column = batch.columns[number.input];
    if (!column.is_wide_integer() || !is_free(number, axes)) continue;
    const double origin = origin_of(column);
    if (std::abs(origin) * column.encoding().divisor > kLeastTicks) set_origin(design, number, origin, axes);
  }
  return axes;
}

bool keeps_every_digit(const Design& design, const Batch& batch, Index column) {
  if (is_long_integer_alone(design, batch, column)) return true;
  const Index input = design.input_of(column);
  return input >= 0 && batch.columns[input].is_wide_integer() && design.terms() &&
         !design.terms()->centrable().empty() && origins(design, batch)[column].origin != 0;
}

double origin_in(const Axes& axes, const Terms::Centrable& number) {
  if (number.columns.front() >= std::ssize(axes)) return 0;
  const Axis& first = axes[number.columns.front()];
  return first.origin + first.inner_origin;
}

std::vector<Cofactor> cofactors_of(const Design& design, const Axes& axes) {
  std::vector<Cofactor> cofactors;
  if (!design.terms()) return cofactors;
  for (const Terms::Centrable& number : design.terms()->centrable()) {
    const auto has_origin = [&](Index j) { return axes[j].origin != 0 || axes[j].inner_origin != 0; };
    // A column that two numbers share does not say whose origin it has.
    const auto is_unshared = [&](Index j) {
      return std::ranges::count_if(design.terms()->centrable(), [&](const Terms::Centrable& other) {
               return std::ranges::binary_search(other.columns, j);
             }) == 1;
    };
    if (std::ranges::any_of(number.columns, [&](Index j) { return has_origin(j) && is_unshared(j); }))
      cofactors.insert(cofactors.end(), number.cofactors.begin(), number.cofactors.end());
  }
  return cofactors;
}

bool needs_aliased_cofactor(const LinearModel& model) {
  const auto is_kept = [&](Index j) { return std::ranges::binary_search(model.kept, j); };
  return std::ranges::any_of(model.cofactors, [&](const Cofactor& cofactor) {
    return is_kept(cofactor.column) && !is_kept(cofactor.partner);
  });
}

Axes with_shared_origins(const Design& design, Axes axes, bool keep) {
  if (!design.terms()) return axes;
  const Axes before = axes;
  for (const Terms::Centrable& number : design.terms()->centrable()) set_origin(design, number, 0, axes);
  for (const Terms::Centrable& number : design.terms()->centrable())
    if (const double origin = origin_in(before, number); keep && origin != 0 && is_free(number, axes))
      set_origin(design, number, origin, axes);
  return axes;
}

void adopt_origins(Axes& axes, std::vector<Cofactor>& cofactors, const Axes& other_axes,
                   std::span<const Cofactor> other_cofactors) {
  std::vector<bool> is_known(other_cofactors.empty() ? 0 : axes.size());
  for (const Cofactor& cofactor : cofactors)
    if (!is_known.empty()) is_known[cofactor.column] = true;
  for (const Cofactor& theirs : other_cofactors) {
    if (is_known[theirs.column]) continue;
    cofactors.push_back(theirs);
    axes[theirs.column].inner_origin = other_axes[theirs.column].inner_origin;
  }
}

std::vector<Cofactor> renumbered(std::span<const Cofactor> cofactors, std::span<const Index> columns, Index width) {
  std::vector<Index> places(width, -1);
  for (Index k = 0; k < std::ssize(columns); ++k)
    if (columns[k] >= 0) places[columns[k]] = k;
  std::vector<Cofactor> kept;
  for (const auto& [column, partner, sign] : cofactors)
    if (places[column] >= 0 && places[partner] >= 0) kept.push_back({places[column], places[partner], sign});
  return kept;
}

}  // namespace covary
