// The sums of every pair of columns, over the rows where both are present, from one pass.
#pragma once

#include "kernels/kernels.hpp"

namespace covary {

/// Cross-products are taken with gaps as zeros. What else a pair needs is each column's count, sum and sum of squares
/// over the rows where its partner is present: a tile's totals less the partner's few missing rows.
class AllPairSums {
 public:
  AllPairSums(const Design& design, const Batch& batch);

  /// In working units, for predictors i >= j, counted from 0.
  PairSums of(Index i, Index j) const;
  const Axis& axis(Index j) const { return axes_[j + 1]; }
  bool has_gaps() const { return by_partner_.rows > 0; }
  /// With no gaps: the sum of a predictor, and its products with itself and those after it.
  double sum(Index j) const { return products_(j + 1, 0); }
  double* products(Index j) { return products_.column(j + 1) + 1; }
  /// Gives up the predictors' products, or what was written over them, as a lower triangle.
  Matrix take_products();

 private:
  Axes axes_;
  Matrix products_, by_partner_;  ///< The second is empty when there are no gaps.
};

}  // namespace covary
