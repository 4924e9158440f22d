// One pass over a batch: tiles are reduced into blocks, and blocks are merged in order.
#pragma once

#include "data/replay.hpp"
#include "design/tiles.hpp"
#include "linalg/dense.hpp"
#include "runtime/parallel.hpp"

namespace covary {

/// The rows of a tile, and the reader that holds them.
struct TileRows {
  const Tile& tile;
  const TileReader& reader;
  Index first, count;  ///< `first` counts from the start of the source.

  double* weights() const { return tile.column(kWeightColumn); }
  const double* response() const { return tile.column(reader.design().response_column()); }
  /// The tile without its response: the weights, then the predictors.
  Tile predictors() const {
    return {tile.data, tile.stride, tile.rows, reader.design().coefficient_count(), tile.ahead};
  }
};

struct Pass {
  Index every = 1;         ///< Reads one tile in this many, for a sample spread over the rows.
  bool quadratic = false;  ///< Whether the work per row grows as the square of the width.
  Index spare = 1;         ///< Columns of scratch after the design's.
  Index fewest_rows = 0;   ///< In a block, when its sums are costly to make and merge.
};

/// How a pass cuts a batch and reads it.
struct Schedule {
  Index tile;  ///< Its rows.
  Blocks blocks;
  double nanoseconds;
  /// Where the arithmetic is long enough to hide all the reading, prefetches during loading would only stall it.
  bool prefetch_late;

  static Schedule of(const Design& design, Index rows, const Pass& pass);
};

/// Runs work on a sample of the rows, or a resample. Returns false if the data would not allow it, or if the work does.
/// A bad row is left for the full pass to report, since a sample may have skipped an earlier one.
template <class Work>
bool on_sample(Work work) {
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return true;
    } else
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
    if (columns > sums.columns) {
      sums.values.resize(sums.rows * columns);
      sums.columns = columns;
    }
  }
  void merge(const MatrixSums& other) {
    widen(other.sums.columns);
    add_to(sums.values, other.sums.values);
  }
};

template <class Sums>
struct PassTotal {
  Sums sums;
  RowCount rows;

  auto fields() { return std::tie(sums, rows); }
  void merge(PassTotal&& other) {
    sums.merge(std::move(other.sums));
    rows.merge(other.rows);
  }
};

/// Calls `add(TileRows, Sums&)` on each tile, starting every block from `make_sums()`.
template <class MakeSums, class Add>
auto reduce_tiles(const Design& design, const Batch& batch, const Axes& axes, Pass pass, MakeSums make_sums, Add add) {
  const Schedule schedule = Schedule::of(design, batch.rows(), pass);
  const Blocks& blocks = schedule.blocks;
  const Index tile = schedule.tile;
  const Index step = tile * pass.every;
  return parallel_reduce(blocks.count(), schedule.nanoseconds, [&](Index block) {
    TileReader reader(design, batch, axes, std::min(tile, blocks.rows), pass.spare);
    auto sums = make_sums();
    for (Index first = blocks.first(block), end = blocks.end(block); first < end; first += step) {
      const Index count = std::min(tile, end - first);
      const Index next_count = blocks.count() > 1 ? std::min(tile, end - first - step) : 0;
      if (!schedule.prefetch_late) reader.expect(first + step, next_count);
      const Tile& values = reader.read(first, count);
      if (schedule.prefetch_late) reader.expect(first + step, next_count);
      add(TileRows{values, reader, batch.first_row + first, count}, sums);
    }
    return PassTotal<decltype(sums)>{std::move(sums), reader.seen()};
  });
}

/// As `reduce_tiles`, over every batch of a source.
template <class MakeSums, class Add>
auto reduce_source(const Design& design, const Source& source, const Axes& axes, Pass pass, MakeSums make_sums,
                   Add add) {
  using Sums = decltype(make_sums());
  const auto reduce_local = [&] {
    std::optional<PassTotal<Sums>> total;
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
    return total_of(source, reduce_local);
  } else {
    if (source.replay) throw std::invalid_argument("This pass needs all rows in one process.");
    return reduce_local();
  }
}

/// A pass that only checks the rows, and gives their count and checksum.
RowCount count_rows(const Design& design, const Source& source, const Axes& axes);

}  // namespace covary
