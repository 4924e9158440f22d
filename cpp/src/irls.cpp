#include "irls.hpp"

#include <cmath>

#include "dense.hpp"
#include "solver.hpp"
#include "sweep.hpp"

namespace covary {
namespace {

struct Sums {
  LogisticSums likelihood;
  std::vector<double> gradient;
  Products products;

  void add(const LogisticSums& part) {
    likelihood.deviance += part.deviance;
    likelihood.trials += part.trials;
    likelihood.events += part.events;
    likelihood.non_binary += part.non_binary;
  }
  void merge(const Sums& other) {
    add(other.likelihood);
    for (std::size_t j = 0; j < gradient.size(); ++j) gradient[j] += other.gradient[j];
    products.merge(other.products);
  }
};

Tile without_response(Tile tile) {
  --tile.columns;
  return tile;
}

/// The range over the rows of a combination of the predictors, signed so that positive favours the outcome
/// seen.
struct Margins {
  double least = kInfinity, most = -kInfinity;

  void merge(const Margins& other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }
};

Margins margins_of(const LogisticRows& rows, const std::vector<double>& combination) {
  const auto add = [&](const TileRows& part, Margins& margins) {
    const Tile tile = without_response(part.tile);
    double* link = part.reader.spare();
    kernels().combine(tile, 1, combination.data(), combination[0], link);
    for (Index i = 0; i < part.count; ++i)
      if (const double margin = link[i] * (2 * tile.column(tile.columns)[i] - 1); tile.column(0)[i] > 0)
        margins.merge({margin, margin});
  };
  return reduce_source(rows.design, rows.source, rows.axes, rows.every, false, [] { return Margins{}; }, add).sums;
}

double largest(const std::vector<double>& values) {
  double most = 0;
  for (const double value : values) most = std::max(most, std::abs(value));
  return most;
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
  if (margins_of(rows, iterate.coefficients).least > 0) {
    iterate.direction = iterate.coefficients;
    return Verdict::completely_separated;
  }
  const auto [least, most] = margins_of(rows, iterate.direction);
  if (std::max(most, -least) < 1e-3) return Verdict::converged;  // what is left is rounding
  if (least > 1e-12 * most) return Verdict::completely_separated;
  if (least >= -1e-12 * most) return Verdict::quasi_separated;
  // The rows that still move are within rounding of 0 or 1, and the other rows' rounding now hides them.
  const double mean_weight = iterate.at.sums.trials / double(iterate.at.rows.used);
  if (most > 0.5 && gain < 1e-14 * mean_weight && largest_inflation(*iterate.at.r, iterate.root) > 1e14)
    return Verdict::quasi_separated;
  return std::nullopt;
}

/// The BFGS update, which brings an old inverse information into line with the step just taken.
void update_root(Iterate& iterate, std::vector<double> fall) {
  Matrix& root = iterate.root;
  const double* step = iterate.direction.data();
  for (Index j = 0; j < root.rows; ++j) fall[j] -= iterate.at.gradient[j];
  const double curvature = dot(fall.data(), step, root.rows);
  if (!(curvature > 0)) return;
  for (Index k = 0; k < root.columns; ++k) {
    const double along = dot(fall.data(), root.column(k), root.rows) / curvature;
    for (Index j = 0; j < root.rows; ++j) root(j, k) -= along * step[j];
  }
  for (Index j = 0; j < root.rows; ++j) root.values.push_back(step[j] / std::sqrt(curvature));
  ++root.columns;
}

/// Takes as much of the step as does not raise the deviance. Returns the share taken, 0 if none will do.
double halve_until_better(const LogisticRows& rows, Triangulation* method, Iterate& iterate) {
  const double longest = 8 + 2 * largest(iterate.coefficients), allowed = iterate.at.sums.deviance * (1 + 1e-10);
  std::vector<double> trial(iterate.coefficients.size());
  double share = std::min(1.0, longest / largest(iterate.direction));
  for (int halvings = 0; halvings < 60; ++halvings, share /= 2) {
    for (std::size_t j = 0; j < trial.size(); ++j) trial[j] = iterate.coefficients[j] + share * iterate.direction[j];
    Evaluation there = evaluate_likelihood(rows, trial, method);
    if (there.sums.deviance <= allowed) {
      iterate.coefficients = std::move(trial);
      iterate.at = std::move(there);
      return share;
    }
  }
  return 0;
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
    auto [sums, count] = reduce_source(rows.design, rows.source, rows.axes, rows.every, method, empty, add);
    Evaluation evaluation{sums.likelihood, count, std::move(sums.gradient), {}};
    if (!method || (evaluation.r = method->finish(std::move(sums.products)))) return evaluation;
  }
}

Verdict maximise_likelihood(const LogisticRows& rows, std::span<const Index> kept, double tolerance, int most_steps,
                            Triangulation& method, Iterate& iterate) {
  // With many columns the information costs most of a pass, so an old one serves while it converges quickly.
  const bool may_reuse = std::ssize(kept) > 18 && rows.every == 1 && iterate.root.rows > 0;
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
    const double move = largest(iterate.direction),
                 rate = move / previous;  // working columns are about 1 in size

    std::optional<Verdict> verdict;
    if (is_exact && move <= tolerance)
      verdict = Verdict::converged;
    else if (is_exact && was_exact && rate > 0.25 && steps >= 5)
      verdict = judge_stall(rows, iterate, gain);
    if (verdict == Verdict::converged)
      for (std::size_t j = 0; j < iterate.direction.size(); ++j) iterate.coefficients[j] += iterate.direction[j];
    if (verdict) return *verdict;

    const double next_move = move * (is_exact ? move : rate);
    const bool reuse = may_reuse && rate < 0.25 && (steps == 0 || next_move > tolerance);
    const std::vector<double> gradient_before = iterate.at.gradient;
    const double share = halve_until_better(rows, reuse ? nullptr : &method, iterate);
    if (share == 0) return Verdict::unfinished;
    if (reuse && share == 1) update_root(iterate, gradient_before);
    previous = share * move;
    was_exact = is_exact;
  }
  return Verdict::unfinished;
}

}  // namespace covary
