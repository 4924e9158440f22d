#include "covary/least_squares.hpp"

#include <cmath>

#include "precision.hpp"
#include "refinement.hpp"
#include "solver.hpp"
#include "sweep.hpp"
#include "triangulation.hpp"

namespace covary {
namespace {

struct Sums {
  Products products;
  double log_weights = 0;

  void merge(const Sums& other) {
    products.merge(other.products);
    log_weights += other.log_weights;
  }
};

/// The batch's R, in `sums.products`.
Swept<Sums> reduce(const Design& design, const Batch& batch, const Axes& axes) {
  const Index width = design.width();
  Triangulation method(width, batch.rows() <= std::max<Index>(256, 2 * width));
  const auto pass = [&](Index every) {
    return reduce_tiles(
        design, batch, axes, {every, true}, [&] { return Sums{method.empty()}; },
        [&](const TileRows& rows, Sums& sums) {
          if (design.has_weights()) sums.log_weights += kernels().sum_logs(rows.tile.column(0), rows.tile.rows);
          method.absorb(rows.tile, design.has_weights(), sums.products);
        });
  };
  const Index every = batch.rows() / std::max(16 * tile_rows(design), 4 * width);
  if (every >= 16) on_sample([&] { method.plan(pass(every).sums.products); });
  Swept<Sums> swept;
  Matrix r = triangulate(method, [&] { return std::move((swept = pass(1)).sums.products); });
  swept.sums.products = {std::move(r), true};
  return swept;
}

}  // namespace

void LeastSquares::update(const Design& design, const Batch& batch) {
  if (design.width() != design.predictors() + 2) throw std::invalid_argument("Least squares needs a response.");
  LeastSquares part;
  part.axes_ = survey(design, batch);
  for (int round = 0;; ++round) {
    auto [sums, rows] = reduce(design, batch, part.axes_);
    part.r_ = std::move(sums.products.matrix);
    part.rows_ = rows;
    part.log_weights_ = sums.log_weights - double(rows.used) * std::log(part.axes_[0].scale);
    if (rows.used == 0 || round == kMostCorrections ||
        !correct_axes(design, source_of({&batch, 1}), extents_of(part.r_, rows.used), kFarCentre, part.axes_))
      break;
  }
  part.precision_ = storage_precision(design, batch);
  merge(std::move(part));
}

void LeastSquares::move_to(const Axes& axes) {
  const int root_weight_exponent = AxisChange(axes_[0], axes[0]).exponent / 2;
  r_(0, 0) = std::ldexp(r_(0, 0), root_weight_exponent);
  for (Index j = 1; j < r_.columns; ++j) {
    const AxisChange change(axes_[j], axes[j]);
    for (Index i = 0; i <= j; ++i) r_(i, j) = std::ldexp(r_(i, j), change.exponent + root_weight_exponent);
    r_(0, j) += r_(0, 0) * change.offset;
  }
  axes_ = axes;
}

void LeastSquares::merge(LeastSquares other) {
  const auto root_weight = [](const LeastSquares& state) {
    return state.rows_.used ? std::abs(state.r_(0, 0)) / std::sqrt(state.axes_[0].scale) : 0;
  };
  if (rows_.used && other.rows_.used && r_.columns != other.r_.columns)
    throw DataError("Cannot merge fits with different numbers of predictors.");
  if (root_weight(other) > root_weight(*this)) std::swap(*this, other);
  if (other.rows_.used) {
    const std::vector<Extent> mine = extents_of(r_, rows_.used), theirs = extents_of(other.r_, other.rows_.used);
    Axes axes = axes_;
    for (Index j = 1; j < r_.columns; ++j) {
      axes[j] = shared_axis(axes_[j], mine[j], other.axes_[j], theirs[j]);
      precision_[j].stored = std::max(precision_[j].stored, other.precision_[j].stored);
    }
    move_to(axes);
    other.move_to(axes);
    merge_triangles(r_, other.r_);
    log_weights_ += other.log_weights_;
  }
  rows_.merge(other.rows_);
}

LeastSquaresFit LeastSquares::solve(const Design& design) const {
  require_rows(rows_);
  auto [model, explained, residual] = solve_ranked(r_, design, axes_, precision_);
  LeastSquaresFit fit{std::move(model), rows_, explained, residual, log_weights_};
  fit.set_residual(residual);
  return fit;
}

void LeastSquaresFit::set_residual(double sum_of_squares) {
  residual = df_residual() > 0 ? sum_of_squares : 0;
  model.dispersion_root = df_residual() > 0 ? std::sqrt(residual / df_residual()) : kNaN;
}

double LeastSquaresFit::residual_norm() const {
  return std::sqrt(residual) / model.axes.back().scale / std::sqrt(model.axes[0].scale);
}

double LeastSquaresFit::partial_correlation() const {
  if (model.kept.empty() || model.kept.back() + 1 != model.root.rows) return kNaN;
  const double effect = model.coefficients.back() / std::abs(model.root.values.back()),
               left = std::sqrt(effect * effect + residual);
  return left > 1e-13 * std::sqrt(explained) ? effect / left : kNaN;
}

LeastSquaresFit fit_least_squares(const Design& design, const Source& source) {
  LeastSquares state;
  source([&](const Batch& batch) { state.update(design, batch); });
  LeastSquaresFit fit = state.solve(design);
  if (needs_refinement(fit, state.triangle())) refine(design, source, fit);
  return fit;
}

}  // namespace covary
