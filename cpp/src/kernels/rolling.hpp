// The loops behind rolling fits. No row is ever taken out of a sum. Consecutive windows that share some rows form a
// run, and each is put together from three parts that lie wholly inside it:
//
//     tail_first        tail_end                 head      first          end
//         |---- tail -------|------ middle --------|-------- head ---------|
//         summed backwards    whole blocks, from     summed forwards
//                             a tree of states
//
// A kernel works on as many runs at once as a vector has lanes.
#pragma once

#include "covary/axis.hpp"
#include "covary/rolling.hpp"
#include "linalg/tolerances.hpp"

namespace covary {

/// A sum of squares is trusted if centring shrinks it by less than this, and leaves it too large to underflow.
inline constexpr double kMostCancellation = 64;
inline constexpr double kLeastSum = 1e-140;

/// The windows that end at rows `first` to `end`. Rows before row 0 count as missing.
struct Run {
  Index tail_first, tail_end, head, first, end;
};

/// Some consecutive rows. Their columns are the weight, a flag for rows given a weight of zero, the values (the
/// response last), and then what rounding to a double took from each value. A null column is zero.
struct RowRange {
  enum : Index { kWeight, kExcused, kValues };

  Index first = 0, end = 0;
  const double* const* columns = nullptr;
  bool has_remainders = false;
  const std::byte* next[2] = {};  ///< Where the rows of a pair go on, in the caller's memory.
  Index next_stride[2] = {};
};

/// Where a state keeps its numbers. A column's mean is its anchor, which is its value in the heaviest row, plus its
/// offset. The R factor of the centred columns comes last, packed by columns.
struct StateLayout {
  enum Entry : Index { kUsed, kComplete, kWeight, kHeaviest, kAnchors };

  Index width;  ///< The predictors and the response.

  constexpr Index offsets() const { return kAnchors + width; }
  constexpr Index column(Index j) const { return kAnchors + 2 * width + j * (j + 1) / 2; }
  constexpr Index size() const { return column(width); }
};

/// What is the same for every run of a call.
struct Rolling {
  StateLayout layout;
  bool is_correlation, has_intercept;
  Index min_rows;
  const Design* design;
  const Axis* axes;  ///< By model column, as is the next. They have no shift.
  const Precision* precision;
  std::span<const Cofactor> cofactors;  ///< Of the interactions that have an origin.
  Index block;                          ///< Rows in a leaf of the tree.
  Index period;                         ///< If not 0, a run is a series of runs of this many rows.
  Index leaves;
  double* tree;  ///< State i joins states 2i and 2i + 1; the leaves start at `leaves`.
  double* out;
  Index out_stride;
};

/// Writes one window's figures by the ordinary solver. Its state and its figures have an entry every `stride` doubles.
void solve_window(const Rolling& rolling, const double* state, double* figures, Index stride);

struct RunGroup {
  std::span<const Run> list;
  RowRange tails, heads;
  const Index* starts;  ///< Of each window, from the first run's on. Null if they slide a row at a time, or stay at 0.
};

struct RollingKernels {
  Index lanes;
  /// The doubles of scratch that the others need, for tails and heads of up to these lengths.
  Index (*room)(const Rolling& rolling, Index tail_rows, Index head_rows);
  /// Whether any value is as large as `size`. The rows are padded as a tile's are.
  bool (*has_as_large)(const double* values, Index rows, double size);
  /// Writes what the values lost when 64-bit integers were rounded, divided and scaled.
  void (*remainders)(const std::uint64_t* ordered, const Encoding& encoding, double scale, const double* values,
                     Index rows, double* out);
  /// Writes the leaf of each block of the rows.
  void (*summarise)(const Rolling& rolling, const RowRange& rows, double* scratch);
  /// Writes the states above the leaves.
  void (*grow_tree)(const Rolling& rolling, double* scratch);
  /// Writes each window's figures by orthogonal transformations, which suit any data.
  void (*fit)(const Rolling& rolling, const RunGroup& runs, double* scratch);
  /// Writes correlations from sums of products, of rows that are unscaled and NaN where missing. Returns false if
  /// any sum cancelled or left the range of a double.
  bool (*correlate)(const Rolling& rolling, const RunGroup& runs, double* scratch);
};

}  // namespace covary
