#include "covary/diagnostics.hpp"

#include <cmath>

#include "dense.hpp"
#include "fitted_rows.hpp"
#include "newton.hpp"
#include "triangulation.hpp"

namespace covary {
namespace {

/// Takes whitened rows to changes in the kept coefficients, each in its own standard errors.
Matrix to_standard_changes(const LinearModel& model) {
  const Matrix root = about_zero(model.root, model.axes);
  const std::vector<double> variances = squared_row_norms(root);
  Matrix changes(root.columns, root.columns);
  for (Index term = 0; term < root.columns; ++term)
    for (Index k = 0; k < root.columns; ++k)
      changes(k, term) = root(model.kept[term], k) / std::sqrt(variances[model.kept[term]]);
  return changes;
}

/// Writes each row's Pearson and deviance residuals, in units of the model's dispersion.
void write_residuals(const LinearModel& model, const FittedRows& rows, double* pearson, double* deviance) {
  const double unit = 1 / model.dispersion_root;
  if (!model.is_logistic) {
    for (Index i = 0; i < rows.predictors.rows; ++i)
      pearson[i] = std::sqrt(rows.prior[i]) * unit * (rows.response[i] - rows.link[i]);
    std::copy_n(pearson, rows.predictors.rows, deviance);
    return;
  }
  for (Index i = 0; i < rows.predictors.rows; ++i) {
    const double sign = 2 * rows.response[i] - 1, margin = sign * rows.link[i],
                 size = sign * std::sqrt(rows.prior[i]) * unit;
    pearson[i] = size * std::exp(-margin / 2);
    deviance[i] = size * std::sqrt(2 * (std::max(-margin, 0.0) + std::log1p(std::exp(-std::abs(margin)))));
  }
}

/// The weighted mean of the link less its constant. The means of the columns follow from the first row of the root.
double mean_of_slopes(const LinearModel& model) {
  std::vector<double> means(model.root.rows);
  for (Index k = 1; k < model.root.columns; ++k)
    means[model.kept[k]] =
        -(model.root(0, k) + dot(means.data(), model.root.column(k), model.root.rows)) / model.root(model.kept[k], k);
  return dot(means.data(), model.coefficients.data(), model.root.rows);
}

/// The R of [1 X extras]. `fill` writes the extra columns, which overlay the response, and the weights in column 0.
template <class Fill>
Matrix augmented_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                          Index extras, Fill fill) {
  Triangulation method(model.root.rows + extras, false);
  const auto pass = [&] {
    return reduce_fitted(
        model, design, source, fitted, {.quadratic = true, .spare = extras}, [&] { return method.empty(); },
        [&](const FittedRows& rows, const TileReader&, Products& products) {
          fill(rows, rows.predictors.column(model.root.rows));
          method.absorb(rows.predictors, true, products);
        });
  };
  return triangulate(method, pass);
}

}  // namespace

void influence(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
               bool dfbetas, Index total_rows, double* out) {
  const Index rank = model.rank();
  const Matrix to_changes = dfbetas ? to_standard_changes(model) : Matrix{};
  const double df = double(fitted.used - rank);
  const Index outputs = kInfluenceMeasures + to_changes.columns;
  const auto write = [&](FittedRows& rows, const TileReader& reader, NoSums&) {
    const Tile measures{reader.spare(), rows.predictors.stride, rows.predictors.rows, outputs, rows.predictors.ahead};
    std::copy_n(rows.leverage(), measures.rows, measures.column(1));
    write_residuals(model, rows, measures.column(0), measures.column(2));
    if (dfbetas) kernels().multiply(rows.whitened, to_changes, measures.column(kInfluenceMeasures));
    kernels().influence(measures, rows.prior, rows.score, {double(rank), df, model.dispersion_root, model.is_logistic});
    for (Index k = 0; k < outputs; ++k) std::copy_n(measures.column(k), rows.count, out + k * total_rows + rows.first);
  };
  reduce_fitted(model, design, source, fitted, {.quadratic = true, .spare = outputs}, [] { return NoSums{}; }, write);
}

Matrix variance_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted) {
  const double unit = 1 / (model.dispersion_root * model.dispersion_root);
  return augmented_triangle(model, design, source, fitted, 1, [&](const FittedRows& rows, double* squares) {
    for (Index i = 0; i < rows.predictors.rows; ++i)
      squares[i] = rows.score[i] * (rows.response[i] - rows.link[i]) * unit;
  });
}

Matrix curvature_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                          std::span<const Index> squared) {
  // With an intercept the powers span the same space about any centre, and are best conditioned about the data's.
  std::vector<double> link = model.coefficients;
  link[0] = model.has_intercept ? -mean_of_slopes(model) : link[0] + model.axes.back().offset();
  if (largest(link) == 0 && !squared.empty()) link[squared.front()] = 1;
  const double size = largest(link);
  for (double& coefficient : link) coefficient /= size > 0 ? size : 1;
  const Index extras = std::ssize(squared) + 3;
  return augmented_triangle(model, design, source, fitted, extras, [&](const FittedRows& rows, double* first) {
    const Tile& tile = rows.predictors;
    double *second = first + tile.stride, *last = first + (extras - 1) * tile.stride;
    kernels().combine(tile, 0, link.data(), 0, second);
    for (Index i = 0; i < tile.rows; ++i) {
      first[i] = second[i] * second[i];
      second[i] *= first[i];
      last[i] = rows.score[i] / std::max(rows.weight[i], 1e-300);
    }
    for (double* to = second; const Index j : squared) {
      to += tile.stride;
      const double* values = tile.column(j);
      for (Index i = 0; i < tile.rows; ++i) to[i] = values[i] * values[i];
    }
    std::copy_n(rows.weight, tile.rows, tile.column(0));
  });
}

}  // namespace covary
