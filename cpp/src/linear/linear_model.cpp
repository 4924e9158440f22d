#include "covary/linear_model.hpp"

#include <cmath>
#include <utility>

#include "absorb/levels.hpp"
#include "linalg/dense.hpp"
#include "linalg/tolerances.hpp"
#include "postfit/fitted_rows.hpp"

namespace covary {
namespace {

/// Calls `visit(term, column, unit)`: the term's place in the output, its model column, and the power of two
/// that takes its coefficient to the data's units.
template <class Visit>
void for_each_kept(const LinearModel& model, Visit visit) {
  const int response = std::ilogb(model.response_axis().scale);
  for (const Index j : model.kept) visit(model.term_of(j), j, (j ? std::ilogb(model.axes[j].scale) : 0) - response);
}

Index term_count(const LinearModel& model) { return model.term_of(std::ssize(model.coefficients)); }

/// Puts `figure(level, row)` among the terms for each level that has a coefficient. The row is 1, then its means.
template <class Figure>
void insert_levels(const LinearModel& model, std::vector<double>& terms, Figure figure) {
  const LevelEffects& levels = model.levels;
  if (levels.count() == 0) return;
  const Index first_level = levels.has_baseline ? 1 : 0;
  auto to = terms.insert(terms.begin() + model.term_of(levels.place + 1), levels.count() - first_level, kNaN);
  std::vector<double> row(levels.means.rows, 1);
  for (Index level = first_level; level < levels.count(); ++level, ++to) {
    std::copy_n(levels.means.column(level) + 1, levels.means.rows - 1, row.begin() + 1);
    if (!levels.is_pinned(level)) *to = figure(level, row) / model.response_axis().scale;
  }
}

/// Of a row times a matrix.
double squared_length(const std::vector<double>& row, const Matrix& matrix) {
  double total = 0;
  for (Index k = 0; k < matrix.columns; ++k) total += std::pow(dot(row.data(), matrix.column(k), matrix.rows), 2);
  return total;
}

/// The root of the terms' covariance. A row is 0 where it is only rounding, and NaN where the clusters cannot give it.
Matrix term_root(const LinearModel& model, Matrix covariance_root) {
  Matrix spread = model.about_zero(std::move(covariance_root));
  if (model.sandwich.rows == 0) return spread;
  const std::vector<double> robust = squared_row_norms(spread);
  const std::vector<double> plain = squared_row_norms(model.about_zero(model.root));
  const auto fill_row = [&](Index j, double value) {
    for (Index k = 0; k < spread.columns; ++k) spread(j, k) = value;
  };
  const double least = model.least_robust_spread();
  for (const Index j : model.kept)
    if (robust[j] <= least * least * plain[j]) fill_row(j, 0);
  for (const Index j : model.nested) fill_row(j, kNaN);
  return spread;
}

void require_estimable(const Matrix& aliases, std::span<const Index> aliased, const Design& design,
                       const TileRows& rows, const Tile& tile) {
  double* gap = rows.reader.spare();
  for (Index k = 0; k < aliases.columns; ++k) {
    kernels().combine(tile, 0, aliases.column(k), 0, gap);
    for (Index i = 0; i < rows.count; ++i) {
      if (std::abs(gap[i]) <= 1) continue;
      constexpr double kAllowancePerUnit = 1e-3;  // rounding grows with the distance from the data
      double allowed = 1;
      for (Index j = 1; j < tile.columns; ++j)
        allowed = std::max(allowed, kAllowancePerUnit * std::abs(tile.column(j)[i]));
      if (std::abs(gap[i]) > allowed)
        throw DataError(
            "Row " + std::to_string(rows.first + i) + " (counting from 0) cannot be predicted. `" +
                design.name(aliased[k]) +
                "` is aliased: in the fitted data it followed from the other terms, and in this row it does "
                "not, so its effect is needed but unknown. Refit without that term, or leave the row out.",
            {.row = rows.first + i, .column = design.name(aliased[k])});
    }
  }
}

/// With levels, what matters is how a row differs from its level's means.
void require_estimable_within(const LevelEffects& levels, const Design& design, const TileRows& rows, Tile tile) {
  if (levels.aliased.empty()) return;
  const double* original = std::exchange(tile.data, rows.reader.spare(1));
  std::fill_n(tile.data, tile.stride, 0.0);
  std::copy_n(original + tile.stride, (tile.columns - 1) * tile.stride, tile.column(1));
  centre_within(tile, rows.reader.levels(), levels.means);
  require_estimable(levels.aliases, levels.aliased, design, rows, tile);
}

/// `free` is null, or as `partial_out` writes it.
void write_link_errors(const LinearModel& model, const Matrix& root, const TileRows& rows, const Tile& tile,
                       const std::int32_t* free, double* out) {
  double* squares = rows.reader.spare();
  squared_lengths(tile, root, rows.reader.spare(1), squares);
  for (Index i = 0; free && i < rows.count; ++i)
    if (free[i] >= 0)
      squares[i] = std::max(squares[i] + level_variance(model, free[i], tile.data + i, tile.stride, 1), 0.0);
  const double unit = 1 / model.response_axis().scale;
  for (Index i = 0; i < rows.count; ++i) out[i] = std::sqrt(squares[i]) * unit;
}

void write_values(const LinearModel& model, const TileRows& rows, const Tile& tile, const std::int32_t* free,
                  Output output, double* out) {
  double* values = rows.reader.spare();
  const double* response = rows.response();
  if (output == Output::response)
    std::copy_n(response, rows.count, values);
  else
    write_links(model, tile, free, values);
  if (output == Output::mean || output == Output::residual) model.family->kernels().inverse_link(values, tile.rows);
  const Axis axis = model.response_axis();
  const double unit = 1 / axis.scale;
  if (output == Output::residual)
    for (Index i = 0; i < rows.count; ++i) out[i] = (response[i] - values[i]) * unit;
  else
    for (Index i = 0; i < rows.count; ++i) out[i] = axis.origin + (axis.shift + values[i] * unit);
}

}  // namespace

std::vector<Index> LinearModel::aliased() const {
  std::vector<Index> columns;
  for (Index j = has_intercept ? 0 : 1; j < std::ssize(coefficients); ++j)
    if (!std::ranges::binary_search(kept, j)) columns.push_back(j);
  return columns;
}

Matrix LinearModel::covariance_root() const {
  if (sandwich.rows > 0) return product(root, sandwich);
  Matrix scaled = root;
  scale_by(scaled, dispersion_root);
  return scaled;
}

double LinearModel::gain_of(const Cofactor& cofactor) const {
  const Axis& axis = axes[cofactor.column];
  return -cofactor.sign * axis.inner_origin *
         (cofactor.partner ? axis.scale / axes[cofactor.partner].scale : axis.scale);
}

Matrix LinearModel::about_zero(Matrix combinations) const {
  for (Index k = 0; k < combinations.columns; ++k) {
    double* combination = combinations.column(k);
    for (Index j = 1; j < combinations.rows; ++j) combination[0] -= axes[j].offset() * combination[j];
    for (const Cofactor& cofactor : cofactors)
      combination[cofactor.partner] += gain_of(cofactor) * combination[cofactor.column];
  }
  return combinations;
}

std::vector<double> LinearModel::combination_of(Index j) const {
  std::vector<double> combination(root.rows);
  combination[j] = 1;
  for (Index other = 1; j == 0 && other < root.rows; ++other) combination[other] = -axes[other].offset();
  for (const Cofactor& cofactor : cofactors)
    if (cofactor.partner == j) combination[cofactor.column] += gain_of(cofactor);
  return combination;
}

double LinearModel::least_robust_spread() const {
  return std::max(tolerance::kLeastRobustShare * dispersion_root, rounding);
}

std::vector<double> LinearModel::estimates() const {
  std::vector<double> out(term_count(*this), kNaN);
  std::vector<double> at_zero = coefficients;
  at_zero[0] = intercept + response_axis().origin * response_axis().scale;
  for (Index j = 1; j < std::ssize(coefficients); ++j) at_zero[0] -= coefficients[j] * (axes[j].origin * axes[j].scale);
  for (const Cofactor& cofactor : cofactors)
    at_zero[cofactor.partner] += gain_of(cofactor) * coefficients[cofactor.column];
  for_each_kept(*this, [&](Index term, Index j, int unit) { out[term] = std::ldexp(at_zero[j], unit); });
  insert_levels(*this, out, [&](Index, const std::vector<double>& row) {
    return row.back() - dot(row.data(), coefficients.data(), root.rows);
  });
  return out;
}

std::vector<double> LinearModel::standard_errors() const {
  const Matrix spread = covariance_root();
  const std::vector<double> squares = squared_row_norms(term_root(*this, spread));
  std::vector<double> out(term_count(*this), kNaN);
  for_each_kept(*this, [&](Index term, Index j, int unit) { out[term] = std::ldexp(std::sqrt(squares[j]), unit); });
  const double least = sandwich.rows > 0 ? least_robust_spread() : 0;
  insert_levels(*this, out, [&](Index level, const std::vector<double>& row) {
    if (are_levels_nested) return kNaN;
    const double variance = level_variance(*this, level, row.data(), 1, -1) + squared_length(row, spread);
    const bool is_rounding =
        least > 0 && variance <= least * least * (1 / levels.means(0, level) + squared_length(row, root));
    return is_rounding ? 0 : std::sqrt(std::max(variance, 0.0));
  });
  return out;
}

Matrix LinearModel::covariance() const {
  const Matrix working = outer_square(term_root(*this, covariance_root()));
  Matrix out(term_count(*this), term_count(*this));
  std::ranges::fill(out.values, kNaN);
  for_each_kept(*this, [&](Index b, Index k, int b_unit) {
    for_each_kept(*this, [&](Index a, Index j, int a_unit) { out(a, b) = std::ldexp(working(j, k), a_unit + b_unit); });
  });
  return out;
}

void evaluate(const LinearModel& model, const Design& design, const Source& source, Output output,
              const std::optional<RowCount>& fitted, double* out) {
  const Index terms = design.coefficient_count();
  const bool needs_response = output == Output::residual || output == Output::response;
  if (terms != std::ssize(model.coefficients) || (needs_response && !design.has_response()) ||
      design.absorbed().level_count != model.levels.count())
    throw std::invalid_argument("The design does not match the model.");
  const bool has_levels = design.has_absorbed();
  const std::vector<Index> aliased = model.aliased();
  Axes axes = model.axes;
  if (!design.has_weights()) axes[0] = {};
  const Matrix root = output == Output::link_error ? model.covariance_root() : Matrix{};
  const auto write = [&](const TileRows& rows, NoSums&) {
    const Tile tile = rows.predictors();
    double* constant = tile.column(0);
    double* to = out + rows.first;
    if (output == Output::weight)
      for (Index i = 0; i < rows.count; ++i) to[i] = constant[i] / axes[0].scale;
    if (design.has_weights())
      for (Index i = 0; i < rows.count; ++i) constant[i] = constant[i] > 0 ? 1.0 : 0.0;
    std::int32_t free_levels[kMostTileRows];
    const std::int32_t* free = has_levels ? free_levels : nullptr;
    if (!fitted && has_levels) require_estimable_within(model.levels, design, rows, tile);
    if (!fitted && !has_levels) require_estimable(model.aliases, aliased, design, rows, tile);
    if (has_levels) partial_out(tile, rows.reader.levels(), model.levels, free_levels);
    if (output == Output::link_error)
      write_link_errors(model, root, rows, tile, free, to);
    else if (output != Output::weight)
      write_values(model, rows, tile, free, output, to);
    if (rows.reader.dropped() == 0) return;
    if (has_levels)
      for (Index i = 0; i < rows.count; ++i) constant[i] += free[i] >= 0;
    for (Index i = 0; i < rows.count; ++i) to[i] += constant[i] > 0 ? 0.0 : kNaN;
  };
  const Pass pass{.quadratic = root.rows > 0, .spare = 1 + std::max(root.columns, has_levels ? terms : 0)};
  const RowCount seen = reduce_source(design, source, axes, pass, [] { return NoSums{}; }, write).rows;
  if (fitted) require_same_rows(*fitted, seen);
}

void require_same_rows(const RowCount& fitted, const RowCount& seen) {
  if (!seen.same_rows(fitted)) throw ChangedDataError(kChangedRows);
}

}  // namespace covary
