// Ranks with ties, and rank correlations. These need all rows at once, so they take one batch.
#pragma once

#include "covary/design.hpp"
#include "covary/orderings.hpp"

namespace covary {

/// The most rows that can be ranked.
inline constexpr Index kMaxRankedRows = std::numeric_limits<std::int32_t>::max();

/// Up to this many rows a Spearman test may be exact, which needs the pair's statistic S.
inline constexpr Index kMostExactSpearmanRows = 9;

/// Stands for a missing rank.
inline constexpr std::int32_t kNoRank = std::numeric_limits<std::int32_t>::min();

/// For each column in turn, writes 2 rank - (n + 1) per row: an integer even for the mean rank of a tie. Rows where
/// the column or `partner` (which may be null) is missing get kNoRank. Returns each column's ties.
std::vector<TiePattern> centred_ranks(const Batch& batch, const Column* partner, std::int32_t* out);

/// A value per row that is 0 where the design keeps the row and NaN elsewhere, to serve as a partner.
std::vector<double> rows_in_use(const Design& design, const Batch& batch);

struct RankCorrelation {
  std::int64_t n = 0, dropped = 0;
  double estimate = 0;
  /// Spearman: S = (n^3 - n)(1 - rho) / 6. Kendall: concordant less discordant pairs, over its standard deviation.
  double statistic = 0;
  bool has_ties = false;
  double tie_spread = 0;  ///< Kendall: the sum of t (t - 1) (2 t + 5) over the ties in both columns.
  LeastP least_p = {};
};

/// The design's two inputs are x and y.
RankCorrelation spearman(const Design& design, const Batch& batch);
/// Tau-b, in O(n log n).
RankCorrelation kendall(const Design& design, const Batch& batch);

/// These check nothing, and give NaN for a constant column. The first takes two columns of `centred_ranks`, and ranks
/// their common rows anew.
RankCorrelation spearman_of_ranks(std::span<const std::int32_t> x, std::span<const std::int32_t> y);
RankCorrelation kendall_of(const Column& x, const Column& y, bool has_gaps);
/// The same without `least_p`, for resampling.
double kendall_estimate(const Column& x, const Column& y);

}  // namespace covary
