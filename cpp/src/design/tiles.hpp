// Runs a design on a batch, one cache-sized tile at a time.
#pragma once

#include <memory>

#include "kernels/kernels.hpp"

namespace covary {

inline constexpr Index kMostTileRows = 512;

/// Rows per tile: as many as keep a narrow design in the first-level cache and a wide one in the second.
Index tile_rows(const Design& design);
/// For cross-products, which have a cost for each pair of columns in each tile, and do their own cache blocking.
Index long_tile_rows(const Design& design);

class TileReader {
 public:
  /// No read may ask for more than `capacity` rows.
  TileReader(const Design& design, const Batch& batch, const Axes& axes, Index capacity, Index spare_columns = 1);
  TileReader(const TileReader&) = delete;

  /// The model's columns in working units. Column 0 is the weight. Rows left out are zero in every column.
  /// Throws on an infinite value, an undefined transform or a negative weight.
  const Tile& read(Index first, Index count);

  /// Names the rows that will be read next, for kernels to prefetch.
  void expect(Index first, Index count);

  const Design& design() const { return design_; }
  const RowCount& seen() const { return seen_; }
  /// An input as last read; in the data's units unless it is also a model column.
  const double* input(Index k) const { return slot(design_.slot(design_.inputs()[k])); }
  /// Each row's level of the absorbed factor as last read, padded like the tile; -1 where the row is left out.
  const std::int32_t* levels() const { return levels_.data(); }
  /// The same for its group.
  const std::int32_t* groups() const { return groups_.data(); }
  /// The group of a row that need not be in use, or -1.
  std::int32_t group_of(Index row) const;
  /// The bad rows of the last read, where the design has groups.
  std::span<const Index> faults() const { return faults_; }
  /// Scratch columns, which follow the design's slots in the tile.
  double* spare(Index k = 0) const { return slot(design_.slot_count() + k); }
  /// Whether the last read left missing values in place, as it does for a design that keeps incomplete rows.
  bool has_gaps() const { return has_gaps_; }
  /// How many rows the last read left out.
  Index dropped() const { return dropped_; }

 private:
  /// Inputs that lie side by side in a row-major array and go to adjacent slots.
  struct Run {
    Index first_input, inputs;
    const double* doubles;  ///< The whole column, if it can be read where it lies.
  };

  double* slot(Index k) const { return tile_.column(k); }
  void find_runs();
  /// Returns the columns that it left where they lie, to be transposed as they are standardised.
  RowMajor fill(const Tile& slots, Index first, Index count);
  /// Marks the rows whose frequency is no whole number as bad. Returns whether there is none.
  bool mark_fractions(Index count);
  Index drop_unusable(Index first, Index count);
  void read_codes(Index step, Index code_count, std::vector<std::int32_t>& codes) const;
  void find_levels();

  const Design& design_;
  const Batch& batch_;
  std::vector<Scaling> scalings_;    ///< One per slot.
  std::vector<Index> late_origins_;  ///< The slots of operands that have an origin, but are not loaded with it.
  std::vector<Run> runs_;
  std::unique_ptr<double[]> storage_;
  std::vector<const double*> values_;  ///< Where each slot's values are before they are standardised.
  std::vector<Lookahead::Span> spans_;
  Lookahead ahead_;
  Tile tile_;
  RowCount seen_;
  std::vector<std::int32_t> levels_, groups_;
  std::vector<Index> faults_;
  Index work_since_poll_ = 0, dropped_ = 0;
  bool has_gaps_ = false;
};

}  // namespace covary
