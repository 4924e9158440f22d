#include "postfit/fitted_rows.hpp"

#include "absorb/levels.hpp"

namespace covary {

void squared_lengths(const Tile& tile, const Matrix& root, double* product, double* squares) {
  kernels().multiply(tile, root, product);
  kernels().row_squares({product, tile.stride, tile.rows, root.columns, tile.ahead}, squares);
}

void write_links(const LinearModel& model, const Tile& tile, const std::int32_t* free, double* out) {
  kernels().combine(tile, free ? 0 : 1, model.coefficients.data(), free ? 0 : model.coefficients[0], out);
  for (Index i = 0; free && i < tile.rows; ++i)
    if (free[i] >= 0) out[i] += model.levels.means(tile.columns, free[i]);
}

FittedRows::FittedRows(const LinearModel& model, const TileRows& rows, Index reserved)
    : first(rows.first),
      count(rows.count),
      predictors(rows.predictors()),
      response(rows.response()),
      prior(rows.reader.spare(reserved)),
      link(rows.reader.spare(reserved + 1)),
      weight(rows.reader.spare(reserved + 2)),
      score(rows.reader.spare(reserved + 3)),
      whitened{rows.reader.spare(reserved + 5), rows.tile.stride, rows.tile.rows, model.root.columns, rows.tile.ahead},
      model_(model),
      leverage_(rows.reader.spare(reserved + 4)) {
  const Index size = predictors.rows;
  double* constant = predictors.column(0);
  std::copy_n(constant, size, prior);
  for (Index i = 0; i < size; ++i) constant[i] = constant[i] > 0 ? 1.0 : 0.0;
  const bool has_levels = model.levels.count() > 0;
  if (has_levels) partial_out(predictors, rows.reader.levels(), model.levels, free_levels);
  write_links(model, predictors, has_levels ? free_levels : nullptr, link);
  model.family->kernels().scores({.link = link, .response = response, .prior = prior, .weight = weight, .score = score},
                                 size);
}

void FittedRows::take_one_case() {
  for (Index i = 0; i < count; ++i) {
    const double share = prior[i] > 0 ? model_.unit_weight / prior[i] : 0;
    score[i] *= share;
    weight[i] *= share;
    prior[i] *= share;
  }
}

const double* FittedRows::unit_leverage() {
  squared_lengths(predictors, model_.root, whitened.data, leverage_);
  for (Index i = 0; model_.levels.count() > 0 && i < count; ++i)
    if (free_levels[i] >= 0) leverage_[i] += 1 / model_.levels.means(0, free_levels[i]);
  return leverage_;
}

const double* FittedRows::leverage() {
  unit_leverage();
  for (Index i = 0; i < predictors.rows; ++i) leverage_[i] *= weight[i];
  return leverage_;
}

}  // namespace covary
