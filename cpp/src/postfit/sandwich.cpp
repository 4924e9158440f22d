// The meat of each sandwich is a sum of squares of score vectors, so it is held as their R factor and never formed.
#include "covary/sandwich.hpp"

#include <cmath>

#include "data/dictionary.hpp"
#include "linalg/dense.hpp"
#include "linalg/qr_reduction.hpp"
#include "linalg/tolerances.hpp"
#include "postfit/fitted_rows.hpp"
#include "postfit/nesting.hpp"
#include "runtime/buffer.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

double residual_df(const LinearModel& model) {
  const double df = model.cases - double(model.rank());
  if (df <= 0)
    throw DataError("Robust standard errors need more cases than the model's " + std::to_string(model.rank()) +
                    " terms.");
  return df;
}

/// `levels` has a column for each level of the model: the sums of its scores times the rows' scores, then their
/// squares.
void set_sandwich(LinearModel& model, const Matrix& meat, double factor, Matrix levels = {}) {
  if (model.dispersion_root == 0) factor = 0;  // the fit is exact
  model.sandwich = transposed(product(meat, model.root));
  scale_by(model.sandwich, std::sqrt(factor));
  const Index terms = model.root.rows;
  const Matrix bread = levels.columns ? outer_square(model.root) : Matrix{};
  std::vector<double> sums(terms);
  for (Index level = 0; level < levels.columns; ++level) {
    const double weight = model.levels.means(0, level);
    std::copy_n(levels.column(level), terms, sums.begin());
    for (Index j = 0; j < terms; ++j) levels(j, level) = factor / weight * dot(bread.column(j), sums.data(), terms);
    levels(terms, level) *= factor / weight / weight;
  }
  if (levels.columns) model.levels.covariances = std::move(levels);
}

/// Adds `factor` times row i of the tile to `sums`, and `last` to the entry after those.
void add_row(const Tile& tile, Index i, double factor, double last, double* sums) {
  for (Index j = 0; j < tile.columns; ++j) sums[j] += factor * tile.column(j)[i];
  sums[tile.columns] += last;
}

struct RowSums {
  Products products;
  MatrixSums levels;

  auto fields() { return std::tie(products, levels); }
  void merge(const RowSums& other) {
    products.merge(other.products);
    levels.merge(other.levels);
  }
};

struct ClusterSums {
  MatrixSums clusters;              ///< A column each: the sums of its scores, then its count of rows.
  Dictionary<Number> cells = {};    ///< The pairs of a level of the model and a cluster that have rows.
  std::vector<double> scores = {};  ///< By cell.
  Nesting nesting = {};

  auto fields() { return std::tie(clusters, cells, scores, nesting); }
  void add_to_cell(Number cell, double score) {
    const std::size_t code = cells.code_of(cell);
    if (code == scores.size()) scores.push_back(0);
    scores[code] += score;
  }
  void merge(const ClusterSums& other) {
    clusters.merge(other.clusters);
    nesting.merge(other.nesting);
    for (std::size_t k = 0; k < other.scores.size(); ++k) add_to_cell(other.cells.keys()[k], other.scores[k]);
  }
  /// A column for each cluster: its scores of the model's columns as they were before any levels were taken out.
  Matrix plain_scores(const LevelEffects& levels) const {
    Matrix sums = clusters.sums;
    for (std::size_t k = 0; k < scores.size(); ++k) {
      const std::uint64_t key = cells.keys()[k].key;
      const Index level = Index(key >> 32);
      if (levels.is_pinned(level)) continue;
      double* cluster = sums.column(std::uint32_t(key));
      cluster[0] += scores[k];
      for (Index j = 1; j + 1 < sums.rows; ++j) cluster[j] += scores[k] * levels.means(j, level);
    }
    return sums;
  }
  /// As `set_sandwich` takes them.
  Matrix level_sums(Index levels) const {
    const Index terms = clusters.sums.rows - 1;
    Matrix sums(terms + 1, levels);
    for (std::size_t k = 0; k < scores.size(); ++k) {
      const std::uint64_t key = cells.keys()[k].key;
      double* level = sums.column(Index(key >> 32));
      for (Index j = 0; j < terms; ++j) level[j] += scores[k] * clusters.sums(j, std::uint32_t(key));
      level[terms] += scores[k] * scores[k];
    }
    return sums;
  }
};

/// Bartlett's weights make the meat the sum of squares of moving sums of lags + 1 scores, over lags + 1.
class MovingSums {
 public:
  MovingSums(Index terms, Index lags) : recent_(terms, lags + 1), total_(terms), folder_(Matrix(terms, terms)) {}

  /// Moves on by one row, whose score is `factor` times the values.
  void add(const double* values, Index stride, double factor, bool is_counted) {
    double* oldest = recent_.column(place_);
    for (Index j = 0; j < recent_.rows; ++j) {
      const double score = factor * values[j * stride];
      total_[j] += score - oldest[j];
      oldest[j] = score;
    }
    if (++place_ == recent_.columns) place_ = 0;
    if (is_counted) folder_.add(total_.data());
  }

  /// With `is_last`, first lets the window run off the end of the data.
  Products finish(bool is_last) && {
    const double zero = 0;
    for (Index k = 1; is_last && k < recent_.columns; ++k) add(&zero, 0, 0, true);
    return {std::move(folder_).finish(), true};
  }

 private:
  Matrix recent_;
  std::vector<double> total_;
  RowFolder folder_;
  Index place_ = 0;
};

/// Moves the window over some rows of a batch. Those before `first_counted` only fill it.
void slide(const LinearModel& model, TileReader& reader, Index tile, Index first, Index first_counted, Index end,
           MovingSums& window) {
  for (Index at = first; at < end; at += tile) {
    const Index count = std::min(tile, end - at);
    reader.expect(at + tile, std::min(tile, end - at - tile));
    const FittedRows rows(model, {reader.read(at, count), reader, at, count}, 0);
    for (Index i = 0; i < count; ++i)
      if (rows.prior[i] > 0)
        window.add(rows.predictors.data + i, rows.predictors.stride, rows.score[i], at >= first_counted);
  }
}

Products moving_sums_of_block(const LinearModel& model, const Design& design, const Batch& batch, Index lags,
                              Index first, Index end) {
  const Index tile = tile_rows(design);
  TileReader reader(design, batch, model.axes, tile, FittedRows::spare_columns(model, 0));
  Index start = first;  // far enough back to fill the window
  while (start > 0 && reader.seen().used < lags) reader.read(start -= tile, tile);
  MovingSums window(design.coefficient_count(), lags);
  slide(model, reader, tile, start, first, end, window);
  return std::move(window).finish(end == batch.rows());
}

}  // namespace

void allow_for_heteroscedasticity(LinearModel& model, const Fitted& fitted, int variant) {
  const double df = residual_df(model);
  const Index terms = model.root.rows;
  const Index levels = model.levels.count();
  const bool has_frequencies = fitted.design.has_frequencies();
  QrReduction method(terms, false);
  const auto add = [&](FittedRows& rows, const TileReader& reader, RowSums& sums) {
    double* squares = levels ? reader.spare() : rows.predictors.column(0);
    double cases[kMostTileRows];  // a frequency stands for that many, each with its score
    if (has_frequencies) {
      for (Index i = 0; i < rows.count; ++i) cases[i] = rows.prior[i] / model.unit_weight;
      rows.take_one_case();
    }
    const double* leverage = variant >= 2 ? rows.leverage() : nullptr;
    for (Index i = 0; i < rows.predictors.rows; ++i) squares[i] = rows.score[i] * rows.score[i];
    for (Index i = 0; has_frequencies && i < rows.count; ++i) squares[i] *= cases[i];
    for (Index i = 0; leverage && i < rows.count; ++i) {
      if (leverage[i] > kFullLeverage)
        throw DataError("HC" + std::to_string(variant) + " is undefined: " + row_text(rows.first + i) +
                            " has a leverage of 1, so it alone decides a coefficient. Use HC1, or leave "
                            "out that row or the term that singles it out.",
                        {.row = rows.first + i, .option = "se"});
      squares[i] /= variant == 2 ? 1 - leverage[i] : (1 - leverage[i]) * (1 - leverage[i]);
    }
    if (!levels) return method.add_tile(rows.predictors, true, sums.products);
    for (Index i = 0; i < rows.count; ++i)
      if (const Index level = rows.free_levels[i]; level >= 0)
        add_row(rows.predictors, i, squares[i], squares[i], sums.levels.sums.column(level));
    std::copy_n(squares, rows.predictors.rows, rows.predictors.data);
    kernels().weigh(rows.predictors);
    for (Index i = 0; i < rows.count; ++i) rows.predictors.data[i] *= rows.free_levels[i] < 0 ? 1.0 : 0.0;
    method.add_tile(rows.predictors, false, sums.products);
  };
  RowSums sums;
  const Matrix meat = reduce_to_r(method, [&] {
    const auto empty = [&] { return RowSums{method.empty(), {Matrix(terms + 1, levels)}}; };
    sums = reduce_fitted(model, fitted.design, fitted.source, fitted.rows,
                         {.quadratic = true, .fewest_rows = 2 * levels}, empty, add);
    return std::move(sums.products);
  });
  set_sandwich(model, meat, variant == 1 ? model.cases / df : 1, std::move(sums.levels.sums));
}

Index allow_for_clusters(LinearModel& model, const Fitted& fitted, Index code_count) {
  if (!fitted.design.has_clusters()) throw std::invalid_argument("The design has no clusters.");
  const Index input = fitted.design.cluster_input();
  const double df = residual_df(model);
  const Index terms = model.root.rows;
  const Index levels = model.levels.count();
  const auto add = [&](const FittedRows& rows, const TileReader& reader, ClusterSums& part) {
    std::int32_t cluster[kMostTileRows];
    if (!kernels().read_codes(reader.input(input), rows.prior, rows.predictors.rows,
                              fitted.source.is_streamed ? 0x1p31 - 1 : double(code_count), cluster))
      throw ChangedDataError(kChangedRows);
    if (fitted.source.is_streamed) part.clusters.widen(*std::max_element(cluster, cluster + rows.count) + 1);
    Matrix& sums = part.clusters.sums;
    constexpr Index kAhead = 24;  // the sums of many clusters do not fit the cache
    for (Index i = -kAhead; i < rows.count; ++i) {
      if (i + kAhead < rows.count && cluster[i + kAhead] >= 0)
        prefetch_record(sums.column(cluster[i + kAhead]), terms + 1);
      if (i < 0 || cluster[i] < 0) continue;
      add_row(rows.predictors, i, rows.score[i], 1, sums.column(cluster[i]));
      if (levels)
        part.add_to_cell({std::uint64_t(reader.levels()[i]) << 32 | std::uint32_t(cluster[i])}, rows.score[i]);
    }
    part.nesting.add(fitted.design, reader, cluster, rows.count);
  };
  const auto empty = [&] { return ClusterSums{{Matrix(terms + 1, code_count)}}; };
  const Pass pass{.spare = 0, .fewest_rows = std::max<Index>(4 * code_count, levels ? fitted.rows.used / 4 : 0)};
  const ClusterSums total = reduce_fitted(model, fitted.design, fitted.source, fitted.rows, pass, empty, add);
  const Matrix& sums = total.clusters.sums;
  RowFolder folder(Matrix(terms, terms));
  Index clusters = 0;
  for (Index code = 0; code < sums.columns; ++code)
    if (sums(terms, code) > 0) {
      folder.add(sums.column(code));
      ++clusters;
    }
  const Culprit culprit{.column = fitted.design.steps()[fitted.design.roles().cluster].name, .option = "cluster"};
  const std::string name = quoted(*culprit.column);
  if (clusters < 2)
    throw DataError("All rows in use are in one cluster of " + name +
                        ". Cluster errors need at least two, and are reliable only with a few dozen.",
                    culprit);
  model.are_levels_nested = levels > 0 && std::ssize(total.scores) == levels;
  const double uncounted = double(total.nesting.mark_nested(fitted.design, model));
  if (model.rank() >= clusters) mark_fitted_within(total.plain_scores(model.levels), clusters, model);
  const double factor = double(clusters) / double(clusters - 1) * (model.cases - 1) / (df + uncounted);
  set_sandwich(model, std::move(folder).finish(), factor, total.level_sums(levels));
  model.rounding *= std::sqrt(model.cases / double(clusters));  // a cluster's rows can all be rounded one way
  double squares = dot(model.sandwich.values.data(), model.sandwich.values.data(), std::ssize(model.sandwich.values));
  for (Index level = 0; level < levels; ++level)
    if (!model.levels.is_pinned(level))
      squares += model.levels.covariances(terms, level) * model.levels.means(0, level);
  if (model.dispersion_root > 0 && !(std::sqrt(squares) >= tolerance::kLeastRobustShare * model.dispersion_root))
    throw DataError("Cluster errors are undefined: the model fits each cluster of " + name +
                        " separately, so nothing varies between them. Cluster by something else, or use HC3.",
                    culprit);
  return clusters;
}

Index allow_for_autocorrelation(LinearModel& model, const Fitted& fitted, Index lags) {
  // Newey and West's rule of thumb.
  if (lags == -1) lags = Index(4 * std::pow(model.cases / 100, 2.0 / 9));
  const double df = residual_df(model);
  if (lags < 0 || lags >= fitted.rows.used)
    throw DataError(
        "`lags` is " + std::to_string(lags) + ", but must be less than the " + rows_text(fitted.rows.used) + " in use.",
        {.option = "lags"});
  const Index terms = model.root.rows;
  if (model.levels.count() > 0) throw std::invalid_argument("HAC errors need every level as an indicator.");
  const Index tile = tile_rows(fitted.design);
  Matrix meat;
  std::optional<MovingSums> window;  // runs through the batches, unless one has all the rows
  fitted.source([&](const Batch& batch) {
    if (batch.rows() < fitted.rows.used + fitted.rows.dropped) {
      TileReader reader(fitted.design, batch, model.axes, tile, FittedRows::spare_columns(model, 0));
      return slide(model, reader, tile, 0, 0, batch.rows(), window ? *window : window.emplace(terms, lags));
    }
    const Blocks blocks(batch.rows(), tile, std::max({49152 / terms, 8 * terms, 8 * lags}));
    meat = parallel_reduce(blocks.count(), double(batch.rows() * terms), [&](Index block) {
             return moving_sums_of_block(model, fitted.design, batch, lags, blocks.first(block), blocks.end(block));
           }).matrix;
  });
  if (meat.rows == 0) meat = std::move(window.value()).finish(true).matrix;
  set_sandwich(model, meat, model.cases / df / double(lags + 1));
  return lags;
}

}  // namespace covary
