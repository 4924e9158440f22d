#include "covary/linear_model.hpp"

#include <cmath>

#include "dense.hpp"
#include "sweep.hpp"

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

/// The root of the covariance in working units, with row 0 moved from the centre to the data's zero.
Matrix covariance_root(const LinearModel& model) {
  Matrix root = model.root;
  for (Index k = 0; k < root.columns; ++k) {
    for (Index j = 1; j < root.rows; ++j) root(0, k) -= model.axes[j].offset() * root(j, k);
    for (Index j = 0; j < root.rows; ++j) root(j, k) *= model.dispersion_root;
  }
  return root;
}

void require_estimable(const LinearModel& model, const Design& design, const TileRows& rows, const Tile& tile,
                       Index first_row) {
  double* gap = rows.reader.spare();
  for (Index k = 0, column = !model.has_intercept; k < model.aliases.columns; ++k, ++column) {
    while (std::ranges::binary_search(model.kept, column)) ++column;
    kernels().combine(tile, 0, model.aliases.column(k), 0, gap);
    for (Index i = 0; i < rows.count; ++i) {
      if (std::abs(gap[i]) <= 1) continue;
      double reach = 1;  // rounding grows with the distance from the data
      for (Index j = 1; j < tile.columns; ++j) reach = std::max(reach, 1e-3 * std::abs(tile.column(j)[i]));
      if (std::abs(gap[i]) > reach)
        throw DataError("Row " + std::to_string(first_row + rows.first + i) +
                        " (counting from 0) cannot be predicted. `" + design.name(column) +
                        "` is aliased: in the fitted data it followed from the other terms, and in this row it does "
                        "not, so its effect is needed but unknown. Refit without that term, or leave the row out.");
    }
  }
}

void write_link_errors(const LinearModel& model, const TileRows& rows, Tile tile, double* out) {
  double* score = rows.reader.spare();
  std::fill_n(out, rows.count, 0.0);
  for (Index k = 0; k < model.root.columns; ++k) {
    tile.columns = model.kept[k] + 1;  // the root is triangular
    kernels().combine(tile, 0, model.root.column(k), 0, score);
    for (Index i = 0; i < rows.count; ++i) out[i] += score[i] * score[i];
  }
  const double unit = model.dispersion_root / model.axes.back().scale;
  for (Index i = 0; i < rows.count; ++i) out[i] = std::sqrt(out[i]) * unit;
}

void write_values(const LinearModel& model, const TileRows& rows, const Tile& tile, Output output, double* out) {
  double* link = rows.reader.spare();
  kernels().combine(tile, 1, model.coefficients.data(), model.coefficients[0], link);
  if (output == Output::probability || output == Output::probability_residual) kernels().inverse_logit(link, tile.rows);
  const Axis axis = model.axes.back();
  const double unit = 1 / axis.scale;
  if (output == Output::residual || output == Output::probability_residual) {
    const double* response = tile.column(tile.columns);
    for (Index i = 0; i < rows.count; ++i) out[i] = (response[i] - link[i]) * unit;
  } else {
    for (Index i = 0; i < rows.count; ++i) out[i] = axis.origin + (axis.shift + link[i] * unit);
  }
}

}  // namespace

std::vector<double> LinearModel::estimates() const {
  std::vector<double> out(term_count(*this), kNaN);
  double at_zero = intercept + axes.back().origin * axes.back().scale;
  for (Index j = 1; j < std::ssize(coefficients); ++j) at_zero -= coefficients[j] * (axes[j].origin * axes[j].scale);
  for_each_kept(*this,
                [&](Index term, Index j, int unit) { out[term] = std::ldexp(j ? coefficients[j] : at_zero, unit); });
  return out;
}

std::vector<double> LinearModel::standard_errors() const {
  const std::vector<double> squares = squared_row_norms(covariance_root(*this));
  std::vector<double> out(term_count(*this), kNaN);
  for_each_kept(*this, [&](Index term, Index j, int unit) { out[term] = std::ldexp(std::sqrt(squares[j]), unit); });
  return out;
}

Matrix LinearModel::covariance() const {
  const Matrix working = outer_square(covariance_root(*this));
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
  const bool needs_response = output == Output::residual || output == Output::probability_residual;
  if (terms != std::ssize(model.coefficients) || (needs_response && design.width() == terms))
    throw std::invalid_argument("The design does not match the model.");
  Axes axes = model.axes;
  if (!design.has_weights()) axes[0] = {};
  RowCount seen;
  source([&](const Batch& batch) {
    const auto write = [&](const TileRows& rows, NoSums&) {
      Tile tile = rows.tile;
      tile.columns = terms;
      double *constant = tile.column(0), *to = out + batch.first_row + rows.first;
      for (Index i = 0; i < rows.count; ++i) constant[i] = constant[i] > 0 ? 1.0 : 0.0;
      if (!fitted) require_estimable(model, design, rows, tile, batch.first_row);
      if (output == Output::link_error)
        write_link_errors(model, rows, tile, to);
      else
        write_values(model, rows, tile, output, to);
      for (Index i = 0; i < rows.count; ++i) to[i] += constant[i] > 0 ? 0.0 : kNaN;
    };
    seen.merge(
        reduce_tiles({design, batch, axes, 1, output == Output::link_error}, [] { return NoSums{}; }, write).rows);
  });
  if (fitted) require_same_rows(*fitted, seen);
}

void require_same_rows(const RowCount& fitted, const RowCount& seen) {
  if (seen != fitted)
    throw DataError(
        "The data has changed since the fit. A result refers to its data without copying it, so fit again, "
        "or fit "
        "a copy of data that you mean to change.");
}

}  // namespace covary
