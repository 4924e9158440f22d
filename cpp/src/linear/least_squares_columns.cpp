#include "linear/least_squares_columns.hpp"

#include <cmath>

#include "covary/least_squares.hpp"
#include "design/origins.hpp"
#include "linalg/qr_reduction.hpp"

namespace covary {
namespace {

std::vector<Index> run_of(Index first, Index end) {
  std::vector<Index> run;
  while (first < end) run.push_back(first++);
  return run;
}

LeastSquares without_levels(const LeastSquares& state) {
  return {.axes = state.axes,
          .r = state.r,
          .precision = state.precision,
          .rows = state.rows,
          .log_weights = state.log_weights,
          .level_means = {},
          .within = {},
          .cofactors = state.cofactors};
}

}  // namespace

std::vector<Index> columns_with(std::span<const Index> predictors, Index width) {
  std::vector<Index> columns{0};
  for (const Index k : predictors) {
    if (k < -1 || k >= width - 2) throw std::invalid_argument("The state has no such predictor.");
    columns.push_back(k < 0 ? -1 : k + 1);
  }
  columns.push_back(width - 1);
  return columns;
}

LeastSquares LeastSquares::with_predictors(std::span<const Index> predictors) const {
  if (rows.used == 0 || std::ranges::equal(predictors, run_of(0, this->predictors()))) return *this;
  const std::vector<Index> columns = columns_with(predictors, r.columns);
  LeastSquares state;
  state.r = triangle_of(r, columns);
  state.rows = rows;
  state.log_weights = log_weights;
  state.cofactors = renumbered(cofactors, columns, r.columns);
  for (const Index j : columns) {
    state.axes.push_back(j < 0 ? Axis{} : axes[j]);
    state.precision.push_back(j < 0 ? Precision{.stored = 0} : precision[j]);
  }
  if (within.columns == 0) return state;
  state.within = triangle_of(within, columns);
  state.level_means = Matrix(state.r.columns, level_means.columns);
  for (Index level = 0; level < level_means.columns; ++level)
    std::ranges::transform(columns, state.level_means.column(level),
                           [&](Index j) { return j < 0 ? 0 : level_means(j, level); });
  return state;
}

LeastSquares LeastSquares::with_levels(std::span<const Index> levels) const {
  LeastSquares state = without_levels(*this);
  state.within = within;
  state.level_means = Matrix(r.columns, std::ssize(levels));
  for (Index k = 0; const Index level : levels) {
    if (level < 0 || level >= level_means.columns) throw std::invalid_argument("The state has no such level.");
    std::copy_n(level_means.column(level), r.columns, state.level_means.column(k++));
  }
  return state;
}

LeastSquares LeastSquares::with_indicators() const {
  const Index count = level_means.columns;
  const Index last = response_column();
  const Index width = r.columns + count;
  if (count == 0) return *this;
  LeastSquares state = without_levels(*this);
  state.axes.insert(state.axes.end() - 1, count, Axis{});
  state.precision.insert(state.precision.end() - 1, count, Precision{});
  RowFolder folder(Matrix(width, width));
  std::vector<double> row(width);
  for (Index level = 0; level < count; ++level) {
    std::copy_n(level_means.column(level), last, row.begin());
    row.back() = level_means(last, level);
    row[last + level] = 1;
    folder.add_mean(row.data());
    row[last + level] = 0;
  }
  for (Index i = 0; i <= last; ++i) {
    for (Index j = 0; j <= last; ++j) row[j < last ? j : width - 1] = within(i, j);
    folder.add(row.data());
  }
  state.r = std::move(folder).finish();
  return state;
}

LeastSquares LeastSquares::with_absorbed(Index count) const {
  if (rows.used == 0) return *this;
  if (within.columns > 0 || count < 1 || count > predictors())
    throw std::invalid_argument("The state has no such indicators.");
  LeastSquares state = with_predictors(run_of(count, predictors()));
  // With the indicators about zero and in front, their rows of R are the levels' means, and the rest is within them.
  Matrix plain = r;
  for (Index j = 1; j <= count; ++j) {
    plain(0, j) += plain(0, 0) * axes[j].offset();
    for (Index i = 0; i <= j; ++i) plain(i, j) /= axes[j].scale;
  }
  const Matrix split = triangle_of(plain, run_of(1, r.columns));
  const Index width = state.r.columns;
  state.level_means = Matrix(width, count);
  state.within = Matrix(width, width);
  for (Index level = 0; level < count; ++level) {
    state.level_means(0, level) = split(level, level) * split(level, level);
    for (Index j = 1; j < width; ++j) state.level_means(j, level) = split(level, count + j - 1) / split(level, level);
  }
  for (Index j = 1; j < width; ++j) std::copy_n(split.column(count + j - 1) + count, j, state.within.column(j) + 1);
  return state;
}

}  // namespace covary
