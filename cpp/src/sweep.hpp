// One pass over a batch: tiles are reduced into blocks, and blocks are merged in order.
#pragma once

#include "parallel.hpp"
#include "tiles.hpp"

namespace covary {

/// Splits rows into blocks of whole tiles. The split depends on the data's shape alone.
struct Blocks {
  Index rows, block_rows;

  Blocks(Index row_count, Index tile, Index fewest_rows) : rows(row_count) {
    constexpr Index kMostBlocks = 256;
    block_rows = (std::max(fewest_rows, rows / kMostBlocks) + tile - 1) / tile * tile;
  }
  Index count() const { return std::max<Index>(1, (rows + block_rows - 1) / block_rows); }
  Index first(Index block) const { return block * block_rows; }
  Index end(Index block) const { return std::min(rows, first(block) + block_rows); }
};

/// The rows of a tile, and the reader that holds them.
struct TileRows {
  const Tile& tile;
  const TileReader& reader;
  Index first, count;
};

struct Sweep {
  const Design& design;
  const Batch& batch;
  const Axes& axes;
  Index every = 1;         ///< Reads one tile in this many, for a sample spread over the rows.
  bool quadratic = false;  ///< Whether the work per row grows as the square of the width.
};

/// Runs work on a sample, and returns whether it finished. A bad row is left for the full pass to report,
/// since the sample may have skipped an earlier one.
template <class Work>
bool on_sample(Work work) {
  try {
    work();
    return true;
  } catch (const DataError&) {
    return false;
  }
}

/// For passes that only write per-row output.
struct NoSums {
  void merge(NoSums) {}
};

template <class Sums>
struct Swept {
  Sums sums;
  RowCount rows;

  void merge(Swept&& other) {
    sums.merge(std::move(other.sums));
    rows.merge(other.rows);
  }
};

/// Calls `add(TileRows, Sums&)` on each tile, starting every block from `make_sums()`.
template <class MakeSums, class Add>
auto reduce_tiles(const Sweep& sweep, MakeSums make_sums, Add add) {
  const Index width = sweep.design.width(), rows = sweep.batch.rows();
  const Index tile = tile_rows(sweep.design), step = tile * sweep.every;
  const Blocks blocks(rows, step, sweep.every * std::max(65536 / width, sweep.quadratic ? 8 * width : 0));
  const double row_cost = 0.4 * double(sweep.design.slot_count()) + sweep.quadratic * 0.025 * double(width * width);
  // Where the arithmetic is long enough to hide all the reading, prefetches during loading would only stall
  // it.
  const bool prefetch_late = sweep.quadratic && width > 24;
  return parallel_reduce(blocks.count(), row_cost * double(rows / sweep.every), [&](Index block) {
    TileReader reader(sweep.design, sweep.batch, sweep.axes, std::min(tile, rows));
    auto sums = make_sums();
    for (Index first = blocks.first(block), end = blocks.end(block); first < end; first += step) {
      const Index count = std::min(tile, end - first);
      const Index next_count = blocks.count() > 1 ? std::min(tile, end - first - step) : 0;
      if (!prefetch_late) reader.expect(first + step, next_count);
      const Tile& values = reader.read(first, count);
      if (prefetch_late) reader.expect(first + step, next_count);
      add(TileRows{values, reader, first, count}, sums);
    }
    return Swept<decltype(sums)>{std::move(sums), reader.seen()};
  });
}

/// As `reduce_tiles`, over every batch of a source.
template <class MakeSums, class Add>
auto reduce_source(const Design& design, const Source& source, const Axes& axes, Index every, bool quadratic,
                   MakeSums make_sums, Add add) {
  std::optional<Swept<decltype(make_sums())>> total;
  source([&](const Batch& batch) {
    auto part = reduce_tiles({design, batch, axes, every, quadratic}, make_sums, add);
    if (total)
      total->merge(std::move(part));
    else
      total = std::move(part);
  });
  return total ? std::move(*total) : Swept<decltype(make_sums())>{make_sums(), {}};
}

}  // namespace covary
