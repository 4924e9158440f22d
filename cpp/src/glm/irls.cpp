#include "glm/irls.hpp"

#include <cmath>

#include "design/pass.hpp"
#include "glm/separation.hpp"
#include "linalg/dense.hpp"
#include "linalg/newton.hpp"

namespace covary {
namespace {

struct Sums {
  LikelihoodSums likelihood;
  std::vector<double> gradient;
  Products products;

  auto fields() { return std::tie(likelihood, gradient, products); }
  void merge(const Sums& other) {
    likelihood.merge(other.likelihood);
    add_to(gradient, other.gradient);
    products.merge(other.products);
  }
};

double largest_inflation(const Matrix& r, const Matrix& root) {
  std::vector<double> factors = squared_row_norms(root);
  for (Index j = 0; j < root.rows; ++j) factors[j] *= dot(r.column(j), r.column(j), j + 1);
  return largest(factors);
}

/// One run of Newton's method.
class Climb {
 public:
  Climb(const GlmRows& rows, std::span<const Index> kept, double tolerance, QrReduction& method, Iterate& iterate)
      : rows_(rows), kept_(kept), tolerance_(tolerance), method_(method), iterate_(iterate) {}

  Verdict run(int most_steps) {
    // With many columns the information costs most of a pass, so an old one serves while it converges quickly.
    const bool may_reuse =
        std::ssize(kept_) > kManyColumns && rows_.every == 1 && iterate_.root.rows > 0 && !rows_.source.is_streamed;
    iterate_.at = evaluate(iterate_.coefficients, !may_reuse);
    double previous = kInfinity;
    bool was_exact = false;
    for (int steps = 0; steps < most_steps; ++steps) {
      const bool is_exact = iterate_.at.r.has_value();
      if (!find_step()) return Verdict::unfinished;
      const double move = largest(iterate_.direction);
      const double rate = move / previous;
      const bool has_stalled = was_exact && rate > kSlowRate && steps >= kFewestStepsToStall;
      if (const std::optional<Verdict> verdict = is_exact ? judge(move, has_stalled) : std::nullopt) {
        if (verdict == Verdict::converged) add_to(iterate_.coefficients, iterate_.direction);
        return *verdict;
      }
      const double next_move = move * (is_exact ? move : rate);
      const double slowest_rate = std::ssize(kept_) > kVeryManyColumns ? kSlowRateIfVeryWide : kSlowRate;
      const bool reuse = may_reuse && faint_.empty() && rate < slowest_rate && (steps == 0 || next_move > tolerance_);
      Evaluation there;
      const auto deviance_at = [&](const std::vector<double>& trial) {
        there = evaluate(trial, !reuse);
        return there.sums.deviance;
      };
      const double share =
          halve_until_better(iterate_.coefficients, iterate_.direction, iterate_.at.sums.deviance, deviance_at);
      if (share == 0) return Verdict::unfinished;
      if (reuse && share == 1) update_root(iterate_.root, iterate_.direction, iterate_.at.gradient, there.gradient);
      iterate_.at = std::move(there);
      previous = share * move;
      was_exact = is_exact;
    }
    return Verdict::unfinished;
  }

 private:
  /// Past these widths the information costs most of a pass, and then nearly all of it.
  static constexpr Index kManyColumns = 18;
  static constexpr Index kVeryManyColumns = 100;
  /// A step's length over the last one's. Near a maximum, Newton's method does far better than this.
  static constexpr double kSlowRate = 0.25;
  static constexpr double kSlowRateIfVeryWide = 0.7;
  /// The first steps may be slow only because they start far away.
  static constexpr int kFewestStepsToStall = 5;
  static constexpr int kStepsForFaint = 3;
  /// In working units. A small step can still move the link of a row this far out.
  static constexpr double kFarRow = 1e3;
  /// A link that changes by less than this in a step that has stalled is moved by rounding alone.
  static constexpr double kSettled = 1e-3;
  /// Past this variance inflation, rounding in the other rows may hide what saturated ones say.
  static constexpr double kMostInflation = 1e8;

  Evaluation evaluate(const std::vector<double>& coefficients, bool with_information) const {
    return evaluate_likelihood(rows_, coefficients, with_information ? &method_ : nullptr, faint_);
  }

  /// Sets the iterate's root and direction. Returns false if they overflow.
  bool find_step() {
    if (const std::optional<Matrix>& r = iterate_.at.r) {
      Axes axes = faint_.empty() ? Axes{} : rows_.axes;
      // A direction includes its constant, so it has no offset.
      for (const NullDirection& direction : faint_) axes[direction.column] = {};
      iterate_.root = solve_columns(*r, rows_.design, faint_.empty() ? rows_.axes : axes, kept_).model.root;
      is_inflated_ = !rows_.precision.empty() && largest_inflation(*r, iterate_.root) > kMostInflation;
    }
    auto [change, gain] = newton_step(iterate_.root, iterate_.at.gradient);
    iterate_.direction = std::move(change);
    to_columns(iterate_.direction.data());
    for (Index k = 0; k < iterate_.root.columns; ++k) to_columns(iterate_.root.column(k));
    return std::isfinite(gain);
  }

  /// From coefficients of the faint directions to those of the columns.
  void to_columns(double* coefficients) const {
    for (const auto& [column, combination, rounding] : faint_)
      for (Index j = 0; j < column; ++j) coefficients[j] += coefficients[column] * combination[j];
  }

  /// Judges a step that has the exact information.
  std::optional<Verdict> judge(double move, bool has_stalled) {
    const bool has_underflowed = iterate_.root.columns < std::ssize(kept_);
    // Working columns are about 1 in size, so `move` is about the change in a link, unless some row lies far out.
    const bool is_small = move <= tolerance_ &&
                          (iterate_.at.rows.farthest < kFarRow || margins_of(rows_, iterate_).moved <= 10 * tolerance_);
    if (is_small && !is_inflated_ && !has_underflowed) return Verdict::converged;
    if (!is_small && !has_stalled) return std::nullopt;

    const Margins margins = margins_of(rows_, iterate_);
    if (margins.least_link > 0) iterate_.direction = iterate_.coefficients;
    if (margins.least_link > 0 || margins.least_change > 0) return Verdict::completely_separated;
    const bool is_still = margins.moved < kSettled;
    const bool has_settled = margins.unsettled < kSettled;
    if (rows_.precision.empty()) return is_still && !has_underflowed ? std::optional(Verdict::converged) : std::nullopt;
    if (!has_settled && !is_inflated_) return std::nullopt;

    std::vector<NullDirection> faint = faint_directions(rows_, kept_, iterate_, is_still ? 0 : 10 * kSettled);
    if (has_settled && !faint.empty()) {
      if (std::optional<std::vector<double>> direction = separating_direction(rows_, faint, iterate_)) {
        iterate_.direction = std::move(*direction);
        return Verdict::quasi_separated;
      }
    }
    // Faint directions that are new get a few steps, which are free of the other rows' rounding.
    if (is_still && (faint.empty() || ++still_steps_ > kStepsForFaint)) {
      if (has_underflowed && !faint.empty()) iterate_.direction = faint.back().combination;
      return has_underflowed ? Verdict::saturated : Verdict::converged;
    }
    adopt(std::move(faint));
    return std::nullopt;
  }

  void adopt(std::vector<NullDirection> faint) {
    if (faint.empty()) return;
    for (NullDirection& known : faint_)
      if (std::ranges::count(faint, known.column, &NullDirection::column) == 0) faint.push_back(std::move(known));
    std::ranges::sort(faint, {}, &NullDirection::column);
    faint_ = std::move(faint);
    method_ = {rows_.design.coefficient_count(), true};
  }

  const GlmRows& rows_;
  std::span<const Index> kept_;
  double tolerance_;
  QrReduction& method_;
  Iterate& iterate_;
  std::vector<NullDirection> faint_;
  bool is_inflated_ = false;
  int still_steps_ = 0;
};

}  // namespace

Evaluation evaluate_likelihood(const GlmRows& rows, const std::vector<double>& coefficients, QrReduction* method,
                               std::span<const NullDirection> faint) {
  const Kernels& kernel = kernels();
  const FamilyKernels& family = rows.family.kernels();
  const auto empty = [&] {
    return Sums{{}, std::vector<double>(coefficients.size()), method ? method->empty() : Products{}};
  };
  const auto add = [&](const TileRows& part, Sums& sums) {
    const Tile tile = part.predictors();
    double* link = part.reader.spare();
    double* weights = tile.column(0);
    const bool has_floor = method && rows.least_variance > 0;
    if (has_floor) std::copy_n(weights, tile.rows, part.reader.spare(1));
    kernel.combine(tile, 1, coefficients.data(), coefficients[0], link);
    double* score = link;
    sums.likelihood.merge(family.scores(
        {.link = link, .response = part.response(), .prior = weights, .weight = weights, .score = score}, tile.rows));
    for (Index i = 0; has_floor && i < tile.rows; ++i) weights[i] += rows.least_variance * part.reader.spare(1)[i];
    if (!faint.empty()) write_directions(tile, faint, part.reader.spare(1));
    kernel.project(tile, score, sums.gradient.data());
    if (method) method->add_tile(tile, true, sums.products);
  };
  while (true) {
    const Pass pass{.every = rows.every,
                    .quadratic = method != nullptr,
                    .spare = faint.empty() && rows.least_variance == 0 ? 1 : 2};
    auto [sums, count] = reduce_source(rows.design, rows.source, rows.axes, pass, empty, add);
    Evaluation evaluation{sums.likelihood, count, std::move(sums.gradient), {}};
    if (!method || (evaluation.r = method->finish(std::move(sums.products)))) return evaluation;
  }
}

Verdict maximise_likelihood(const GlmRows& rows, std::span<const Index> kept, double tolerance, int most_steps,
                            QrReduction& method, Iterate& iterate) {
  return Climb(rows, kept, tolerance, method, iterate).run(most_steps);
}

}  // namespace covary
