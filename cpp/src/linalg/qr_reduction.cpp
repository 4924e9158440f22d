#include "linalg/qr_reduction.hpp"

#include <cmath>
#include <utility>

#include "covary/interrupt.hpp"
#include "linalg/dense.hpp"
#include "runtime/parallel.hpp"

namespace covary {
namespace {

/// Cholesky's relative error is about epsilon times the largest variance inflation factor.
constexpr double kMostInflation = 128;
/// A column is reduced when earlier ones leave less than this share of its sum of squares.
constexpr double kReduceBelow = 1.0 / 32;
/// Keeps a pilot's Cholesky going. A share within a hundred times this is too small to plan from.
constexpr double kRidge = 1e-14;

/// Cholesky, in which a column of zeros gets a diagonal of 1.
bool factorise(Matrix& gram, double ridge, std::vector<double>& squares) {
  squares.resize(gram.rows);
  for (Index j = 0; j < gram.rows; ++j) {
    squares[j] = gram(j, j);
    gram(j, j) = squares[j] == 0 ? 1 : squares[j] * (1 + ridge);
  }
  return std::ranges::all_of(squares, [](double sum) { return std::isfinite(sum); }) && cholesky(gram);
}

bool is_well_conditioned(const Matrix& r, const std::vector<double>& squares) {
  const std::vector<double> variances = squared_row_norms(invert_upper(r, r.rows));
  for (Index j = 0; j < r.rows; ++j)
    if (!(variances[j] * squares[j] <= kMostInflation)) return false;
  return true;
}

void clear_zero_columns(Matrix& r, const std::vector<double>& squares) {
  for (Index j = 0; j < r.rows; ++j)
    if (squares[j] == 0) std::fill_n(r.column(j), j + 1, 0.0);
}

}  // namespace

void add_gram(const Tile& tile, Matrix& sums) {
  const double cost = 0.025 * double(tile.rows * tile.columns * tile.columns);
  const Index parts = workers_for(tile.columns, cost);
  if (parts == 1) return kernels().gram(tile, 0, 1, sums.values.data());
  parallel_for(parts, cost, [&](Index part) {
    Lookahead nothing;
    kernels().gram({tile.data, tile.stride, tile.rows, tile.columns, &nothing}, part, parts, sums.values.data());
  });
}

void Products::merge(const Products& other) {
  if (is_triangle) return merge_triangles(matrix, other.matrix);
  for (Index j = 0; j < matrix.rows; ++j)
    for (Index i = j; i < matrix.rows; ++i) matrix(i, j) += other.matrix(i, j);
}

void QrReduction::add_tile(Tile tile, bool weighted, Products& products) const {
  const Kernels& kernel = kernels();
  tile.columns = width_;
  if (weighted) kernel.weigh(tile);
  if (reflect_) return kernel.householder(tile, products.matrix.values.data());
  for (const auto& [column, multipliers] : combinations_) {
    Tile earlier = tile;
    earlier.columns = column + 1;
    kernel.combine(earlier, 0, multipliers.data(), 0, tile.column(column));
  }
  add_gram(tile, products.matrix);
}

// Undoes the pilot combinations on R. Each was made from columns that had already had theirs, so it goes backwards.
void QrReduction::restore(Matrix& r) const {
  for (auto combination = combinations_.rbegin(); combination != combinations_.rend(); ++combination)
    for (Index k = 0; k < combination->column; ++k)
      for (Index i = 0; i <= k; ++i) r(i, combination->column) -= combination->multipliers[k] * r(i, k);
}

void QrReduction::plan(Products sample) {
  Matrix& r = sample.matrix;
  std::vector<double> squares;
  reflect_ = reflect_ || !factorise(r, kRidge, squares);
  if (reflect_) return;
  clear_zero_columns(r, squares);
  restore(r);
  combinations_.clear();
  const auto share_left = [&](Index j) { return r(j, j) * r(j, j) / dot(r.column(j), r.column(j), j + 1); };
  double inflation = 0;  // a lower bound, which leaves out the effect of later columns
  for (Index j = 0; j < width_; ++j) inflation = std::fmax(inflation, 1 / share_left(j));
  if (!replanned_ && inflation < 0.75 * kMostInflation) return;
  for (Index j = 0; j < width_ && !reflect_; ++j) {
    const double left = share_left(j);
    if (std::isnan(left)) r(j, j) = 1;  // a column of zeros
    if (!(left < kReduceBelow)) continue;
    reflect_ = left < 100 * kRidge;
    std::vector<double> multipliers(r.column(j), r.column(j) + j + 1);
    solve_upper(r, j, multipliers.data());
    for (double& multiplier : multipliers) multiplier = -multiplier;
    multipliers[j] = 1;
    combinations_.push_back({j, std::move(multipliers)});
    std::fill_n(r.column(j), j, 0.0);
  }
}

std::optional<Matrix> QrReduction::finish(Products products) {
  if (products.is_triangle) return std::move(products.matrix);
  Matrix r = products.matrix;
  std::vector<double> squares;
  if (factorise(r, 0, squares) && is_well_conditioned(r, squares)) {
    clear_zero_columns(r, squares);
    restore(r);
    replanned_ = false;
    return r;
  }
  reflect_ = std::exchange(replanned_, true);
  plan(std::move(products));
  return std::nullopt;
}

void RowFolder::flush() {
  if (r_.rows > 100) Interruptible::poll();
  for (Index j = 0; j < r_.rows; ++j) std::fill(rows_.column(j) + count_, rows_.column(j) + padded(count_), 0.0);
  Lookahead nothing;
  if (count_ > 0)
    kernels().householder({rows_.values.data(), rows_.rows, padded(count_), r_.rows, &nothing}, r_.values.data());
  count_ = 0;
}

Matrix RowFolder::finish() && {
  flush();
  return std::move(r_);
}

void merge_triangles(Matrix& r, const Matrix& other) {
  RowFolder folder(std::move(r));
  for (Index i = 0; i < other.rows; ++i) folder.add(&other.values[i], other.rows);
  r = std::move(folder).finish();
}

Matrix triangle_of(const Matrix& r, std::span<const Index> columns) {
  const Index width = std::ssize(columns);
  RowFolder folder(Matrix(width, width));
  std::vector<double> row(width);
  for (Index i = 0; i < r.rows; ++i) {
    std::ranges::transform(columns, row.begin(), [&](Index j) { return j < 0 ? 0 : r(i, j); });
    folder.add(row.data());
  }
  return std::move(folder).finish();
}

std::vector<Extent> extents_of(const Matrix& r, std::int64_t rows) {
  std::vector<Extent> extents(r.columns);
  const double root_weight = std::abs(r(0, 0));
  extents[0] = {0, root_weight / std::sqrt(double(rows))};
  for (Index j = 1; j < r.columns; ++j) extents[j] = {r(0, j) / r(0, 0), norm(r.column(j) + 1, j) / root_weight};
  return extents;
}

}  // namespace covary
