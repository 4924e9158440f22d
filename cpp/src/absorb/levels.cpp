#include "absorb/levels.hpp"

#include <cmath>

#include "design/pass.hpp"
#include "design/terms.hpp"
#include "linalg/dense.hpp"
#include "linalg/qr_reduction.hpp"
#include "linalg/tolerances.hpp"

namespace covary {
namespace {

/// Rows by which a prefetch leads, since the sums of many levels do not fit the cache.
constexpr Index kAhead = 16;

/// As in R, an earlier factor keeps its coefficients, and a level of this one is aliased instead. An earlier column
/// that is aliased only within the levels needs such a level: one whose means break the alias. Returns the last before
/// `end`, or -1. A column that this factor determines stays aliased.
Index level_to_pin(const LinearModel& model, const LeastSquares& state, const Design& design, Index end) {
  std::vector<const double*> gaps;
  for (Index k = 0; const Index j : model.aliased()) {
    const double* gap = model.aliases.column(k++);
    const bool is_earlier_factor =
        j <= design.absorbed().place && design.terms() && design.terms()->of(j).is_categorical;
    if (is_earlier_factor &&
        norm(state.within.column(j), j + 1) > tolerance::kNegligible * norm(state.r.column(j), j + 1))
      gaps.push_back(gap);
  }
  for (Index level = end - 1; !gaps.empty() && level >= 0; --level)
    for (const double* gap : gaps)
      if (std::abs(gap[0] + dot(gap + 1, state.level_means.column(level) + 1, design.predictors())) > 1) return level;
  return -1;
}

}  // namespace

void add_to_levels(const Tile& tile, const std::int32_t* levels, Matrix& sums) {
  const Index width = tile.columns;
  double* const first = sums.values.data();
  for (Index i = 0; i < tile.rows; ++i) {
    if (i + kAhead < tile.rows) __builtin_prefetch(first + std::max(levels[i + kAhead], 0) * width);
    if (levels[i] < 0) continue;
    double* level_sums = first + levels[i] * width;
    const double weight = tile.data[i];
    level_sums[0] += weight;
    for (Index j = 1; j < width; ++j) level_sums[j] += weight * tile.column(j)[i];
  }
}

Matrix means_from_sums(Matrix sums) {
  for (Index level = 0; level < sums.columns; ++level)
    for (Index j = 1; j < sums.rows && sums(0, level) > 0; ++j) sums(j, level) /= sums(0, level);
  return sums;
}

Matrix level_means_of(const Design& design, const Batch& batch, const Axes& axes) {
  const Index count = design.absorbed().level_count;
  const auto empty = [&] { return MatrixSums{Matrix(design.width(), count)}; };
  const auto add = [](const TileRows& rows, MatrixSums& totals) {
    add_to_levels(rows.tile, rows.reader.levels(), totals.sums);
  };
  return means_from_sums(reduce_tiles(design, batch, axes, {.fewest_rows = 2 * count}, empty, add).sums.sums);
}

void centre_within(const Tile& tile, const std::int32_t* levels, const Matrix& means) {
  for (Index i = 0; i < tile.rows; ++i) {
    if (i + kAhead < tile.rows) __builtin_prefetch(means.column(std::max(levels[i + kAhead], 0)));
    if (levels[i] < 0) continue;
    const double* level_means = means.column(levels[i]);
    for (Index j = 1; j < tile.columns; ++j) tile.column(j)[i] -= level_means[j];
  }
}

void partial_out(const Tile& tile, const std::int32_t* levels, const LevelEffects& effects, std::int32_t* free) {
  for (Index i = 0; i < tile.rows; ++i) {
    free[i] = effects.is_pinned(levels[i]) ? -1 : levels[i];
    tile.data[i] *= free[i] < 0 ? 1.0 : 0.0;
  }
  centre_within(tile, free, effects.means);
}

Solution solve_with_levels(const LeastSquares& state, const Design& design) {
  const AbsorbedFactor& factor = design.absorbed();
  const Index width = design.width();
  if (state.level_means.columns != factor.level_count) throw std::invalid_argument("The design has other levels.");
  LevelEffects effects{.means = state.level_means, .place = factor.place, .has_baseline = factor.has_baseline};
  Matrix r = state.within;
  const auto pin = [&](Index level) {
    RowFolder folder(std::move(r));
    folder.add_mean(effects.means.column(level));
    r = std::move(folder).finish();
    effects.pinned.insert(std::ranges::upper_bound(effects.pinned, level), level);
  };
  const auto solve = [&] { return solve_ranked(r, design, state.axes, state.precision, &state.r); };
  if (factor.has_baseline) pin(0);
  Solution solution = solve();
  effects.aliases = solution.model.aliases;
  effects.aliased = solution.model.aliased();
  for (Index level = factor.level_count; (level = level_to_pin(solution.model, state, design, level)) > 0;) {
    pin(level);
    solution = solve();
  }
  solution.model.levels = std::move(effects);

  const double* response = state.r.column(state.response_column());
  const double mean = design.has_intercept() ? 0 : response[0] + state.r(0, 0) * state.response_axis().offset();
  const double total = mean * mean + dot(response + 1, response + 1, width - 1);
  solution.explained = std::max(0.0, total - solution.residual);
  return solution;
}

double level_variance(const LinearModel& model, Index level, const double* combination, Index stride, double sign) {
  const LevelEffects& effects = model.levels;
  if (effects.covariances.rows == 0) return model.dispersion_root * model.dispersion_root / effects.means(0, level);
  const double* covariances = effects.covariances.column(level);
  double together = 0;
  for (Index j = 0; j < model.root.rows; ++j) together += covariances[j] * combination[j * stride];
  return covariances[model.root.rows] + 2 * sign * together;
}

}  // namespace covary
