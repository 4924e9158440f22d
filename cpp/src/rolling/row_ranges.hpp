// Reads consecutive rows for the rolling kernels.
#pragma once

#include "design/tiles.hpp"

namespace covary {

/// A range lasts until the next read.
class RowRangeReader {
 public:
  RowRangeReader(const Design& design, const Batch& batch, const Axes& axes);

  /// The model's columns, scaled. Rows left out are zero, and bad rows throw.
  RowRange read(Index first, Index end);
  /// The two inputs of a correlation as they are, in place if possible.
  RowRange read_pair(Index first, Index end);

 private:
  double* buffer(Index column, Index count);
  bool add_remainders(Index j, Index first, Index count, double scale);
  void mark_zero_weights(Index first, Index count);

  const Design& design_;
  const Batch& batch_;
  const Axes& axes_;
  std::optional<TileReader> tiles_;
  Index capacity_ = 0;
  std::vector<const double*> columns_;
  std::vector<std::vector<double>> buffers_;
  std::vector<std::uint64_t> integers_;
};

}  // namespace covary
