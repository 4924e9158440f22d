#include "linear/refinement.hpp"

#include <cmath>

#include "design/pass.hpp"
#include "linalg/dense.hpp"
#include "linalg/newton.hpp"

namespace covary {
namespace {

void add(DoubleDouble& total, double value) {
  const double high = total.high + value;
  const double taken = high - total.high;
  total = {high, total.low + ((total.high - (high - taken)) + (value - taken))};
}

void add_product(DoubleDouble& total, double factor, DoubleDouble value) {
  const double product = factor * value.high;
  add(total, product);
  total.low += std::fma(factor, value.high, -product) + factor * value.low;
}

struct Gradient {
  std::vector<DoubleDouble> sums;
  double squares = 0;

  auto fields() { return std::tie(sums, squares); }
  void merge(const Gradient& other) {
    for (std::size_t j = 0; j < sums.size(); ++j) add_product(sums[j], 1, other.sums[j]);
    squares += other.squares;
  }
};

double working_shift(const Axis& axis) { return axis.shift * axis.scale; }

/// One step. Returns whether it was small enough to be the last.
bool refine_once(const Design& design, const Source& source, LeastSquaresFit& fit) {
  LinearModel& model = fit.model;
  const Index terms = std::ssize(model.coefficients);
  Axes unshifted = model.axes;  // a shift would round the values
  for (Axis& axis : unshifted) axis.shift = 0;
  std::vector<double> start = model.coefficients;
  start[0] = model.intercept;
  const auto empty = [&] { return Gradient{std::vector<DoubleDouble>(terms)}; };
  const auto add_tile = [&](const TileRows& rows, Gradient& gradient) {
    gradient.squares += kernels().exact_gradient(rows.tile, start.data(), gradient.sums.data());
  };
  const Gradient exact = reduce_source(design, source, unshifted, {}, empty, add_tile).sums;
  std::vector<double> centred(terms);
  for (Index j = 0; j < terms; ++j) {
    DoubleDouble sum = exact.sums[j];
    add_product(sum, -working_shift(model.axes[j]), exact.sums[0]);
    centred[j] = sum.high + sum.low;
  }
  const auto [change, gain] = newton_step(model.root, centred);
  if (!std::isfinite(gain + exact.squares)) return true;

  DoubleDouble constant{start[0], change[0]};
  add(constant, -working_shift(model.response_axis()));
  double intercept_change = change[0];
  double largest = 0;
  for (Index j = 1; j < terms; ++j) {
    add_product(constant, working_shift(model.axes[j]), {start[j]});
    intercept_change -= working_shift(model.axes[j]) * change[j];
    model.coefficients[j] += change[j];
    if (change[j] != 0) largest = std::max(largest, std::abs(change[j] / model.coefficients[j]));
  }
  model.coefficients[0] = constant.high + constant.low;
  if (model.has_intercept) model.intercept += intercept_change;
  constexpr double kLeastShareLeft = 1e-6;  // of the squares; less is the rounding of their difference
  constexpr double kLastChange = 1e-7;      // the next would be about its square
  const bool mostly_error = gain > 0.5 * exact.squares;
  fit.set_residual(gain > (1 - kLeastShareLeft) * exact.squares ? 0 : exact.squares - gain);
  return largest < kLastChange && !mostly_error;
}

}  // namespace

bool needs_refinement(const LeastSquaresFit& fit, const Matrix& r) {
  const LinearModel& model = fit.model;
  const Index terms = model.root.rows;
  // The usual perturbation bound for QR, with the rows' errors taken as independent.
  const std::vector<double> variances = squared_row_norms(model.root);
  double intercept_variance = 0;
  for (Index k = 0; k < model.root.columns; ++k) {
    double at_origin = model.root(0, k);
    for (Index j = 1; j < terms; ++j) at_origin -= working_shift(model.axes[j]) * model.root(j, k);
    intercept_variance += at_origin * at_origin;
  }
  double size = norm(r.column(terms), terms + 1);
  double condition = 0;
  double intercept_parts = 0;
  size *= size;
  for (Index j = 1; j < terms; ++j) {
    const double squares = dot(r.column(j), r.column(j), j + 1);
    size += squares * model.coefficients[j] * model.coefficients[j];
    condition += squares * variances[j];
    intercept_parts += std::abs(working_shift(model.axes[j]) * model.coefficients[j]);
  }
  const double noise = kEpsilon * std::sqrt(size + condition * fit.residual / double(fit.rows.used));

  // A pass over a small table costs microseconds, so there the aim is the last digits of every figure. Over
  // millions of values it triples the time, and is taken only when fewer than seven digits are assured of a
  // coefficient that is not negligible in the fit.
  constexpr double kTightest = 2e-14;
  constexpr double kLoosest = 1e-7;
  constexpr double kSmallTable = 20'000;  // values
  constexpr double kNegligibleShare = 1e-3;
  const double rows = double(fit.rows.used);
  const double excess = std::max(1.0, rows * double(terms) / kSmallTable);
  const double tolerance = std::min(kLoosest, kTightest * excess * excess * excess);
  const bool is_large = tolerance == kLoosest;
  const auto is_doubtful = [&](Index j, double estimate, double variance, double cancellation) {
    const double negligible = is_large ? kNegligibleShare * std::sqrt(size) / norm(r.column(j), j + 1) : 0;
    return noise * std::sqrt(variance) + cancellation > tolerance * std::max(std::abs(estimate), negligible);
  };
  if (!is_large && fit.df_residual() > 0 && kEpsilon * std::sqrt(size / rows) > tolerance * std::sqrt(fit.residual))
    return true;
  if (model.has_intercept && is_doubtful(0, model.intercept, intercept_variance, kEpsilon * intercept_parts))
    return true;
  return std::ranges::any_of(model.kept,
                             [&](Index j) { return j > 0 && is_doubtful(j, model.coefficients[j], variances[j], 0); });
}

void refine(const Design& design, const Source& source, LeastSquaresFit& fit) {
  constexpr int kMostSteps = 3;
  for (int step = 0; step < kMostSteps; ++step)
    if (refine_once(design, source, fit)) return;
}

}  // namespace covary
