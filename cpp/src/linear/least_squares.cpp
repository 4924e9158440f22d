#include "covary/least_squares.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "absorb/levels.hpp"
#include "design/origins.hpp"
#include "design/pass.hpp"
#include "design/precision.hpp"
#include "linalg/dense.hpp"
#include "linalg/qr_reduction.hpp"
#include "linalg/solver.hpp"
#include "linalg/tolerances.hpp"
#include "linear/refinement.hpp"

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

/// The batch's R, in `sums.products`; about the level means, if there are any.
PassTotal<Sums> reduce(const Design& design, const Batch& batch, const Axes& axes, const Matrix& level_means) {
  const Index width = design.width();
  QrReduction method = QrReduction::for_rows(width, batch.rows());
  const auto pass = [&](Index every) {
    return reduce_tiles(
        design, batch, axes, {every, true}, [&] { return Sums{method.empty()}; },
        [&](const TileRows& rows, Sums& sums) {
          if (design.has_weights()) sums.log_weights += kernels().sum_logs(rows.weights(), rows.tile.rows);
          if (!design.has_absorbed()) return method.add_tile(rows.tile, design.has_weights(), sums.products);
          centre_within(rows.tile, rows.reader.levels(), level_means);
          if (design.has_weights()) kernels().weigh(rows.tile);
          std::fill_n(rows.weights(), rows.tile.rows, 0.0);
          method.add_tile(rows.tile, false, sums.products);
        });
  };
  // A pilot on a sample chooses the method, if it costs little beside the full pass.
  constexpr Index kLeastSaving = 16;
  const Index pilot_rows = std::max({16 * tile_rows(design), Index{3072}, 4 * width});
  const Index every = batch.rows() / pilot_rows;
  if (every >= kLeastSaving) on_sample([&] { method.plan(pass(every).sums.products); });
  PassTotal<Sums> total;
  Matrix r = reduce_to_r(method, [&] {
    total = pass(1);
    return std::move(total.sums.products);
  });
  total.sums.products = {std::move(r), true};
  return total;
}

LeastSquares state_of(const Design& design, const Batch& batch) {
  LeastSquares state;
  state.axes = choose_axes(design, batch);
  for (int round = 0;; ++round) {
    if (design.has_absorbed()) state.level_means = level_means_of(design, batch, state.axes);
    auto [sums, rows] = reduce(design, batch, state.axes, state.level_means);
    state.r = std::move(sums.products.matrix);
    if (design.has_absorbed()) {
      state.within = state.r;
      RowFolder whole(state.within);
      for (Index level = 0; level < state.level_means.columns; ++level) whole.add_mean(state.level_means.column(level));
      state.r = std::move(whole).finish();
    }
    state.rows = rows;
    state.log_weights = design.has_weights() ? sums.log_weights - double(rows.used) * std::log(state.axes[0].scale) : 0;
    if (rows.used == 0 || round == kMostCorrections ||
        !correct_axes(design, source_of({&batch, 1}), extents_of(state.r, rows.used), kFarCentre, state.axes))
      break;
  }
  state.precision = storage_precision(design, batch);
  state.cofactors = cofactors_of(design, state.axes);
  return state;
}

/// Reflects a few rows straight into the triangle, in the state's units. Returns false if those turn out not to suit
/// them.
bool fold_in(LeastSquares& state, const Design& design, const Batch& batch) {
  const Index width = design.width();
  if (state.rows.used == 0 || state.r.columns != width || design.has_absorbed() ||
      batch.rows() > long_tile_rows(design) || batch.rows() == 0)
    return false;
  const Axes batch_origins = origins(design, batch);
  if (!state.cofactors.empty() || !cofactors_of(design, batch_origins).empty()) return false;
  TileReader reader(design, batch, state.axes, batch.rows(), 0);
  for (Index j = 1; j < width; ++j)
    if (batch_origins[j].origin != 0 && state.axes[j].origin == 0) return false;
  const Tile& tile = reader.read(0, batch.rows());
  RowCount rows = state.rows;
  rows.merge(reader.seen());
  double log_weights = 0;
  if (design.has_weights()) {
    log_weights =
        kernels().sum_logs(tile.column(0), tile.rows) - double(reader.seen().used) * std::log(state.axes[0].scale);
    kernels().weigh(tile);
  }
  Matrix r = state.r;
  kernels().householder(tile, r.values.data());
  if (!are_sound(extents_of(r, rows.used), kFarCentre, state.axes)) return false;
  keep_coarser(state.precision, storage_precision(design, batch));
  state.r = std::move(r);
  state.rows = rows;
  state.log_weights += log_weights;
  return true;
}

void move_to(LeastSquares& state, const Axes& axes) {
  const int weight_exponent = AxisChange(state.axes[0], axes[0]).exponent;
  for (Index j = 0; j < state.r.columns; ++j) {
    if (weight_exponent == 0 && state.axes[j] == axes[j]) continue;
    const AxisChange change(state.axes[j], axes[j]);
    for (Matrix* r : {&state.r, &state.within}) {
      if (r->columns == 0) continue;
      for (Index i = 0; i <= j; ++i)
        (*r)(i, j) = std::ldexp((*r)(i, j), (j == kWeightColumn ? 0 : change.exponent) + weight_exponent / 2);
      (*r)(0, j) += (*r)(0, 0) * change.offset;
    }
    for (Index level = 0; level < state.level_means.columns; ++level)
      state.level_means(j, level) = std::ldexp(state.level_means(j, level), change.exponent) + change.offset;
  }
  state.axes = axes;
}

/// Gives the interactions the origins of these axes. Each gains a multiple of its cofactor.
void move_interactions(LeastSquares& state, std::span<const Cofactor> cofactors, const Axes& axes) {
  for (const auto& [j, partner, sign] : cofactors) {
    Axis& axis = state.axes[j];
    const double gain = sign * (axis.inner_origin - axes[j].inner_origin);
    axis.shift += partner ? gain * state.axes[partner].shift : gain;
    if (partner == 0 || gain == 0) continue;
    const double factor = gain * (axis.scale / state.axes[partner].scale);
    for (Matrix* r : {&state.r, &state.within})
      for (Index i = 0; i <= partner && r->columns > 0; ++i) (*r)(i, j) += factor * (*r)(i, partner);
    Matrix& means = state.level_means;
    for (Index level = 0; level < means.columns; ++level) means(j, level) += factor * means(partner, level);
  }
  for (const Cofactor& cofactor : cofactors)
    state.axes[cofactor.column].inner_origin = axes[cofactor.column].inner_origin;
}

/// The state with one origin for each number in interactions; or with none.
LeastSquares with_origins(LeastSquares state, const Design& design, std::span<const Cofactor> cofactors, bool keep) {
  const Axes axes = with_shared_origins(design, state.axes, keep);
  move_interactions(state, cofactors, axes);
  for (Index j = 1; j < state.r.columns; ++j) {
    Axis& axis = state.axes[j];
    if (axis.inner_origin != axes[j].inner_origin) throw std::invalid_argument("The design lacks a cofactor.");
    if (axis.origin == axes[j].origin) continue;
    Axes moved = state.axes;
    moved[j].shift += axis.origin - axes[j].origin;
    moved[j].origin = axes[j].origin;
    move_to(state, moved);
  }
  return state;
}

/// Sets what tells rounding from scatter. See tolerances.hpp.
void measure_rounding(const LeastSquares& state, LeastSquaresFit& fit) {
  const Matrix& r = state.r;
  const Index response = state.response_column();
  const auto squares = [&](Index j, bool about_zero) {
    const double mean = about_zero ? r(0, j) + r(0, 0) * state.axes[j].offset() : 0;
    return mean * mean + dot(r.column(j) + 1, r.column(j) + 1, j);
  };
  double terms = 0;
  for (Index j = 1; j < response; ++j)
    terms += std::pow(fit.model.coefficients[j], 2) * squares(j, !fit.model.has_intercept);
  const double stored = state.precision[response].stored > 0 ? squares(response, true) : 0;
  fit.least_residual = std::pow(tolerance::kExactOfFit, 2) * fit.explained +
                       std::pow(tolerance::kExactOfTerms, 2) * terms +
                       std::pow(tolerance::kExactOfResponse, 2) * stored;
  fit.model.rounding = tolerance::kRoundingMargin * kEpsilon * std::sqrt((fit.explained + terms) / fit.model.cases);
}

LeastSquaresFit solve_as_it_is(const LeastSquares& state, const Design& design) {
  auto [model, explained, residual] = design.has_absorbed()
                                          ? solve_with_levels(state, design)
                                          : solve_ranked(state.r, design, state.axes, state.precision);
  count_cases(model, design, state.rows, state.r(0, 0) * state.r(0, 0));
  LeastSquaresFit fit{std::move(model), state.rows, explained};
  if (!design.has_frequencies())
    fit.log_weights = state.log_weights - fit.model.cases * std::log(fit.model.unit_weight / state.axes[0].scale);
  measure_rounding(state, fit);
  fit.set_residual(residual);
  return fit;
}

/// The gap between the two means of a level is a new row within it (Chan, Golub and LeVeque).
Matrix merged_within(const LeastSquares& state, const LeastSquares& other, std::span<const Index> places) {
  RowFolder within(state.within);
  for (Index i = 0; i < other.within.rows; ++i) within.add(&other.within.values[i], other.within.rows);
  std::vector<double> row(state.r.columns);
  for (Index level = 0; level < other.level_means.columns; ++level) {
    if (places[level] >= state.level_means.columns) continue;
    const double* mine = state.level_means.column(places[level]);
    const double* theirs = other.level_means.column(level);
    if (mine[0] == 0 || theirs[0] == 0) continue;
    const double root = std::sqrt(mine[0] * (theirs[0] / (mine[0] + theirs[0])));
    for (Index j = 1; j < state.r.columns; ++j) row[j] = root * (theirs[j] - mine[j]);
    within.add(row.data());
  }
  return std::move(within).finish();
}

void merge_means(Matrix& means, const Matrix& other, std::span<const Index> places) {
  const Index count = std::max(means.columns, std::ranges::max(places) + 1);
  means.values.resize(other.rows * count);
  means.rows = other.rows;
  means.columns = count;
  for (Index level = 0; level < other.columns; ++level) {
    double* mine = means.column(places[level]);
    const double* theirs = other.column(level);
    if (theirs[0] == 0) continue;
    const double total = mine[0] + theirs[0];
    const double share = std::min(mine[0], theirs[0]) / total;
    const double* heavier = mine[0] > theirs[0] ? mine : theirs;
    const double* lighter = heavier == mine ? theirs : mine;
    for (Index j = 1; j < means.rows; ++j) mine[j] = heavier[j] + share * (lighter[j] - heavier[j]);
    mine[0] = total;
  }
}

}  // namespace

void LeastSquares::update(const Design& design, const Batch& batch) {
  if (!design.has_response()) throw std::invalid_argument("Least squares needs a response.");
  if (!fold_in(*this, design, batch)) merge(state_of(design, batch));
}

void LeastSquares::merge(LeastSquares other, std::span<const Index> places) {
  if (other.rows.used == 0) return rows.merge(other.rows);
  const bool has_levels = other.level_means.columns > 0;
  if (rows.used && (r.columns != other.r.columns || within.columns != other.within.columns))
    throw DataError("Cannot merge fits with different numbers of predictors.");
  std::vector<Index> alike(places.empty() ? other.level_means.columns : 0);
  std::iota(alike.begin(), alike.end(), 0);
  if (places.empty()) places = alike;
  if (std::ssize(places) != other.level_means.columns || std::ranges::any_of(places, [](Index at) { return at < 0; }))
    throw std::invalid_argument("Each level needs a place.");
  if (rows.used == 0) {
    other.rows.merge(rows);
    if (alike.empty() && has_levels) {
      const Matrix means = std::exchange(other.level_means, {});
      merge_means(other.level_means, means, places);
    }
    *this = std::move(other);
    return;
  }
  const auto root_weight = [](const LeastSquares& state) {
    return std::abs(state.r(0, 0)) / std::sqrt(state.axes[0].scale);
  };
  // The heavier state keeps its centre, so that the rounding of a move falls on the lighter.
  const bool is_other_heavier = root_weight(other) > root_weight(*this);
  const LeastSquares& heavier = is_other_heavier ? other : *this;
  const LeastSquares& lighter = is_other_heavier ? *this : other;
  Axes shared = heavier.axes;
  std::vector<Cofactor> all_cofactors = heavier.cofactors;
  adopt_origins(shared, all_cofactors, lighter.axes, lighter.cofactors);
  move_interactions(*this, all_cofactors, shared);
  move_interactions(other, all_cofactors, shared);
  cofactors = std::move(all_cofactors);
  const std::vector<Extent> most = extents_of(heavier.r, heavier.rows.used);
  const std::vector<Extent> least = extents_of(lighter.r, lighter.rows.used);
  for (Index j = 1; j < r.columns; ++j) shared[j] = shared_axis(heavier.axes[j], most[j], lighter.axes[j], least[j]);
  move_to(*this, shared);
  move_to(other, shared);
  // All that can throw or be interrupted comes before any row is counted.
  Matrix merged = heavier.r;
  merge_triangles(merged, lighter.r);
  if (has_levels) {
    Matrix both = merged_within(*this, other, places);
    merge_means(level_means, other.level_means, places);
    within = std::move(both);
  }
  r = std::move(merged);
  keep_coarser(precision, other.precision);
  log_weights += other.log_weights;
  rows.merge(other.rows);
}

LeastSquaresFit LeastSquares::solve(const Design& design) const {
  require_rows(rows);
  if (r.columns != design.width() || design.has_absorbed() != (within.columns > 0))
    throw std::invalid_argument("The design does not match the state.");
  if (std::ranges::none_of(axes, &Axis::inner_origin) && cofactors_of(design, axes).empty())
    return solve_as_it_is(*this, design);
  const std::vector<Cofactor> needed = cofactors_of(design, axes);
  LeastSquaresFit fit = solve_as_it_is(with_origins(*this, design, needed, true), design);
  if (!needs_aliased_cofactor(fit.model)) return fit;
  fit = solve_as_it_is(with_origins(*this, design, needed, false), design);
  fit.rows.checksum = 0;  // it is of the values less their origins
  return fit;
}

void LeastSquaresFit::set_residual(double sum_of_squares) {
  residual = df_residual() > 0 && !(sum_of_squares <= least_residual) ? sum_of_squares : 0;
  model.dispersion_root = df_residual() > 0 ? std::sqrt(residual / df_residual()) : kNaN;
}

double LeastSquaresFit::residual_norm() const {
  return std::sqrt(residual) / model.response_axis().scale / std::sqrt(model.unit_weight);
}

double LeastSquaresFit::partial_correlation() const {
  if (model.kept.empty() || model.kept.back() + 1 != model.root.rows) return kNaN;
  const double effect = model.coefficients.back() / std::abs(model.root.values.back());
  return effect * effect + residual > least_residual ? partial_correlation_of(effect, residual, explained) : kNaN;
}

double partial_correlation_of(double effect, double residual, double explained) {
  const double left = std::sqrt(effect * effect + residual);
  return left > tolerance::kClearResidual * std::sqrt(explained) ? effect / left : kNaN;
}

LeastSquaresFit solve_and_refine(const LeastSquares& state, const Design& design, const Source& source) {
  LeastSquaresFit fit = state.solve(design);
  if (fit.rows.checksum != state.rows.checksum) fit.rows = count_rows(design, source, fit.model.axes);
  if (!design.has_absorbed() && needs_refinement(fit, state.r)) refine(design, source, fit);
  return fit;
}

LeastSquares reduce_least_squares(const Design& design, const Source& source) {
  LeastSquares state;
  source([&](const Batch& batch) { state.update(design, batch); });
  if (source.is_streamed) state.rows.checksum = 0;
  return state;
}

LeastSquaresFit fit_least_squares(const Design& design, const Source& source) {
  return solve_and_refine(reduce_least_squares(design, source), design, source);
}

}  // namespace covary
