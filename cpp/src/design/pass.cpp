#include "design/pass.hpp"

namespace covary {

namespace {

/// Fewer values than this would not repay the cost of a block.
constexpr Index kFewestBlockValues = 49152;
/// Blocks grow to this many tiles, once there are as many blocks for threads to share.
constexpr Index kAmple = 32;
/// Rough times, which decide only how many threads to start.
constexpr double kNanosecondsPerValue = 0.4;
constexpr double kNanosecondsPerProduct = 0.025;
/// Past this width, a tile's products take longer than reading the next.
constexpr Index kArithmeticBoundWidth = 24;

}  // namespace

Schedule Schedule::of(const Design& design, Index rows, const Pass& pass) {
  const Index width = design.width();
  const Index rows_read = rows / pass.every;
  const Index products_per_value = pass.quadratic ? width : 0;
  const bool is_mostly_products = pass.quadratic && pass.every == 1 && 2 * pass.spare < width;
  const Index tile = is_mostly_products ? long_tile_rows(design) : tile_rows(design);
  // Each block makes and merges its sums, and its first tile is not prefetched, so long blocks are better.
  const Index ample = std::min(rows_read / kAmple, kAmple * std::max(tile, products_per_value));
  const Index fewest = std::max({kFewestBlockValues / width, 4 * products_per_value, pass.fewest_rows, ample});
  const double row_cost = kNanosecondsPerValue * double(design.slot_count() + pass.spare) +
                          kNanosecondsPerProduct * double(products_per_value * width);
  return {.tile = tile,
          .blocks = Blocks(rows, tile_rows(design) * pass.every, fewest * pass.every),
          .nanoseconds = row_cost * double(rows_read),
          .prefetch_late = products_per_value > kArithmeticBoundWidth};
}

RowCount count_rows(const Design& design, const Source& source, const Axes& axes) {
  return reduce_source(design, source, axes, {}, [] { return NoSums{}; }, [](const TileRows&, NoSums&) {}).rows;
}

}  // namespace covary
