#include "covary/moments.hpp"

#include <cmath>

#include "covary/interrupt.hpp"
#include "covary/least_squares.hpp"
#include "design/pass.hpp"
#include "design/scaling.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

/// Through tiles, which run transforms and report every kind of bad row.
PairSums sum_tiles(const Design& design, const Batch& batch, const Axes& axes) {
  const auto add = [](const TileRows& rows, PairSums& totals) {
    totals.merge(kernels().pair_sums(rows.tile.column(1), rows.tile.column(2), rows.count, {}, {}));
  };
  auto [totals, rows] = reduce_tiles(design, batch, axes, {}, [] { return PairSums{}; }, add);
  totals.n = double(rows.used);  // dropped rows were zeros
  return totals;
}

/// Straight from the columns: two columns are too little work to hide a copy behind.
PairSums sum_in_place(const Column& x, const Column& y, const Axes& axes) {
  constexpr Index kPieceRows = 1024;
  const auto view = [](const Column& column, Index first, Index count, const Axis& axis, double* buffer) {
    if (const double* in_place = column.doubles(first, count)) return in_place;
    column.load(first, count, buffer, axis.origin);
    return static_cast<const double*>(buffer);
  };
  const Blocks blocks(x.rows(), kPieceRows, 32 * kPieceRows);
  return parallel_reduce(blocks.count(), 0.5 * double(x.rows()), [&](Index block) {
    alignas(kCacheLine) double buffers[2][kPieceRows];
    PairSums totals;
    for (Index first = blocks.first(block), end = blocks.end(block); first < end; first += kPieceRows) {
      const Index count = std::min(kPieceRows, end - first);
      if ((first / kPieceRows + 1) % 1024 == 0) Interruptible::poll();
      totals.merge(kernels().pair_sums(view(x, first, count, axes[1], buffers[0]),
                                       view(y, first, count, axes[2], buffers[1]), count, axes[1], axes[2]));
    }
    return totals;
  });
}

Moments reduce(const Design& design, const Batch& batch, const Axes& axes) {
  const Index x = design.input_of(1), y = design.input_of(2);
  std::optional<PairSums> sums;
  if (x >= 0 && y >= 0 && batch.columns.size() == 2) sums = sum_in_place(batch.columns[x], batch.columns[y], axes);
  if (!sums || !std::isfinite(sums->xx + sums->yy) || (design.refuses_missing() && sums->n < double(batch.rows())))
    sums = sum_tiles(design, batch, axes);
  const auto n = std::int64_t(sums->n);
  if (n == 0) return {.dropped = batch.rows(), .x_axis = {}, .y_axis = {}};
  const double x_mean = sums->x / sums->n, y_mean = sums->y / sums->n;
  return {.n = n,
          .dropped = batch.rows() - n,
          .x_axis = axes[1],
          .y_axis = axes[2],
          .x_mean = x_mean,
          .y_mean = y_mean,
          .sxx = sums->xx - sums->x * x_mean,
          .sxy = sums->xy - sums->x * y_mean,
          .syy = sums->yy - sums->y * y_mean};
}

Extent extent(double mean, double squares, std::int64_t n) {
  return {mean, std::sqrt(std::max(squares, 0.0) / double(n))};
}

void move_to(Moments& moments, const Axis& x_axis, const Axis& y_axis) {
  const AxisChange x(moments.x_axis, x_axis), y(moments.y_axis, y_axis);
  moments.x_axis = x_axis;
  moments.y_axis = y_axis;
  moments.x_mean = std::ldexp(moments.x_mean, x.exponent) + x.offset;
  moments.y_mean = std::ldexp(moments.y_mean, y.exponent) + y.offset;
  moments.sxx = std::ldexp(moments.sxx, 2 * x.exponent);
  moments.sxy = std::ldexp(moments.sxy, x.exponent + y.exponent);
  moments.syy = std::ldexp(moments.syy, 2 * y.exponent);
  moments.residual = std::ldexp(moments.residual, 2 * y.exponent);
  // If x's spread all but underflows in the new units, x is constant here and explains nothing.
  constexpr double kLeastSquares = 1e-280;
  if (moments.sxx < kLeastSquares && !std::isnan(moments.residual)) {
    moments.sxx = moments.sxy = 0;
    moments.residual = moments.syy;
  }
}

/// What one slope for two states leaves unexplained, beyond the residual of each. It is the residual of three points
/// through the origin, one for each state's slope and one for the gap between their means, by Lagrange's identity.
double residual_between(const Moments& a, const Moments& b, double dx, double dy) {
  const double u[] = {std::sqrt(std::max(a.sxx, 0.0)), std::sqrt(std::max(b.sxx, 0.0)), dx};
  const double v[] = {u[0] > 0 ? a.sxy / u[0] : 0, u[1] > 0 ? b.sxy / u[1] : 0, dy};
  const auto cross = [&](int i, int j) { return std::pow(u[i] * v[j] - u[j] * v[i], 2); };
  const double spread = u[0] * u[0] + u[1] * u[1] + dx * dx;
  return spread > 0 ? (cross(0, 1) + cross(0, 2) + cross(1, 2)) / spread : dy * dy;
}

}  // namespace

void Moments::update(const Design& design, const Batch& batch, bool with_residual) {
  if (design.predictors() != 1 || design.width() != 3 || design.has_weights())
    throw std::invalid_argument("Moments need one predictor, a response and no weights.");
  Axes axes = choose_axes(design, batch);
  Moments part = reduce(design, batch, axes);
  for (int round = 0; round < kMostCorrections && part.n > 0; ++round) {
    const Extent extents[] = {{0, 1}, extent(part.x_mean, part.sxx, part.n), extent(part.y_mean, part.syy, part.n)};
    constexpr double kFarSpreads = 4;  // a centre this far from the mean costs four bits of the centred sums
    if (!correct_axes(design, source_of({&batch, 1}), extents, kFarSpreads, axes)) break;
    part = reduce(design, batch, axes);
  }
  if (with_residual && part.n > 0) part.residual = part.syy - (part.sxx > 0 ? part.sxy * (part.sxy / part.sxx) : 0);
  constexpr double kLeastShareLeft = 1e-5;  // below this, five digits of the residual have cancelled
  if (part.residual < kLeastShareLeft * part.syy) {
    LeastSquares close;
    close.update(design, batch);
    part.residual = std::ldexp(moments_of(close.r, close.axes, close.rows).residual,
                               2 * AxisChange(close.axes[2], part.y_axis).exponent);
  }
  merge(part);
}

void Moments::merge(Moments other) {
  if (other.n > n) std::swap(*this, other);
  dropped += other.dropped;
  if (other.n == 0) return;
  const Axis x = shared_axis(x_axis, extent(x_mean, sxx, n), other.x_axis, extent(other.x_mean, other.sxx, other.n));
  const Axis y = shared_axis(y_axis, extent(y_mean, syy, n), other.y_axis, extent(other.y_mean, other.syy, other.n));
  move_to(*this, x, y);
  move_to(other, x, y);
  const double share = double(other.n) / double(n + other.n);
  const double weight = share * double(n);
  const double dx = other.x_mean - x_mean, dy = other.y_mean - y_mean;
  residual += other.residual + residual_between(*this, other, dx * std::sqrt(weight), dy * std::sqrt(weight));
  sxx += other.sxx + dx * dx * weight;
  sxy += other.sxy + dx * dy * weight;
  syy += other.syy + dy * dy * weight;
  x_mean += dx * share;
  y_mean += dy * share;
  n += other.n;
}

double Moments::correlation() const { return correlation_of(sxx, sxy, syy); }

double correlation_of(double sxx, double sxy, double syy) { return std::clamp(sxy / std::sqrt(sxx * syy), -1.0, 1.0); }

Moments moments_of(const Design& design, const Source& source, bool with_residual) {
  return total_of(source, [&] {
    Moments moments;
    source([&](const Batch& batch) { moments.update(design, batch, with_residual); });
    return moments;
  });
}

Moments moments_of(const Matrix& r, const Axes& axes, const RowCount& rows) {
  if (rows.used == 0) return {.dropped = rows.dropped, .x_axis = {}, .y_axis = {}};
  const double explained = r(1, 2) * r(1, 2);
  const double residual = r(2, 2) * r(2, 2);
  return {.n = rows.used,
          .dropped = rows.dropped,
          .x_axis = axes[1],
          .y_axis = axes[2],
          .x_mean = r(0, 1) / r(0, 0),
          .y_mean = r(0, 2) / r(0, 0),
          .sxx = r(1, 1) * r(1, 1),
          .sxy = r(1, 1) * r(1, 2),
          .syy = explained + residual,
          .residual = residual};
}

std::string variation_fault(const Moments& moments, const Design& design, Index fewest) {
  if (moments.n < fewest)
    return quoted(design.name(1)) + " and " + quoted(design.name(2)) + " have " + rows_text(moments.n) +
           " with both values" +
           (moments.dropped ? " (and " + std::to_string(moments.dropped) + " with a missing value)" : "") +
           ", but at least " + std::to_string(fewest) + " are needed.";
  if (moments.sxx > 0 && moments.syy > 0) return {};
  const Index column = moments.sxx > 0 ? 2 : 1;
  const double value = column == 1 ? moments.x_axis.value_of(moments.x_mean) : moments.y_axis.value_of(moments.y_mean);
  return quoted(design.name(column)) + " is constant: it is " + number_text(value) + " in all " + rows_text(moments.n) +
         " in use, so it cannot vary with " + quoted(design.name(3 - column)) + ".";
}

void require_variation(const Moments& moments, const Design& design, Index fewest) {
  const std::string fault = variation_fault(moments, design, fewest);
  if (fault.empty()) return;
  if (moments.n == 0) throw NoRowsError(fault);
  if (moments.n < fewest) throw DataError(fault);
  throw DataError(fault, {.column = design.name(moments.sxx > 0 ? 2 : 1)});
}

}  // namespace covary
