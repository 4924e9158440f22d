#include "glm/likelihood.hpp"

#include <cmath>
#include <utility>

#include "glm/irls.hpp"
#include "linalg/dense.hpp"
#include "linalg/newton.hpp"
#include "linalg/solver.hpp"
#include "postfit/fitted_rows.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

// A climb ends when a step would lower the deviance by less than its tolerance.
constexpr double kFitTolerance = 1e-20;
constexpr double kProfileTolerance = 1e-13;
/// A change in a link that is small enough for a point that is only a start.
constexpr double kRoughTolerance = 1e-3;
/// A gain below this that no longer shrinks is rounding.
constexpr double kRoundingGain = 1e-11;
/// A difference in deviance that no figure would show.
constexpr double kNegligibleGain = 1e-8;
/// Above this gain the curvature is still changing, and is computed anew. So it is once in kStepsPerRefresh.
constexpr double kFarGain = 0.05;
constexpr int kStepsPerRefresh = 50;
constexpr int kMostClimbSteps = 2000;
/// See GlmRows::least_variance. Firth's penalty keeps rows from saturating, and needs none.
constexpr double kLeastVariance = 1e-10;

/// Values and gradients are in the working units of the weights.
struct Point {
  std::vector<double> coefficients;
  double value = 0;  ///< The deviance, less any penalty.
  std::vector<double> gradient;
  Matrix root;  ///< Of the inverse curvature; empty if it was not asked for, or is singular.
  Evaluation plain;
  double log_information = 0, most_leverage = 0;  ///< Of a penalised fit.
};

struct PenaltySums {
  std::vector<double> gradient;
  Products products;
  double most_leverage = 0;

  auto fields() { return std::tie(gradient, products, most_leverage); }
  void merge(const PenaltySums& other) {
    add_to(gradient, other.gradient);
    products.merge(other.products);
    most_leverage = std::max(most_leverage, other.most_leverage);
  }
};

/// Removes from a root the direction that would change `held`'s combination of the coefficients.
Matrix holding(Matrix root, const std::vector<double>& held) {
  if (held.empty()) return root;
  const auto [along, variance] = newton_step(root, held);
  for (Index k = 0; k < root.columns; ++k) {
    const double share = dot(root.column(k), held.data(), root.rows) / variance;
    for (Index j = 0; j < root.rows; ++j) root(j, k) -= share * along[j];
  }
  return root;
}

/// Whether two points have the same value of a held combination. Where the curvature is nearly singular, rounding can
/// take a climb off its constraint.
bool is_held_alike(const Point& first, const Point& second, const std::vector<double>& held) {
  constexpr double kMostDrift = 1e-9;
  double gap = 0;
  double size = largest(held);
  for (std::size_t j = 0; j < held.size(); ++j) {
    gap += held[j] * (first.coefficients[j] - second.coefficients[j]);
    size += std::abs(held[j] * second.coefficients[j]);
  }
  return std::abs(gap) <= kMostDrift * size;
}

/// The coefficients, several times steeper and flatter.
std::vector<std::vector<double>> rescaled(const std::vector<double>& coefficients) {
  std::vector<std::vector<double>> starts;
  for (const double factor : {0.4, 2.0, 4.0, 10.0})
    for (double& coefficient : starts.emplace_back(coefficients)) coefficient *= factor;
  return starts;
}

/// Limits a step to a share of the coefficients' size.
void shorten(std::vector<double>& step, const std::vector<double>& coefficients) {
  constexpr double kLongestShare = 0.4;
  const double factor = std::min(1.0, kLongestShare * (1 + largest(coefficients)) / largest(step));
  for (double& entry : step) entry *= factor;
}

class Surface {
 public:
  Surface(const Design& design, const Source& source, const GlmFit& fit)
      : fit_(fit),
        rows_{.family = *fit.model.family,
              .design = design,
              .source = source,
              .axes = fit.model.axes,
              .least_variance = fit.is_firth ? 0 : kLeastVariance},
        unit_(fit.model.unit_weight),
        model_(fit.model),
        information_(fit.model.root.rows, false),
        augmented_(information_) {}

  /// One unit of deviance.
  double unit() const { return unit_; }

  Matrix root_of(const Matrix& r) const {
    Matrix root = solve_columns(r, rows_.design, model_.axes, model_.kept).model.root;
    return root.columns == std::ssize(model_.kept) ? root : Matrix{};
  }

  Point at(const std::vector<double>& coefficients, bool with_root) {
    Point point;
    point.coefficients = coefficients;
    point.plain = evaluate_likelihood(rows_, coefficients, with_root || fit_.is_firth ? &information_ : nullptr);
    require_same_rows(fit_.rows, point.plain.rows);
    point.value = point.plain.sums.deviance;
    point.gradient = point.plain.gradient;
    if (point.plain.r) point.root = root_of(*point.plain.r);
    if (fit_.is_firth) add_penalty(point, with_root);
    return point;
  }

  /// Newton steps while far from the maximum, then BFGS, until a step would lower the deviance by under `tolerance`.
  /// Short steps stay with the nearest maximum, where a whole one could leap to the slopes of another.
  bool try_climb(Point& point, const Matrix& first_root, const std::vector<double>& held, double tolerance,
                 bool takes_short_steps = false) {
    Matrix root = holding(first_root, held);
    double previous = kInfinity;
    for (int steps = 0; steps < kMostClimbSteps; ++steps) {
      auto [change, working_gain] = newton_step(root, point.gradient);
      const double gain = working_gain / unit_;
      if (gain < tolerance || (gain < kRoundingGain && gain >= previous)) return true;
      const bool is_far = gain > kFarGain || (steps + 1) % kStepsPerRefresh == 0;
      if (takes_short_steps) shorten(change, point.coefficients);
      Point there;
      std::vector<double> coefficients = point.coefficients;
      const double share = halve_until_better(coefficients, change, point.value, [&](const std::vector<double>& trial) {
        there = at(trial, is_far);
        return there.value;
      });
      if (share == 0) return gain < kNegligibleGain;
      std::vector<double> step = change;
      for (double& entry : step) entry *= share;
      if (is_far && there.root.rows > 0)
        root = holding(there.root, held);
      else
        update_root(root, step, point.gradient, there.gradient);
      point = std::move(there);
      previous = gain;
    }
    return false;
  }

  /// Near separation the penalised likelihood can have several maxima, which differ mostly in how steep the fit is.
  /// On a small table, this also climbs from the given starts, moved onto the constraint, and keeps the best.
  void try_starts(Point& point, const std::vector<std::vector<double>>& starts, const std::vector<double>& held,
                  double tolerance) {
    for (std::vector<double> start : starts) {
      const Point rough = at(start, true);
      if (rough.root.rows == 0) continue;
      if (!held.empty()) {
        const auto [along, variance] = newton_step(rough.root, held);
        const Index size = std::ssize(held);
        const double miss = dot(point.coefficients.data(), held.data(), size) - dot(start.data(), held.data(), size);
        for (Index j = 0; j < size; ++j) start[j] += miss / variance * along[j];
      }
      const Point from = at(start, true);
      if (from.root.rows == 0) continue;
      for (const bool takes_short_steps : {false, true}) {  // each kind of climb finds maxima that the other misses
        Point other = from;
        if (try_climb(other, from.root, held, tolerance, takes_short_steps) &&
            other.value < point.value - kNegligibleGain * unit_ && is_held_alike(other, point, held))
          point = std::move(other);
      }
    }
  }

  bool may_have_other_maxima() const {
    const Index terms = fit_.model.root.rows;
    constexpr Index kMostWork = 100'000;  // per pass; the search takes many
    return fit_.is_firth && fit_.rows.used * terms * terms <= kMostWork;
  }

  void climb(Point& point, const Matrix& first_root, const std::vector<double>& held, double tolerance) {
    if (!try_climb(point, first_root, held, tolerance)) refuse();
  }

  [[noreturn]] void refuse() const {
    throw ConvergenceError("The likelihood of " + quoted(rows_.design.response_name()) +
                           " could not be maximised. Look for extreme values among the predictors and weights.");
  }

 private:
  /// The penalty is half the log determinant of the information. Its gradient is X'h(1/2 - p), as if each row had
  /// h/2 more cases of each outcome; so the curvature is close to the information under those extra cases.
  void add_penalty(Point& point, bool with_root) {
    if (point.root.rows == 0) {
      point.value = kInfinity;
      return;
    }
    model_.coefficients = point.coefficients;
    model_.root = std::exchange(point.root, {});
    for (Index k = 0; k < model_.root.columns; ++k)
      point.log_information -= 2 * std::log(std::abs(model_.root(model_.kept[k], k)));
    point.value -= unit_ * point.log_information;
    const auto add = [&](FittedRows& rows, const TileReader&, PenaltySums& sums) {
      const double* leverage = rows.leverage();
      double* p = rows.link;
      double* weights = rows.predictors.column(0);
      kernels().binomial.inverse_link(p, rows.predictors.rows);
      for (Index i = 0; i < rows.predictors.rows; ++i) {
        rows.score[i] = unit_ * leverage[i] * (0.5 - p[i]);
        weights[i] = rows.weight[i] + unit_ * leverage[i] * p[i] * (1 - p[i]);
      }
      sums.most_leverage = std::max(sums.most_leverage, largest({leverage, std::size_t(rows.count)}));
      kernels().project(rows.predictors, rows.score, sums.gradient.data());
      if (with_root) augmented_.add_tile(rows.predictors, true, sums.products);
    };
    PenaltySums sums;
    const auto pass = [&] {
      const auto empty = [&] {
        return PenaltySums{std::vector<double>(model_.root.rows), with_root ? augmented_.empty() : Products{}};
      };
      sums = reduce_fitted(model_, rows_.design, rows_.source, fit_.rows, {.quadratic = true, .spare = 0}, empty, add);
      return std::move(sums.products);
    };
    if (with_root)
      point.root = root_of(reduce_to_r(augmented_, pass));
    else
      pass();
    add_to(point.gradient, sums.gradient);
    point.most_leverage = sums.most_leverage;
  }

  const GlmFit& fit_;
  GlmRows rows_;
  double unit_;
  LinearModel model_;
  QrReduction information_, augmented_;
};

/// The likelihood along one term, with the others at their best. Distances are in the term's standard errors.
class TermProfile {
 public:
  TermProfile(Surface& surface, const Point& best, std::vector<double> term)
      : surface_(surface), best_(best), term_(std::move(term)), point_(best) {
    auto [along, variance] = newton_step(best.root, term_);
    standard_error = std::sqrt(variance * surface.unit());
    for (double& entry : along) entry *= standard_error / variance;
    along_ = std::move(along);
  }

  /// The rise in deviance at this distance, reached from the last one.
  double rise_at(double distance) {
    std::vector<double> start = point_.coefficients;
    for (std::size_t j = 0; j < start.size(); ++j) start[j] += (distance - distance_) * along_[j];
    point_ = surface_.at(start, false);
    if (surface_.may_have_other_maxima())
      search_constrained();
    else
      surface_.climb(point_, best_.root, term_, kProfileTolerance);
    distance_ = distance;
    return std::max(0.0, point_.value - best_.value) / surface_.unit();
  }

  /// Where the root of the rise reaches |target|, on target's side. That root is nearly linear in the distance, so
  /// Newton's method on it is quick; a bracket keeps it safe.
  /// It looks beyond the distance `inside`, which is within the limit, and at which the point must be.
  double limit(double target, double inside = 0) {
    if (inside == 0) restart();
    constexpr int kMostSteps = 200;
    constexpr double kNewtonTolerance = 1e-6;  // the next error is about its square
    constexpr double kBracketTolerance = 1e-12;
    const double side = std::copysign(1.0, target);
    double outside = kInfinity;
    double distance = inside > 0 ? inside : std::min(std::abs(target), longest_move());
    for (int steps = 0; steps < kMostSteps; ++steps) {
      const double root = std::sqrt(rise_at(side * distance));
      const double gap = std::abs(target) - root;
      const double slope =
          -side * dot(point_.gradient.data(), along_.data(), std::ssize(along_)) / surface_.unit() / root;
      (gap > 0 ? inside : outside) = distance;
      const double next = distance + gap / slope;
      if (std::abs(next - distance) < kNewtonTolerance * distance) return side * next;
      if (outside - inside < kBracketTolerance * distance) return side * distance;
      const bool is_safe = next > inside && next < std::min(outside, 3 * distance);
      distance = is_safe ? next : std::min((inside + outside) / 2, 3 * distance);
    }
    return side * kInfinity;
  }

  /// The rise at a far distance, reached in stages so that each climb starts near its maximum.
  double rise_far(double distance) {
    restart();
    for (double stage = std::min(2.0, longest_move()); stage < std::abs(distance) / 2; stage *= 4)
      rise_at(std::copysign(stage, distance));
    return rise_at(distance);
  }

  const Point& point() const { return point_; }

  double standard_error;  ///< In working units.

 private:
  /// Where only saturated rows bear on a term, its standard error is far more than the likelihood allows.
  double longest_move() const { return longest_step(best_.coefficients) / largest(along_); }
  /// Climbs from the point, and from steeper and flatter fits. One of those climbs must end at a maximum.
  void search_constrained() {
    const bool has_converged = surface_.try_climb(point_, best_.root, term_, kProfileTolerance);
    std::vector<std::vector<double>> starts = rescaled(point_.coefficients);
    starts.push_back(best_.coefficients);
    starts.emplace_back(best_.coefficients.size());
    if (!has_converged) point_.value = kInfinity;
    surface_.try_starts(point_, starts, term_, kProfileTolerance);
    if (std::isinf(point_.value)) surface_.refuse();
  }
  void restart() {
    point_ = best_;
    distance_ = 0;
  }

  Surface& surface_;
  const Point& best_;
  std::vector<double> term_, along_;
  Point point_;
  double distance_ = 0;
};

/// Points on the way to the plain likelihood's maximum, or towards where it runs off. A row that lies far out can hold
/// the penalised fit flat, but is saturated along there.
std::vector<std::vector<double>> plain_path(const GlmRows& rows, const LinearModel& model) {
  QrReduction method(model.root.rows, false);
  Iterate iterate;
  iterate.coefficients = model.coefficients;
  std::vector<std::vector<double>> points;
  for (const int steps : {2, 2, 4, 8, 16, 32}) {
    const Verdict verdict = maximise_likelihood(rows, model.kept, kRoughTolerance, steps, method, iterate);
    points.push_back(iterate.coefficients);
    if (verdict != Verdict::unfinished) break;
  }
  return points;
}

/// Climbs again from steeper and flatter fits, and from the best fit without each term, until none does better.
void search_for_better(Surface& surface, const LinearModel& model, Point& best) {
  for (double before = kInfinity; best.value < before;) {
    best = surface.at(best.coefficients, true);
    std::vector<std::vector<double>> starts = rescaled(best.coefficients);
    for (const Index j : model.kept) {
      const std::vector<double> term = model.combination_of(j);
      TermProfile along(surface, best, term);
      along.rise_far(-dot(term.data(), best.coefficients.data(), std::ssize(term)) / along.standard_error);
      starts.push_back(along.point().coefficients);
    }
    before = best.value;
    surface.try_starts(best, starts, {}, kFitTolerance);
  }
}

}  // namespace

void maximise_penalised(const Design& design, const Source& source, GlmFit& fit) {
  fit.is_firth = true;
  Surface surface(design, source, fit);
  Point point = surface.at(fit.model.coefficients, true);
  surface.climb(point, Matrix(point.root), {}, kFitTolerance);
  if (surface.may_have_other_maxima()) {
    surface.try_starts(point, plain_path({kBinomial, design, source, fit.model.axes}, fit.model), {}, kFitTolerance);
    search_for_better(surface, fit.model, point);
  } else if (point.most_leverage > 0.5) {  // one row decides most of some direction
    surface.try_starts(point, {plain_path({kBinomial, design, source, fit.model.axes}, fit.model).back()}, {},
                       kFitTolerance);
  }
  point = surface.at(point.coefficients, true);

  LinearModel& model = fit.model;
  const Matrix& r = *point.plain.r;
  model.coefficients = point.coefficients;
  model.root = surface.root_of(r);
  // Chosen so that root * sandwich is the root of the penalised curvature's inverse.
  model.sandwich = product(transposed(product(r, model.root)), product(r, point.root));
  scale_by(model.sandwich, model.dispersion_root);
  derive_intercept(model);
  fit.deviance = point.plain.sums.deviance / surface.unit();
  fit.penalty = point.log_information;
  for (const Index j : model.kept)
    fit.penalty -= std::log(surface.unit()) + (j ? 2 * std::log(model.axes[j].scale) : 0);
}

Profile profile_likelihood(const GlmFit& fit, const Design& design, const Source& source, double quantile) {
  const LinearModel& model = fit.model;
  const std::vector<double> estimates = model.estimates();
  const std::vector<double> undefined(estimates.size(), kNaN);
  Profile profile{undefined, undefined, undefined};
  const Point best = Surface(design, source, fit).at(model.coefficients, true);
  const Index terms = model.root.rows;
  // Small tables give each thread whole terms; large ones use all threads in every pass.
  const double cost =
      fit.rows.used * terms < 200'000 && !source.is_streamed ? 30 * double(fit.rows.used * terms * terms) : 0;
  parallel_for(std::ssize(model.kept), cost, [&](Index k) {
    const Index j = model.kept[k];
    const Index place = model.term_of(j);
    Surface surface(design, source, fit);
    TermProfile along(surface, best, model.combination_of(j));
    const double error = along.standard_error * (j ? model.axes[j].scale : 1);
    profile.low[place] = estimates[place] + error * along.limit(-quantile);
    profile.high[place] = estimates[place] + error * along.limit(quantile);
    const double to_zero = -estimates[place] / error;
    profile.statistic[place] = along.rise_far(to_zero);
    // With a second maximum, the values that the test does not reject can be two ranges. The interval spans both.
    double& near_limit = to_zero < 0 ? profile.low[place] : profile.high[place];
    if (profile.statistic[place] < quantile * quantile && near_limit * estimates[place] > 0)
      near_limit = estimates[place] + error * along.limit(std::copysign(quantile, to_zero), std::abs(to_zero));
  });
  return profile;
}

}  // namespace covary
