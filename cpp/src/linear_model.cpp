#include "covary/linear_model.hpp"

#include <cmath>

#include "dense.hpp"
#include "fitted_rows.hpp"

namespace covary {
namespace {

/// Calls `visit(term, column, unit)`: the term's place in the output, its model column, and the power of two
/// that takes its coefficient to the data's units.
template <class Visit>
void for_each_kept(const LinearModel& model, Visit visit) {
  const int response = std::ilogb(model.axes.back().scale);
  for (const Index j : model.kept)
    visit(j - !model.has_intercept, j, (j ? std::ilogb(model.axes[j].scale) : 0) - response);
}

Index term_count(const LinearModel& model) { return std::ssize(model.coefficients) - !model.has_intercept; }

void require_estimable(const LinearModel& model, const Design& design, const TileRows& rows, const Tile& tile) {
  double* gap = rows.reader.spare();
  for (Index k = 0, column = !model.has_intercept; k < model.aliases.columns; ++k, ++column) {
    while (std::ranges::binary_search(model.kept, column)) ++column;
    kernels().combine(tile, 0, model.aliases.column(k), 0, gap);
    for (Index i = 0; i < rows.count; ++i) {
      if (std::abs(gap[i]) <= 1) continue;
      double reach = 1;  // rounding grows with the distance from the data
      for (Index j = 1; j < tile.columns; ++j) reach = std::max(reach, 1e-3 * std::abs(tile.column(j)[i]));
      if (std::abs(gap[i]) > reach)
        throw DataError("Row " + std::to_string(rows.first + i) + " (counting from 0) cannot be predicted. `" +
                        design.name(column) +
                        "` is aliased: in the fitted data it followed from the other terms, and in this row it does "
                        "not, so its effect is needed but unknown. Refit without that term, or leave the row out.");
    }
  }
}

void write_link_errors(const LinearModel& model, const Matrix& root, const TileRows& rows, const Tile& tile,
                       double* out) {
  double* squares = rows.reader.spare();
  squared_lengths(tile, root, rows.reader.spare(1), squares);
  const double unit = 1 / model.axes.back().scale;
  for (Index i = 0; i < rows.count; ++i) out[i] = std::sqrt(squares[i]) * unit;
}

void write_values(const LinearModel& model, const TileRows& rows, const Tile& tile, Output output, double* out) {
  double* values = rows.reader.spare();
  const double* response = tile.column(tile.columns);
  if (output == Output::response)
    std::copy_n(response, rows.count, values);
  else
    kernels().combine(tile, 1, model.coefficients.data(), model.coefficients[0], values);
  if (model.is_logistic && (output == Output::mean || output == Output::residual))
    kernels().inverse_logit(values, tile.rows);
  const Axis axis = model.axes.back();
  const double unit = 1 / axis.scale;
  if (output == Output::residual)
    for (Index i = 0; i < rows.count; ++i) out[i] = (response[i] - values[i]) * unit;
  else
    for (Index i = 0; i < rows.count; ++i) out[i] = axis.origin + (axis.shift + values[i] * unit);
}

}  // namespace

Matrix LinearModel::covariance_root() const {
  if (sandwich.rows > 0) return product(root, sandwich);
  Matrix scaled = root;
  scale_by(scaled, dispersion_root);
  return scaled;
}

std::vector<double> LinearModel::estimates() const {
  std::vector<double> out(term_count(*this), kNaN);
  double at_zero = intercept + axes.back().origin * axes.back().scale;
  for (Index j = 1; j < std::ssize(coefficients); ++j) at_zero -= coefficients[j] * (axes[j].origin * axes[j].scale);
  for_each_kept(*this,
                [&](Index term, Index j, int unit) { out[term] = std::ldexp(j ? coefficients[j] : at_zero, unit); });
  return out;
}

std::vector<double> LinearModel::standard_errors() const {
  const std::vector<double> squares = squared_row_norms(about_zero(covariance_root(), axes));
  std::vector<double> out(term_count(*this), kNaN);
  for_each_kept(*this, [&](Index term, Index j, int unit) { out[term] = std::ldexp(std::sqrt(squares[j]), unit); });
  return out;
}

Matrix LinearModel::covariance() const {
  const Matrix working = outer_square(about_zero(covariance_root(), axes));
  Matrix out(term_count(*this), term_count(*this));
  std::ranges::fill(out.values, kNaN);
  for_each_kept(*this, [&](Index b, Index k, int b_unit) {
    for_each_kept(*this, [&](Index a, Index j, int a_unit) { out(a, b) = std::ldexp(working(j, k), a_unit + b_unit); });
  });
  return out;
}

void evaluate(const LinearModel& model, const Design& design, const Source& source, Output output,
              const std::optional<RowCount>& fitted, double* out) {
  const Index terms = design.predictors() + 1;
  const bool needs_response = output == Output::residual || output == Output::response;
  if (terms != std::ssize(model.coefficients) || (needs_response && design.width() == terms))
    throw std::invalid_argument("The design does not match the model.");
  Axes axes = model.axes;
  if (!design.has_weights()) axes[0] = {};
  const Matrix root = output == Output::link_error ? model.covariance_root() : Matrix{};
  const auto write = [&](const TileRows& rows, NoSums&) {
    Tile tile = rows.tile;
    tile.columns = terms;
    double *constant = tile.column(0), *to = out + rows.first;
    if (output == Output::weight)
      for (Index i = 0; i < rows.count; ++i) to[i] = constant[i] / axes[0].scale;
    for (Index i = 0; i < rows.count; ++i) constant[i] = constant[i] > 0 ? 1.0 : 0.0;
    if (!fitted) require_estimable(model, design, rows, tile);
    if (output == Output::link_error)
      write_link_errors(model, root, rows, tile, to);
    else if (output != Output::weight)
      write_values(model, rows, tile, output, to);
    for (Index i = 0; i < rows.count; ++i) to[i] += constant[i] > 0 ? 0.0 : kNaN;
  };
  const Pass pass{.quadratic = root.rows > 0, .spare = 1 + root.columns};
  const RowCount seen = reduce_source(design, source, axes, pass, [] { return NoSums{}; }, write).rows;
  if (fitted) require_same_rows(*fitted, seen);
}

void require_same_rows(const RowCount& fitted, const RowCount& seen) {
  if (!seen.same_rows(fitted)) throw DataError(kChangedRows);
}

}  // namespace covary
