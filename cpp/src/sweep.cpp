#include "sweep.hpp"

namespace covary {

Schedule Schedule::of(const Design& design, Index rows, const Pass& pass) {
  const Index width = design.width(), rows_read = rows / pass.every;
  const bool is_mostly_products = pass.quadratic && pass.every == 1 && 2 * pass.spare < width;
  const Index tile = is_mostly_products ? long_tile_rows(design) : tile_rows(design);
  // A block has sums of its own, and its first tile is not prefetched. So it is long, once there are enough to share.
  const Index ample = std::min(rows_read / 32, 32 * std::max(tile, pass.quadratic * width));
  const Index fewest = std::max({49152 / width, pass.quadratic * 4 * width, pass.fewest_rows, ample});
  const double row_cost =
      0.4 * double(design.slot_count() + pass.spare) + pass.quadratic * 0.025 * double(width * width);
  return {tile, Blocks(rows, tile_rows(design) * pass.every, fewest * pass.every), row_cost * double(rows_read),
          pass.quadratic && width > 24};
}

RowCount count_rows(const Design& design, const Source& source, const Axes& axes) {
  return reduce_source(design, source, axes, {}, [] { return NoSums{}; }, [](const TileRows&, NoSums&) {}).rows;
}

}  // namespace covary
