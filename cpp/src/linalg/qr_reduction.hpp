// Reduces weighted rows to the R of their QR factorisation, by the cheapest method that loses no accuracy.
//
// Cross-products take half the arithmetic of Householder reflections, but square the condition number. They
// are accepted only when the measured condition is small. A column that is nearly a combination of earlier
// ones (the response of a close fit, say) first has that combination subtracted, row by row, with multipliers
// from a pilot R; that usually makes the rest well conditioned, and is undone on R afterwards.
#pragma once

#include <tuple>

#include "design/scaling.hpp"
#include "kernels/kernels.hpp"

namespace covary {

/// Adds a tile's cross-products to a lower triangle. A wide tile is shared among any threads that are free.
void add_gram(const Tile& tile, Matrix& sums);

/// The rows seen so far, as cross-products or as a triangle.
struct Products {
  Matrix matrix;
  bool is_triangle = false;

  auto fields() { return std::tie(matrix, is_triangle); }
  void merge(const Products& other);
};

class QrReduction {
 public:
  QrReduction(Index width, bool reflect) : width_(width), reflect_(reflect) {}

  /// With few rows, reflections cost less than checking cross-products would.
  static QrReduction for_rows(Index width, Index rows) {
    constexpr Index kFewRows = 256;
    return {width, rows <= std::max(kFewRows, 2 * width)};
  }

  Products empty() const { return {Matrix(width_, width_), reflect_}; }
  /// Takes the tile's first `width` columns, with weights in column 0, and destroys them.
  void add_tile(Tile tile, bool weighted, Products& products) const;

  /// Chooses the method from the products of a sample.
  void plan(Products sample);
  /// R; or nothing, when the rows must be added again by the method that this has now changed to.
  std::optional<Matrix> finish(Products products);

 private:
  struct PilotCombination {
    Index column;
    std::vector<double> multipliers;  ///< Of the columns up to it. The last is 1.
  };
  void restore(Matrix& r) const;

  Index width_;
  bool reflect_;
  bool replanned_ = false;
  std::vector<PilotCombination> combinations_;
};

/// Folds rows, given one at a time, into a triangle by Householder reflections.
class RowFolder {
 public:
  explicit RowFolder(Matrix r) : r_(std::move(r)), rows_(kRows + 8, r_.rows) {}

  void add(const double* row, Index stride = 1) {
    for (Index j = 0; j < r_.rows; ++j) rows_(count_, j) = row[j * stride];
    if (++count_ == kRows) flush();
  }
  /// Adds the row that stands for a weight, given first, at some means, given after it.
  void add_mean(const double* weight_and_means) {
    const double root = rows_(count_, 0) = std::sqrt(weight_and_means[0]);
    for (Index j = 1; j < r_.rows; ++j) rows_(count_, j) = root * weight_and_means[j];
    if (++count_ == kRows) flush();
  }
  Matrix finish() &&;

 private:
  static constexpr Index kRows = 4 * kRowGroup;
  void flush();

  Matrix r_, rows_;
  Index count_ = 0;
};

/// Replaces r by the R of both triangles' rows.
void merge_triangles(Matrix& r, const Matrix& other);

/// The R of these columns of a triangle; -1 is a column of zeros.
Matrix triangle_of(const Matrix& r, std::span<const Index> columns);

/// A centre this many spreads from the mean costs a triangle four bits.
inline constexpr double kFarCentre = 16;

/// Runs `pass()`, which returns Products, until the method accepts them; and gives their R.
template <class RunPass>
Matrix reduce_to_r(QrReduction& method, RunPass pass) {
  while (true)
    if (std::optional<Matrix> r = method.finish(pass())) return std::move(*r);
}

/// The extent of each column, from the R of [1 X] over this many rows.
std::vector<Extent> extents_of(const Matrix& r, std::int64_t rows);

}  // namespace covary
