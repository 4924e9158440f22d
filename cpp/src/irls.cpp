#include "irls.hpp"

#include <cmath>

#include "dense.hpp"
#include "newton.hpp"
#include "solver.hpp"
#include "sweep.hpp"

namespace covary {
namespace {

struct Sums {
  LogisticSums likelihood;
  std::vector<double> gradient;
  Products products;

  auto fields() { return std::tie(likelihood, gradient, products); }
  void add(const LogisticSums& part) {
    likelihood.deviance += part.deviance;
    likelihood.trials += part.trials;
    likelihood.events += part.events;
    likelihood.non_binary += part.non_binary;
  }
  void merge(const Sums& other) {
    add(other.likelihood);
    add_to(gradient, other.gradient);
    products.merge(other.products);
  }
};

Tile without_response(Tile tile) {
  --tile.columns;
  return tile;
}

struct Range {
  double least = kInfinity, most = -kInfinity;

  void merge(const Range& other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }
};

/// The links and their changes under a step, signed so that positive favours the outcome seen.
struct Margins {
  Range link, change;
  double moved = 0;  ///< The largest change among rows whose probability has not underflowed.

  void merge(const Margins& other) {
    link.merge(other.link), change.merge(other.change), moved = std::max(moved, other.moved);
  }
};

Margins margins_of(const LogisticRows& rows, const Iterate& iterate) {
  const auto add = [&](const TileRows& part, Margins& margins) {
    const Tile tile = without_response(part.tile);
    double *links = part.reader.spare(0), *changes = part.reader.spare(1);
    kernels().combine(tile, 1, iterate.coefficients.data(), iterate.coefficients[0], links);
    kernels().combine(tile, 1, iterate.direction.data(), iterate.direction[0], changes);
    for (Index i = 0; i < part.count; ++i) {
      const double sign = 2 * tile.column(tile.columns)[i] - 1, link = sign * links[i], change = sign * changes[i];
      if (tile.column(0)[i] > 0)
        margins.merge({{link, link}, {change, change}, link - std::abs(change) < 750 ? std::abs(change) : 0});
    }
  };
  return reduce_source(
             rows.design, rows.source, rows.axes, {.every = rows.every, .spare = 2}, [] { return Margins{}; }, add)
      .sums;
}

double largest_inflation(const Matrix& r, const Matrix& root) {
  std::vector<double> factors = squared_row_norms(root);
  for (Index j = 0; j < root.rows; ++j) factors[j] *= dot(r.column(j), r.column(j), j + 1);
  return largest(factors);
}

/// Judges an exact Newton step that has stopped shrinking. Both outcomes rest on a certificate, not on the
/// size of a coefficient. A combination that favours the outcome seen in every row proves separation (Albert
/// and Anderson 1984). A step that changes no link by as much as 1 proves the opposite: it gives positive row
/// multipliers under which the signed rows sum to zero, so no such combination exists.
std::optional<Verdict> judge_stall(const LogisticRows& rows, Iterate& iterate, double gain) {
  const auto [links, changes, moved] = margins_of(rows, iterate);
  if (links.least > 0) {
    iterate.direction = iterate.coefficients;
    return Verdict::completely_separated;
  }
  if (moved < 1e-3) return Verdict::converged;  // what is left is rounding
  const auto [least, most] = changes;
  if (least > 1e-12 * most) return Verdict::completely_separated;
  if (least >= -4 * kEpsilon * most) return Verdict::quasi_separated;
  // When nothing is left to gain, the rows that still move are within rounding of 0 or 1. That is separation if the
  // others all but stand still, or if their rounding now hides those rows.
  const bool has_settled = most > 0.5 && gain < 1e-14 * iterate.at.sums.trials / double(iterate.at.rows.used);
  if (has_settled && (least >= -1e-12 * most || largest_inflation(*iterate.at.r, iterate.root) > 1e14))
    return Verdict::quasi_separated;
  return std::nullopt;
}

}  // namespace

Evaluation evaluate_likelihood(const LogisticRows& rows, const std::vector<double>& coefficients,
                               Triangulation* method) {
  const Kernels& kernel = kernels();
  const auto empty = [&] {
    return Sums{{}, std::vector<double>(coefficients.size()), method ? method->empty() : Products{}};
  };
  const auto add = [&](const TileRows& part, Sums& sums) {
    const Tile tile = without_response(part.tile);
    double* link = part.reader.spare();
    kernel.combine(tile, 1, coefficients.data(), coefficients[0], link);
    sums.add(kernel.logistic(link, tile.column(tile.columns), tile.column(0), tile.rows));
    kernel.project(tile, link, sums.gradient.data());
    if (method) method->absorb(tile, true, sums.products);
  };
  while (true) {
    auto [sums, count] =
        reduce_source(rows.design, rows.source, rows.axes, {rows.every, method != nullptr}, empty, add);
    Evaluation evaluation{sums.likelihood, count, std::move(sums.gradient), {}};
    if (!method || (evaluation.r = method->finish(std::move(sums.products)))) return evaluation;
  }
}

Verdict maximise_likelihood(const LogisticRows& rows, std::span<const Index> kept, double tolerance, int most_steps,
                            Triangulation& method, Iterate& iterate) {
  // With many columns the information costs most of a pass, so an old one serves while it converges quickly.
  const bool may_reuse = std::ssize(kept) > 18 && rows.every == 1 && iterate.root.rows > 0 && !rows.source.is_streamed;
  iterate.at = evaluate_likelihood(rows, iterate.coefficients, may_reuse ? nullptr : &method);
  double previous = kInfinity;
  bool was_exact = false;
  for (int steps = 0; steps < most_steps; ++steps) {
    const bool is_exact = iterate.at.r.has_value();
    if (is_exact) iterate.root = solve_columns(*iterate.at.r, rows.design, rows.axes, kept).model.root;
    // The information in some direction has underflowed: every row that bears on it is fitted perfectly.
    if (iterate.root.columns < std::ssize(kept)) return Verdict::quasi_separated;
    auto [change, gain] = newton_step(iterate.root, iterate.at.gradient);
    if (!std::isfinite(gain)) return Verdict::unfinished;
    iterate.direction = std::move(change);
    const double move = largest(iterate.direction), rate = move / previous;

    std::optional<Verdict> verdict;
    // Working columns are about 1 in size, so `move` is about the change in a link, unless some row lies far out.
    if (is_exact && move <= tolerance &&
        (iterate.at.rows.reach < 1e3 || margins_of(rows, iterate).moved <= 10 * tolerance))
      verdict = Verdict::converged;
    else if (is_exact && was_exact && rate > 0.25 && steps >= 5)
      verdict = judge_stall(rows, iterate, gain);
    if (verdict == Verdict::converged) add_to(iterate.coefficients, iterate.direction);
    if (verdict) return *verdict;

    const double next_move = move * (is_exact ? move : rate);
    const bool reuse =
        may_reuse && rate < (std::ssize(kept) > 100 ? 0.7 : 0.25) && (steps == 0 || next_move > tolerance);
    Evaluation there;
    const auto deviance_at = [&](const std::vector<double>& trial) {
      return (there = evaluate_likelihood(rows, trial, reuse ? nullptr : &method)).sums.deviance;
    };
    const double share =
        halve_until_better(iterate.coefficients, iterate.direction, iterate.at.sums.deviance, deviance_at);
    if (share == 0) return Verdict::unfinished;
    if (reuse && share == 1) update_root(iterate.root, iterate.direction, iterate.at.gradient, there.gradient);
    iterate.at = std::move(there);
    previous = share * move;
    was_exact = is_exact;
  }
  return Verdict::unfinished;
}

}  // namespace covary
