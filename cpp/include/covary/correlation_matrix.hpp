// The correlation of every pair of columns.
#pragma once

#include <string>

#include "covary/orderings.hpp"
#include "covary/source.hpp"

namespace covary {

enum class CorrelationMethod { pearson, spearman, kendall };

/// Symmetric matrices. An estimate is NaN where its pair has under three rows or a constant column.
struct CorrelationMatrix {
  Matrix estimate;
  Matrix n;  ///< A single entry when all pairs have the same rows.
  /// As in RankCorrelation, for the pairs that were ranked again on their common rows; empty if there are none.
  Matrix statistic, is_untied;
  Matrix least_p = {};  ///< Two-sided, for the same pairs; empty too if no column has a tie.
  /// For Spearman, if any column has a tie: each one's, from which `least_spearman_p` serves the other pairs.
  std::vector<TiePattern> ties = {};

  double rows_of(Index i, Index j) const { return n.rows == 1 ? n(0, 0) : n(i, j); }
};

/// With `pairwise`, each pair uses the rows where both are present; otherwise those where all columns are.
CorrelationMatrix correlation_matrix(const Batch& batch, const std::vector<std::string>& names,
                                     CorrelationMethod method, bool pairwise);

/// The same in one pass over a source, with the moments of each pair as its state.
CorrelationMatrix pearson_matrix(const Source& source, const std::vector<std::string>& names, bool pairwise);

}  // namespace covary
