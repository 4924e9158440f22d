#include "covary/diagnostics.hpp"

#include <cmath>

#include "linalg/dense.hpp"
#include "linalg/newton.hpp"
#include "linalg/qr_reduction.hpp"
#include "postfit/fitted_rows.hpp"

namespace covary {
namespace {

/// Takes whitened rows to changes in the kept coefficients, each in its own standard errors.
Matrix to_standard_changes(const LinearModel& model) {
  const Matrix root = model.about_zero(model.root);
  const std::vector<double> variances = squared_row_norms(root);
  Matrix changes(root.columns, root.columns);
  for (Index term = 0; term < root.columns; ++term)
    for (Index k = 0; k < root.columns; ++k)
      changes(k, term) = root(model.kept[term], k) / std::sqrt(variances[model.kept[term]]);
  return changes;
}

static_assert(kDfbetas - kLeverage == kInfluenceMeasures);

/// Calls `take(measures, FittedRows, Sums&)` on each tile, where `measures` has a column per Measure and then one per
/// column of `to_changes`.
template <class Sums, class Take>
Sums reduce_measures(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                     const Matrix& to_changes, Take take) {
  const Index rank = model.rank();
  const Index columns = kDfbetas + to_changes.columns;
  const FitSummary fit{double(rank), model.cases - double(rank), model.dispersion_root,
                       model.family->estimates_dispersion};
  const auto add = [&](FittedRows& rows, const TileReader& reader, Sums& sums) {
    const Tile measures{reader.spare(), rows.predictors.stride, rows.predictors.rows, columns, rows.predictors.ahead};
    if (design.has_frequencies()) rows.take_one_case();
    std::copy_n(rows.unit_leverage(), measures.rows, measures.column(kLeverage));
    if (to_changes.columns > 0) kernels().multiply(rows.whitened, to_changes, measures.column(kDfbetas));
    model.family->kernels().influence(measures, {rows.prior, rows.weight, rows.response, rows.link, rows.score}, fit);
    take(measures, rows, sums);
  };
  return reduce_fitted(
      model, design, source, fitted, {.quadratic = true, .spare = columns}, [] { return Sums{}; }, add);
}

/// The influence of one of the cases that a row's weight stands for.
CaseInfluence share_of(const CaseInfluence& row, double pearson, double cases, Index rank) {
  const double moved = row.leverage < 1 ? row.dffits * (1 - row.leverage) : pearson;
  const double leverage = row.leverage / cases;
  const double dffits = moved / cases / (1 - leverage);
  return {row.row, leverage, row.student_residual / std::sqrt(cases), dffits * dffits / double(rank), dffits};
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
  QrReduction method(model.root.rows + extras, false);
  const auto pass = [&] {
    return reduce_fitted(
        model, design, source, fitted, {.quadratic = true, .spare = extras}, [&] { return method.empty(); },
        [&](const FittedRows& rows, const TileReader&, Products& products) {
          fill(rows, rows.predictors.column(model.root.rows));
          method.add_tile(rows.predictors, true, products);
        });
  };
  return reduce_to_r(method, pass);
}

}  // namespace

void influence(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
               bool dfbetas, Index total_rows, double* out) {
  const auto write = [&](const Tile& measures, const FittedRows& rows, NoSums&) {
    for (Index k = kLeverage; k < measures.columns; ++k)
      std::copy_n(measures.column(k), rows.count, out + (k - kLeverage) * total_rows + rows.first);
  };
  reduce_measures<NoSums>(model, design, source, fitted, dfbetas ? to_standard_changes(model) : Matrix{}, write);
}

void Outliers::merge(const Outliers& later) {
  if (later.most_influential.cooks_distance > most_influential.cooks_distance)
    most_influential = later.most_influential;
  if (std::abs(later.most_extreme.student_residual) > std::abs(most_extreme.student_residual))
    most_extreme = later.most_extreme;
}

Outliers examine_rows(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                      double* residuals, bool* is_used) {
  const Index rank = model.rank();
  const bool weights_count_cases = !model.family->estimates_dispersion && design.weight_kind() == WeightKind::precision;
  const double cases_per_weight = weights_count_cases ? 1 / model.unit_weight : 0;
  const auto take = [&](const Tile& measures, const FittedRows& rows, Outliers& found) {
    std::copy_n(measures.column(kPearson), rows.count, residuals + rows.first);
    for (Index i = 0; i < rows.count; ++i) is_used[rows.first + i] = rows.prior[i] > 0;
    for (Index i = 0; i < rows.count; ++i) {  // a row that is left out is NaN, so never the greater
      const auto at = [&](Measure measure) { return measures.column(measure)[i]; };
      CaseInfluence measured{rows.first + i, at(kLeverage), at(kStudentised), at(kCooksDistance), at(kDffits)};
      if (const double cases = rows.prior[i] * cases_per_weight; cases > 1)
        measured = share_of(measured, at(kPearson), cases, rank);
      if (measured.leverage == 1) measured.cooks_distance = kInfinity;
      if (measured.cooks_distance > found.most_influential.cooks_distance ||
          std::abs(measured.student_residual) > std::abs(found.most_extreme.student_residual)) [[unlikely]]
        found.merge({measured, measured});
    }
  };
  return reduce_measures<Outliers>(model, design, source, fitted, {}, take);
}

Matrix variance_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted) {
  const double unit = 1 / (model.dispersion_root * model.dispersion_root);
  return augmented_triangle(model, design, source, fitted, 1, [&](const FittedRows& rows, double* squares) {
    const bool has_frequencies = design.has_frequencies();
    if (has_frequencies) std::copy_n(rows.prior, rows.predictors.rows, rows.predictors.column(0));
    for (Index i = 0; i < rows.predictors.rows; ++i) {
      const double residual = rows.response[i] - rows.link[i];
      squares[i] = (has_frequencies ? model.unit_weight * residual : rows.score[i]) * residual * unit;
    }
  });
}

Matrix curvature_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                          std::span<const Index> squared) {
  // With an intercept the powers span the same space about any centre, and are best conditioned about the data's.
  std::vector<double> link = model.coefficients;
  link[0] = model.has_intercept ? -mean_of_slopes(model) : link[0] + model.response_axis().offset();
  if (largest(link) == 0 && !squared.empty()) link[squared.front()] = 1;
  const double size = largest(link);
  for (double& coefficient : link) coefficient /= size > 0 ? size : 1;
  static constexpr double kLeastWeight = 1e-300;  // so that a row that is left out gives 0, not NaN
  const Index extras = std::ssize(squared) + 3;
  return augmented_triangle(model, design, source, fitted, extras, [&](const FittedRows& rows, double* first) {
    const Tile& tile = rows.predictors;
    double* second = first + tile.stride;
    double* last = first + (extras - 1) * tile.stride;
    kernels().combine(tile, 0, link.data(), 0, second);
    for (Index i = 0; i < tile.rows; ++i) {
      first[i] = second[i] * second[i];
      second[i] *= first[i];
      last[i] = rows.score[i] / std::max(rows.weight[i], kLeastWeight);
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
