// One pass over a batch: tiles are reduced into blocks, and blocks are merged in order.
#pragma once

#include <bit>

#include "parallel.hpp"
#include "relay.hpp"
#include "tiles.hpp"

namespace covary {

/// Splits rows into blocks of whole short tiles. The split depends on the data's shape alone. The count is a power of
/// two, or just under, so that even a few blocks share out evenly.
struct Blocks {
  Index rows, block_rows;

  Blocks(Index row_count, Index tile, Index fewest_rows) : rows(row_count) {
    constexpr Index kMostBlocks = 256;
    const auto wanted = Index(std::bit_floor(std::size_t(std::clamp<Index>(rows / fewest_rows, 1, kMostBlocks))));
    block_rows = std::max<Index>(1, (rows + wanted * tile - 1) / (wanted * tile)) * tile;
  }
  Index count() const { return std::max<Index>(1, (rows + block_rows - 1) / block_rows); }
  Index first(Index block) const { return block * block_rows; }
  Index end(Index block) const { return std::min(rows, first(block) + block_rows); }
};

/// The rows of a tile, and the reader that holds them.
struct TileRows {
  const Tile& tile;
  const TileReader& reader;
  Index first, count;  ///< `first` counts from the start of the source.
};

struct Pass {
  Index every = 1;         ///< Reads one tile in this many, for a sample spread over the rows.
  bool quadratic = false;  ///< Whether the work per row grows as the square of the width.
  Index spare = 1;         ///< Columns of scratch after the reader's own.
  Index fewest_rows = 0;   ///< In a block, when its sums are costly to make and merge.
};

/// Runs work on a sample of the rows, or a resample. Returns false if the data would not allow it, or if the work does.
/// A bad row is left for the full pass to report, since a sample may have skipped an earlier one.
template <class Work>
bool on_sample(Work work) {
  try {
    if constexpr (std::is_void_v<decltype(work())>)
      return work(), true;
    else
      return work();
  } catch (const DataError&) {
    return false;
  }
}

/// For passes that only write per-row output.
struct NoSums {
  void merge(NoSums) {}
};

/// Sums in a matrix, whose columns past the last are zeros.
struct MatrixSums {
  Matrix sums;

  auto fields() { return std::tie(sums); }
  void widen(Index columns) {
    if (columns > sums.columns) sums.values.resize(sums.rows * columns), sums.columns = columns;
  }
  void merge(const MatrixSums& other) {
    widen(other.sums.columns);
    for (std::size_t k = 0; k < other.sums.values.size(); ++k) sums.values[k] += other.sums.values[k];
  }
};

template <class Sums>
struct Swept {
  Sums sums;
  RowCount rows;

  auto fields() { return std::tie(sums, rows); }
  void merge(Swept&& other) {
    sums.merge(std::move(other.sums));
    rows.merge(other.rows);
  }
};

/// Calls `add(TileRows, Sums&)` on each tile, starting every block from `make_sums()`.
template <class MakeSums, class Add>
auto reduce_tiles(const Design& design, const Batch& batch, const Axes& axes, Pass pass, MakeSums make_sums, Add add) {
  const Index width = design.width(), rows = batch.rows();
  const bool is_all_products = pass.quadratic && pass.every == 1 && 2 * pass.spare < width;
  const Index tile = is_all_products ? long_tile_rows(design) : tile_rows(design), step = tile * pass.every;
  // A block has sums of its own, and its first tile is not prefetched. So it is long, once there are enough to share.
  const Index ample = std::min(rows / pass.every / 32, 32 * std::max(tile, pass.quadratic * width));
  const Blocks blocks(rows, tile_rows(design) * pass.every,
                      pass.every * std::max({49152 / width, pass.quadratic * 4 * width, pass.fewest_rows, ample}));
  const double row_cost =
      0.4 * double(design.slot_count() + pass.spare) + pass.quadratic * 0.025 * double(width * width);
  // Where the arithmetic is long enough to hide all the reading, prefetches during loading would only stall
  // it.
  const bool prefetch_late = pass.quadratic && width > 24;
  return parallel_reduce(blocks.count(), row_cost * double(rows / pass.every), [&](Index block) {
    TileReader reader(design, batch, axes, std::min(tile, rows), pass.spare);
    auto sums = make_sums();
    for (Index first = blocks.first(block), end = blocks.end(block); first < end; first += step) {
      const Index count = std::min(tile, end - first);
      const Index next_count = blocks.count() > 1 ? std::min(tile, end - first - step) : 0;
      if (!prefetch_late) reader.expect(first + step, next_count);
      const Tile& values = reader.read(first, count);
      if (prefetch_late) reader.expect(first + step, next_count);
      add(TileRows{values, reader, batch.first_row + first, count}, sums);
    }
    return Swept<decltype(sums)>{std::move(sums), reader.seen()};
  });
}

/// As `reduce_tiles`, over every batch of a source.
template <class MakeSums, class Add>
auto reduce_source(const Design& design, const Source& source, const Axes& axes, Pass pass, MakeSums make_sums,
                   Add add) {
  using Sums = decltype(make_sums());
  const auto reduce_own = [&] {
    std::optional<Swept<Sums>> total;
    source([&](const Batch& batch) {
      auto part = reduce_tiles(design, batch, axes, pass, make_sums, add);
      if (total)
        total->merge(std::move(part));
      else
        total = std::move(part);
    });
    if (!total) total = {make_sums(), {}};
    if (source.is_streamed) total->rows.checksum = 0;
    return std::move(*total);
  };
  if constexpr (HasFields<Sums> || (std::is_trivially_copyable_v<Sums> && !std::is_empty_v<Sums>)) {
    return total_of(source, reduce_own);
  } else {
    if (source.relay) throw std::invalid_argument("This pass needs all rows in one process.");
    return reduce_own();
  }
}

}  // namespace covary
