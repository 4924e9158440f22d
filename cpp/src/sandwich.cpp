// The meat of each sandwich is a sum of squares of score vectors, so it is held as their R factor and never formed.
#include "covary/sandwich.hpp"

#include <cmath>

#include "dense.hpp"
#include "fitted_rows.hpp"
#include "messages.hpp"
#include "triangulation.hpp"

namespace covary {
namespace {

double residual_df(const LinearModel& model, const Fitted& fitted) {
  const double df = fitted.cases - double(model.kept.size());
  if (df <= 0)
    throw DataError("Robust standard errors need more cases than the model's " + std::to_string(model.kept.size()) +
                    " terms.");
  return df;
}

void set_sandwich(LinearModel& model, const Matrix& meat, double factor) {
  model.sandwich = transposed(product(meat, model.root));
  scale_by(model.sandwich, std::sqrt(factor));
}

/// A column per cluster: the sums of its scores, then its count of rows.
struct ClusterSums {
  Matrix sums;

  void merge(const ClusterSums& other) {
    for (std::size_t k = 0; k < sums.values.size(); ++k) sums.values[k] += other.sums.values[k];
  }
};

/// Bartlett's weights make the meat the sum of squares of moving sums of lags + 1 scores, over lags + 1.
class MovingSums {
 public:
  MovingSums(Index terms, Index lags) : recent_(terms, lags + 1), total_(terms), folder_(Matrix(terms, terms)) {}

  /// Moves on by one row, whose score is `factor` times the values.
  void add(const double* values, Index stride, double factor, bool is_own) {
    double* oldest = recent_.column(place_);
    for (Index j = 0; j < recent_.rows; ++j) {
      const double score = factor * values[j * stride];
      total_[j] += score - oldest[j];
      oldest[j] = score;
    }
    if (++place_ == recent_.columns) place_ = 0;
    if (is_own) folder_.add(total_.data());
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

Products moving_sums_of_block(const LinearModel& model, const Design& design, const Batch& batch, Index lags,
                              Index first, Index end) {
  const Index tile = tile_rows(design);
  TileReader reader(design, batch, model.axes, tile, FittedRows::spare_columns(model, 0));
  Index start = first;  // far enough back to fill the window
  while (start > 0 && reader.seen().used < lags) reader.read(start -= tile, tile);
  MovingSums window(design.predictors() + 1, lags);
  for (Index at = start; at < end; at += tile) {
    const Index count = std::min(tile, end - at);
    reader.expect(at + tile, std::min(tile, end - at - tile));
    const FittedRows rows(model, {reader.read(at, count), reader, at, count}, 0);
    for (Index i = 0; i < count; ++i)
      if (rows.prior[i] > 0) window.add(rows.predictors.data + i, rows.predictors.stride, rows.score[i], at >= first);
  }
  return std::move(window).finish(end == batch.rows());
}

}  // namespace

void allow_for_heteroscedasticity(LinearModel& model, const Fitted& fitted, int variant) {
  const double df = residual_df(model, fitted);
  Triangulation method(model.root.rows, false);
  const auto add = [&](FittedRows& rows, const TileReader&, Products& products) {
    double* squares = rows.predictors.column(0);
    const double* leverage = variant >= 2 ? rows.leverage() : nullptr;
    for (Index i = 0; i < rows.count; ++i) squares[i] = rows.score[i] * rows.score[i];
    // A frequency stands for that many cases, each with a score of its own.
    for (Index i = 0; model.is_logistic && i < rows.count; ++i) squares[i] /= rows.prior[i] > 0 ? rows.prior[i] : 1;
    for (Index i = 0; leverage && i < rows.count; ++i) {
      if (leverage[i] > kFullLeverage)
        throw DataError("HC" + std::to_string(variant) + " is undefined: row " + std::to_string(rows.first + i) +
                        " (counting from 0) has a leverage of 1, so it alone decides a coefficient. Use HC1, or leave "
                        "out that row or the term that singles it out.");
      squares[i] /= variant == 2 ? 1 - leverage[i] : (1 - leverage[i]) * (1 - leverage[i]);
    }
    method.absorb(rows.predictors, true, products);
  };
  const Matrix meat = triangulate(method, [&] {
    return reduce_fitted(
        model, fitted.design, fitted.source, fitted.rows, {.quadratic = true, .spare = 0},
        [&] { return method.empty(); }, add);
  });
  set_sandwich(model, meat, (variant == 1 ? fitted.cases / df : 1) * (model.is_logistic ? model.axes[0].scale : 1));
}

Index allow_for_clusters(LinearModel& model, const Fitted& fitted, Index input, Index codes) {
  const double df = residual_df(model, fitted);
  const Index terms = model.root.rows;
  const auto add = [&](const FittedRows& rows, const TileReader& reader, ClusterSums& clusters) {
    const double* cluster = reader.input(input);
    for (Index i = 0; i < rows.count; ++i) {
      if (!(rows.prior[i] > 0)) continue;
      if (!(cluster[i] >= 0 && cluster[i] < double(codes)))
        throw std::invalid_argument("A cluster code is out of range.");
      double* sums = clusters.sums.column(Index(cluster[i]));
      const double score = rows.score[i];
      for (Index j = 0; j < terms; ++j) sums[j] += score * rows.predictors.column(j)[i];
      ++sums[terms];
    }
  };
  const Matrix sums = reduce_fitted(
                          model, fitted.design, fitted.source, fitted.rows, {.spare = 0, .fewest_rows = 8 * codes},
                          [&] { return ClusterSums{Matrix(terms + 1, codes)}; }, add)
                          .sums;
  RowFolder folder(Matrix(terms, terms));
  Index clusters = 0;
  for (Index code = 0; code < codes; ++code)
    if (sums(terms, code) > 0) folder.add(sums.column(code)), ++clusters;
  const std::string name = quoted(fitted.design.steps()[fitted.design.inputs()[input]].name);
  if (clusters < 2)
    throw DataError("All rows in use are in one cluster of " + name +
                    ". Cluster errors need at least two, and are reliable only with a few dozen.");
  set_sandwich(model, std::move(folder).finish(), double(clusters) / double(clusters - 1) * (fitted.cases - 1) / df);
  if (!(norm(model.sandwich.values.data(), std::ssize(model.sandwich.values)) >= 1e-7 * model.dispersion_root))
    throw DataError("Cluster errors are undefined: the model fits each cluster of " + name +
                    " separately, so nothing varies between them. Cluster by something else, or use HC3.");
  return clusters;
}

void allow_for_autocorrelation(LinearModel& model, const Fitted& fitted, Index lags) {
  const double df = residual_df(model, fitted);
  if (lags < 0 || lags >= fitted.rows.used)
    throw DataError("`lags` is " + std::to_string(lags) + ", but must be less than the " + rows_text(fitted.rows.used) +
                    " in use.");
  const Index terms = model.root.rows;
  Matrix meat;
  fitted.source([&](const Batch& batch) {
    if (meat.rows > 0) throw std::invalid_argument("HAC errors need all rows in one batch.");
    const Blocks blocks(batch.rows(), tile_rows(fitted.design), std::max({49152 / terms, 8 * terms, 8 * lags}));
    meat = parallel_reduce(blocks.count(), double(batch.rows() * terms), [&](Index block) {
             return moving_sums_of_block(model, fitted.design, batch, lags, blocks.first(block), blocks.end(block));
           }).matrix;
  });
  set_sandwich(model, meat, fitted.cases / df / double(lags + 1));
}

}  // namespace covary
