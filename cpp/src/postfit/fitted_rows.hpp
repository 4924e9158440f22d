// What passes after a fit share: each row's link, weight, score and leverage.
#pragma once

#include "covary/linear_model.hpp"
#include "design/pass.hpp"

namespace covary {

/// Writes the tile times `root` to `product`, and each row's squared length to `squares`.
void squared_lengths(const Tile& tile, const Matrix& root, double* product, double* squares);

/// Column 0 of the tile must be the constant. `free` is null, or as `partial_out` wrote it.
void write_links(const LinearModel& model, const Tile& tile, const std::int32_t* free, double* out);

/// A tile of fitted rows. Every quantity is in working units, and is 0 in the rows left out, the link aside.
class FittedRows {
 public:
  /// The spare columns it takes. They come after the `reserved` that the caller may use.
  static Index spare_columns(const LinearModel& model, Index reserved) { return reserved + 5 + model.root.columns; }

  FittedRows(const LinearModel& model, const TileRows& rows, Index reserved);

  /// Fills `whitened`, the rows times the model's root, and returns each row's leverage per unit of weight.
  const double* unit_leverage();
  /// The same, times the weight. It overwrites that.
  const double* leverage();
  /// Where weights are frequencies, makes the weights and scores those of one of each row's cases.
  void take_one_case();

  const Index first, count;
  Tile predictors;  ///< Column 0 is 1. Any levels of the model are partialled out.
  const double* const response;
  double *const prior, *const link;
  double* const weight;  ///< The working weight; see ScoreColumns.
  double* const score;   ///< Likewise.
  Tile whitened;
  std::int32_t free_levels[kMostTileRows];  ///< If the model has levels: as `partial_out` writes them.

 private:
  const LinearModel& model_;
  double* const leverage_;
};

/// Calls `add(FittedRows&, TileReader, Sums&)` on each tile, and throws if the rows are not those that were fitted.
template <class MakeSums, class Add>
auto reduce_fitted(const LinearModel& model, const Design& design, const Source& source, const RowCount& fitted,
                   Pass pass, MakeSums make_sums, Add add) {
  const Index reserved = pass.spare;
  pass.spare = FittedRows::spare_columns(model, reserved);
  auto total = reduce_source(design, source, model.axes, pass, make_sums, [&](const TileRows& tile, auto& sums) {
    FittedRows rows(model, tile, reserved);
    add(rows, tile.reader, sums);
  });
  require_same_rows(fitted, total.rows);
  return std::move(total.sums);
}

}  // namespace covary
