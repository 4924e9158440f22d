// Ranks with ties, and Spearman's correlation. These need all rows at once, so they take one batch.
#pragma once

#include "covary/design.hpp"

namespace covary {

/// The most rows that can be ranked.
inline constexpr Index kMaxRankedRows = std::numeric_limits<std::int32_t>::max();

/// Writes 2 rank - (n + 1), an integer even for the mean rank of a tie, for each of the n rows where neither
/// `values` nor `partner` (which may be null) is missing. The other rows get 0, which adds nothing to any
/// sum.
void centred_ranks(const Column& values, const Column* partner, std::int32_t* out);

struct RankCorrelation {
  std::int64_t n = 0, dropped = 0;
  double estimate = 0;
  double statistic = 0;  ///< S = (n^3 - n)(1 - rho) / 6.
  bool has_ties = false;
};

/// The design's two inputs are x and y.
RankCorrelation spearman(const Design& design, const Batch& batch);

}  // namespace covary
