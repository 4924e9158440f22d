#include "covary/diagnostics.hpp"

#include <cmath>

#include "absorb/levels.hpp"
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

/// The coefficients of the link, shifted and scaled so that its powers are well conditioned. With an intercept the
/// powers span the same space about any centre. If the link is constant, the first of `squared` stands in for it.
std::vector<double> standardised_link(const LinearModel& model, std::span<const Index> squared) {
  std::vector<double> link = model.coefficients;
  link[0] = model.has_intercept ? -mean_of_slopes(model) : link[0] + model.response_axis().offset();
  if (largest(link) == 0 && !squared.empty()) link[squared.front()] = 1;
  const double size = largest(link);
  for (double& coefficient : link) coefficient /= size > 0 ? size : 1;
  return link;
}

/// A column's weighted mean, and its sums of squares if each row were at its level's mean.
struct LevelSpread {
  double mean = 0;
  double squares_of_mean = 0;
  double between = 0;
};

LevelSpread spread_of_levels(const Matrix& level_means, Index column) {
  double weight = 0;
  double sum = 0;
  for (Index level = 0; level < level_means.columns; ++level) {
    weight += level_means(0, level);
    sum += level_means(0, level) * level_means(column, level);
  }
  LevelSpread spread{.mean = sum / weight, .squares_of_mean = sum * sum / weight};
  for (Index level = 0; level < level_means.columns; ++level) {
    const double gap = level_means(column, level) - spread.mean;
    spread.between += level_means(0, level) * gap * gap;
  }
  return spread;
}

/// Zeroes each column of `r`, from `first` on, that is constant within levels but for rounding.
void clear_constant_within(Matrix& r, Index first, const Matrix& level_means) {
  constexpr double kLeastShareWithin = 1e-11;  // of the length of the column's level means
  for (Index j = first; j < r.columns; ++j) {
    const LevelSpread spread = spread_of_levels(level_means, j);
    if (norm(r.column(j), j + 1) <= kLeastShareWithin * std::sqrt(spread.squares_of_mean + spread.between))
      std::fill_n(r.column(j), j + 1, 0.0);
  }
}

struct AuxiliaryRegression {
  Matrix r;            ///< Of [1 X extras].
  Matrix level_means;  ///< A column per absorbed level: its weight, then what was subtracted from each other column.
};

/// `fill` writes the extra columns, which overlay the response, and the weights in column 0. An absorbed factor takes
/// one more pass, for the means of its levels under those weights.
template <class Fill>
AuxiliaryRegression reduce_auxiliary(const LinearModel& model, const Design& design, const Source& source,
                                     const RowCount& fitted, Index extras, Fill fill) {
  const Index first_extra = model.root.rows;
  const Index width = first_extra + extras;
  const Index level_count = model.levels.count();
  const auto filled = [&](const FittedRows& rows) {
    fill(rows, rows.predictors.column(first_extra));
    Tile tile = rows.predictors;
    tile.columns = width;
    return tile;
  };

  Matrix means;
  if (level_count > 0) {
    const auto empty = [&] { return MatrixSums{Matrix(width, level_count)}; };
    const auto add = [&](const FittedRows& rows, const TileReader& reader, MatrixSums& totals) {
      add_to_levels(filled(rows), reader.levels(), totals.sums);
    };
    const Pass pass{.spare = extras, .fewest_rows = 2 * level_count};
    means = means_from_sums(reduce_fitted(model, design, source, fitted, pass, empty, add).sums);
    // A pinned level keeps its predictors as they are; see levels.hpp.
    for (const Index level : model.levels.pinned) std::fill_n(means.column(level) + 1, first_extra - 1, 0.0);
  }

  QrReduction method(width, false);
  const auto empty = [&] { return method.empty(); };
  const auto add = [&](const FittedRows& rows, const TileReader& reader, Products& products) {
    const Tile tile = filled(rows);
    if (level_count == 0) return method.add_tile(tile, true, products);
    centre_within(tile, reader.levels(), means);
    kernels().weigh(tile);
    double* constant = tile.column(0);
    for (Index i = 0; i < tile.rows; ++i) constant[i] = rows.free_levels[i] < 0 ? constant[i] : 0.0;
    method.add_tile(tile, false, products);
  };
  const Pass pass{.quadratic = true, .spare = extras};
  Matrix r = reduce_to_r(method, [&] { return reduce_fitted(model, design, source, fitted, pass, empty, add); });
  if (level_count > 0) clear_constant_within(r, first_extra, means);
  return {std::move(r), std::move(means)};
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

VarianceSums variance_sums(const LinearModel& model, const Design& design, const Source& source,
                           const RowCount& fitted) {
  const double unit = 1 / (model.dispersion_root * model.dispersion_root);
  const auto fill = [&](const FittedRows& rows, double* squares) {
    const bool has_frequencies = design.has_frequencies();
    const Index count = rows.predictors.rows;
    double* weights = rows.predictors.column(0);
    if (has_frequencies)
      std::copy_n(rows.prior, count, weights);
    else
      for (Index i = 0; i < count; ++i) weights[i] = rows.prior[i] > 0 ? 1.0 : 0.0;
    for (Index i = 0; i < count; ++i) {
      const double residual = rows.response[i] - rows.link[i];
      squares[i] = (has_frequencies ? model.unit_weight * residual : rows.score[i]) * residual * unit;
    }
  };
  const auto [r, level_means] = reduce_auxiliary(model, design, source, fitted, 1, fill);
  const Index last = r.columns - 1;
  if (model.levels.count() == 0) return {.r = r, .squares_of_mean = r(0, last) * r(0, last)};
  const LevelSpread spread = spread_of_levels(level_means, last);
  // Columns of [1 X] stand for the pinned levels. If there is none, one level goes to the mean.
  const Index level_df = model.levels.count() - std::max<Index>(1, std::ssize(model.levels.pinned));
  return {.r = r, .squares_of_mean = spread.squares_of_mean, .between_levels = spread.between, .level_df = level_df};
}

Matrix curvature_triangle(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                          std::span<const Index> squared) {
  static constexpr double kLeastWeight = 1e-300;  // so that a row that is left out gives 0, not NaN
  const bool has_levels = model.levels.count() > 0;
  const Matrix& level_means = model.levels.means;
  // The levels span the constant, so the mean of the link is that of the response.
  const double mean_link = has_levels ? spread_of_levels(level_means, design.response_column()).mean : 0;
  const std::vector<double> coefficients = has_levels ? std::vector<double>{} : standardised_link(model, squared);
  const Index extras = std::ssize(squared) + 3;
  const auto fill = [&](const FittedRows& rows, double* link_squares) {
    const Tile& tile = rows.predictors;
    double* link_cubes = link_squares + tile.stride;
    double* residuals = link_squares + (extras - 1) * tile.stride;
    double* link = link_cubes;  // until it is cubed in place
    if (has_levels)
      for (Index i = 0; i < tile.rows; ++i) link[i] = rows.link[i] - mean_link;
    else
      kernels().combine(tile, 0, coefficients.data(), 0, link);
    for (Index i = 0; i < tile.rows; ++i) {
      link_squares[i] = link[i] * link[i];
      link_cubes[i] = link[i] * link_squares[i];
      residuals[i] = rows.score[i] / std::max(rows.weight[i], kLeastWeight);
    }
    for (double* squares = link_cubes; const Index j : squared) {
      squares += tile.stride;
      const double* values = tile.column(j);
      if (has_levels) {  // the square is of the column itself, so its level's mean is put back
        const std::int32_t* free = rows.free_levels;
        for (Index i = 0; i < tile.rows; ++i) squares[i] = values[i] + (free[i] < 0 ? 0 : level_means(j, free[i]));
        values = squares;
      }
      for (Index i = 0; i < tile.rows; ++i) squares[i] = values[i] * values[i];
    }
    std::copy_n(rows.weight, tile.rows, tile.column(0));
  };
  return reduce_auxiliary(model, design, source, fitted, extras, fill).r;
}

}  // namespace covary
