// The table of per-row loops. They are written once, in the .inc files, and compiled per instruction set.
#pragma once

#include <cstdint>

#include "covary/axis.hpp"
#include "covary/design.hpp"
#include "covary/family.hpp"
#include "kernels/rolling.hpp"

namespace covary {

/// A tile's rows are padded with zeros to a multiple of this: four of the widest vectors.
inline constexpr Index kRowGroup = 32;
constexpr Index padded(Index rows) { return (rows + kRowGroup - 1) / kRowGroup * kRowGroup; }
/// Rows are hashed this many at a time, so passes agree on a checksum if their tiles are multiples of it.
inline constexpr Index kHashedRows = 64;
inline constexpr Index kCacheLine = 64;
/// The most bits in a digit, and the most values, that `digit_inversions` takes.
inline constexpr int kDigitBits = 10;
inline constexpr Index kMostDigits = 65535;

/// The most columns that `solve_draws` takes.
inline constexpr Index kMostDrawnColumns = 96;
/// Where row i of column j lies, in a lower triangle packed by columns.
constexpr Index packed_place(Index i, Index j, Index width) { return j * width - j * (j + 1) / 2 + i; }

/// The memory of the next tile. Kernels request it a line at a time, so reading overlaps arithmetic.
struct Lookahead {
  struct Span {
    std::uintptr_t at = 0, end = 0, step = 0;
  };
  Span span;
  const Span* next = nullptr;  ///< The list ends with an empty span.
};

/// A few rows of the model's columns, in cache.
struct Tile {
  double* data;
  Index stride;   ///< Between columns.
  Index rows;     ///< With padding.
  Index columns;  ///< Those in use.
  Lookahead* ahead;

  double* column(Index j) const { return data + j * stride; }
};

/// Adjacent columns of floats in a row-major array: two or more, or none.
struct RowMajor {
  const void* data = nullptr;
  Index stride = 0;  ///< Between rows, in bytes.
  Index columns = 0;
  Type type = Type::float64;
};

/// An axis as the loops apply it: working = (value - origin) * scale + offset.
struct Scaling {
  double origin = 0;
  double scale = 1;
  double offset = -0.0;
};

struct Inspection {
  std::uint64_t checksum;  ///< Of the values and their positions.
  double farthest;         ///< The largest sum of a row's working values.
  bool all_usable;         ///< Every row is finite and has a positive weight.
};

struct PairSums {
  double n = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;

  void merge(const PairSums& other, double times = 1) {
    n += times * other.n;
    x += times * other.x;
    y += times * other.y;
    xx += times * other.xx;
    xy += times * other.xy;
    yy += times * other.yy;
  }
};

/// A squared Mahalanobis distance: along dx^2 + across (dy - slope dx)^2, from the centre (x, y).
struct Ellipse {
  double x, y, slope, along, across;
};
/// The squared distance beyond which Huber's weights fall.
inline constexpr double kHuberLimit = 3;

/// Weighted Deming regression's estimate of a point's true value, per_x x + per_y y + constant; and the centre that
/// its sums are taken about.
struct TrueValue {
  double per_x, per_y, constant, x_shift, y_shift;
};

/// A value per row of a tile. `weight` may be where `prior` is, and `score` where `link` is.
struct ScoreColumns {
  const double* link;
  const double* response;
  const double* prior;  ///< The row's weight in the data.
  double* weight;       ///< Written: the working weight of IRLS, such as prior p (1 - p).
  double* score;        ///< Written: the slope of the log likelihood in the link, such as prior (y - p).
};

/// A value per row of a tile, as FittedRows has them.
struct RowFits {
  const double *prior, *weight, *response, *link, *score;
};

struct FitSummary {
  double rank, df, dispersion_root;
  bool estimates_dispersion;
};

/// The columns that an influence kernel writes. The last is the first of one per term.
enum Measure : Index { kPearson, kLeverage, kStandardised, kStudentised, kCooksDistance, kDffits, kDfbetas };

/// The loops of one family. Rows are padded as a tile's are.
struct FamilyKernels {
  LikelihoodSums (*scores)(const ScoreColumns& columns, Index rows);
  /// Turns each link into a mean.
  void (*inverse_link)(double* link, Index rows);
  /// Writes a column per Measure. On the way in, kLeverage has the leverage per unit of weight, and any columns from
  /// kDfbetas on have each term's change per unit of score.
  void (*influence)(const Tile& tile, const RowFits& fits, const FitSummary& fit);
};

/// Leverage this close to 1 is 1: the fit passes through the row whatever its response.
inline constexpr double kFullLeverage = 1 - 1e-10;

/// An unevaluated sum, which holds about 32 digits.
struct DoubleDouble {
  double high = 0, low = 0;
};

struct Kernels {
  const char* name;

  /// Decodes a chunk of native byte order, with its null value and byte mask.
  void (*convert)(const Chunk& chunk, const Encoding& encoding, double origin, double* out);
  /// Copies some rows into columns of doubles.
  void (*transpose)(const RowMajor& from, Index rows, double* out, Index out_stride);
  /// Runs one step of a design.
  void (*apply)(const Step& step, const double* left, const double* right, Index rows, double* out);
  /// Fills the tile with `values` in working units, and makes the weight negative in rows that are not
  /// finite. With no values for column 0, the weights are 1. Those of the next columns come from `leading`.
  /// `position` is that of the first row in its source.
  Inspection (*standardise)(const Tile& tile, const double* const* values, const RowMajor& leading,
                            const Scaling* scalings, Index position);
  /// Replaces the weights in column 0 by their roots, and multiplies the other columns by those.
  void (*weigh)(const Tile& tile);
  /// Extends a range to the values that have a positive weight.
  void (*widen_range)(const double* values, const double* weights, Index rows, double& low, double& high);
  /// Writes each code as an integer, or -1 where the weight is not positive. Returns whether the rest are from 0 to
  /// below `end`.
  bool (*read_codes)(const double* codes, const double* weights, Index rows, double end, std::int32_t* out);
  /// Sum of the logarithms of the positive values.
  double (*sum_logs)(const double* values, Index rows);

  /// Sums in working units, over the rows where neither value is NaN.
  PairSums (*pair_sums)(const double* x, const double* y, Index rows, const Axis& x_axis, const Axis& y_axis);
  /// The rows are padded as a tile's are.
  PairSums (*weighted_pair_sums)(const double* x, const double* y, const double* weights, Index rows);
  /// About the ellipse's centre, with Huber's weights: min(1, limit / d^2) on products, and its root on the rest.
  PairSums (*huber_sums)(const double* x, const double* y, Index rows, const Ellipse& ellipse);
  /// With weights of 1 / true value^2.
  PairSums (*deming_sums)(const double* x, const double* y, Index rows, const TrueValue& truth);
  /// y - slope x in double-double.
  void (*exact_residuals)(const double* x, const double* y, Index rows, double slope, double* high, double* low);
  /// out = constant + the tile's columns from `first` on, times their coefficients.
  void (*combine)(const Tile& tile, Index first, const double* coefficients, double constant, double* out);
  /// Writes the tile times a matrix with a row per column of the tile. `out` has the tile's stride.
  void (*multiply)(const Tile& tile, const Matrix& matrix, double* out);
  /// Writes each row's sum of squares.
  void (*row_squares)(const Tile& tile, double* out);
  /// Over the `listed` rows of a row-major table, takes each column's count, sum and sum of squares, skipping NaN.
  /// Adds them to the three runs of `width` in `out`; or, given `totals` laid out alike, adds the totals less them.
  void (*sum_rows)(const double* table, Index width, std::span<const std::int32_t> listed, const double* totals,
                   double* out);
  /// Pairs in which the earlier value has the larger digit, the digit being (value >> shift) & mask.
  std::int64_t (*digit_inversions)(const std::uint32_t* values, Index count, int shift, std::uint32_t mask);
  /// Adds to sums[j] the product of `values` with column j, for each column from `first` on.
  void (*project_columns)(const Tile& tile, Index first, const double* values, double* sums);
  /// Adds to sums[0] the sum of `values`, and to sums[j] their product with column j.
  void (*project)(const Tile& tile, const double* values, double* sums);
  /// Adds the tile's cross-products to the lower triangle of a column-major matrix.
  /// Its columns are dealt into `parts`, which threads can share, and this does one of them.
  void (*gram)(const Tile& tile, Index part, Index parts, double* sums);
  void (*weighted_gram)(const Tile& tile, const double* weights, double* sums);
  /// Each row of the tile is the packed triangle of the products of `width` columns. Regresses the last on the others:
  /// the triangle's last row becomes the coefficients, and its diagonal the squares left after the earlier columns.
  /// The last of those is 0 if any has cancelled.
  void (*solve_draws)(const Tile& products, Index width);
  /// Folds the tile, which it destroys, into a column-major upper triangle.
  void (*householder)(const Tile& tile, double* r);
  /// In double-double: r = last column - X b; adds X'Wr to `gradient` and returns r'Wr.
  double (*exact_gradient)(const Tile& tile, const double* coefficients, DoubleDouble* gradient);

  FamilyKernels gaussian;
  FamilyKernels binomial;
  RollingKernels rolling;
};

/// The table for the instruction set in use.
const Kernels& kernels();

}  // namespace covary
