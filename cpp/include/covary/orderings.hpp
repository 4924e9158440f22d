// The least p-value that a rank correlation can have. Under independence every ordering of one column is as likely
// as any other, so no p-value is below the share of orderings that put both columns in order. Ties raise that share
// above 1 / n!, and an approximation by t or z knows nothing of it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "covary/base.hpp"

namespace covary {

/// Two or more equal values, by their place in the sorted column.
struct Tie {
  std::int32_t first, size;
};

struct TiePattern {
  Index rows = 0;
  std::vector<Tie> ties;  ///< In order.
};

/// For each alternative. All are 0 where neither column has a tie, as they then follow from n alone.
struct LeastP {
  double two_sided = 0, less = 0, greater = 0;
};

/// Spearman's sums the products of centred ranks; Kendall's is concordant less discordant pairs.
enum class RankScore { spearman, kendall };

LeastP least_p(const TiePattern& x, const TiePattern& y, RankScore kind, double observed);

/// Two-sided, for many pairs of columns, each with its rho and its count of rows. It is 0 for a pair that lacks some
/// rows of either column, and may be 0 where it is below the p-value from t.
void least_spearman_p(std::span<const TiePattern> columns, std::span<const Index> first, std::span<const Index> second,
                      const double* rho, const double* rows, double* out);

/// For a partial Spearman correlation, whose score is not the pair's: the share that attains the pair's greatest |rho|.
LeastP least_partial_p(const TiePattern& x, const TiePattern& y);

}  // namespace covary
