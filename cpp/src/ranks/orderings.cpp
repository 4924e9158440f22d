#include "covary/orderings.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ranks/sorting.hpp"
#include "runtime/parallel.hpp"

namespace covary {
namespace {

constexpr double kNegligible = std::numeric_limits<double>::min();

/// Goes through a sorted column from either end, a distinct value at a time.
class ValueWalk {
 public:
  ValueWalk(const TiePattern& pattern, bool is_reversed) : pattern_(pattern), is_reversed_(is_reversed) {}

  /// The rows of the value at `place` that are not yet passed. Places must not fall, nor skip a value.
  Index rows_from(Index place) {
    if (place == end_) enter_next();
    return end_ - place;
  }
  /// Of that value.
  std::int64_t centred_rank() const { return first_ + end_ - pattern_.rows; }

 private:
  void enter_next() {
    first_ = end_++;
    if (passed_ == pattern_.ties.size()) return;
    const Tie tie = pattern_.ties[is_reversed_ ? pattern_.ties.size() - 1 - passed_ : passed_];
    if (first_ != (is_reversed_ ? pattern_.rows - tie.first - tie.size : tie.first)) return;
    end_ = first_ + tie.size;
    ++passed_;
  }

  const TiePattern& pattern_;
  bool is_reversed_;
  Index first_ = 0, end_ = 0;
  std::size_t passed_ = 0;
};

struct Extreme {
  double share = 0;  ///< Of all orderings.
  double score = 0;  ///< Its size.
};

/// The share of orderings that pair the columns in sorted order, or with y reversed; and the score of that pairing.
/// It walks both columns a tie at a time. The remaining rows of the shorter tie must all fall within the longer, which
/// has a hypergeometric chance. A share below `negligible` is taken as 0, which ends the work early.
Extreme extreme_of(const TiePattern& x, const TiePattern& y, bool is_reversed, RankScore kind, double negligible) {
  ValueWalk along_x(x, false);
  ValueWalk along_y(y, is_reversed);
  double share = 1;
  Wide score = 0;
  for (Index place = 0; place < x.rows;) {
    const auto [shorter, longer] = std::minmax({along_x.rows_from(place), along_y.rows_from(place)});
    const Index left = x.rows - place;
    // The chance is the same with the parts of `shorter` and `left - longer` exchanged, so take the fewer factors.
    const auto [factors, barred] = std::minmax({shorter, left - longer});
    for (Index k = 0; k < factors; ++k) {
      share *= double(left - barred - k) / double(left - k);
      if (share < negligible) return {};
    }
    score +=
        Wide(shorter) * (kind == RankScore::kendall ? left - longer : along_x.centred_rank() * along_y.centred_rank());
    place += shorter;
  }
  return {share, double(score)};
}

double share_reaching(const Extreme& high, const Extreme& low, double score) {
  return std::min(1.0, (high.score >= score ? high.share : 0) + (low.score >= score ? low.share : 0));
}

LeastP least_p_above(double negligible, const TiePattern& x, const TiePattern& y, RankScore kind, double observed) {
  if (x.ties.empty() && y.ties.empty()) return {};
  const Extreme high = extreme_of(x, y, false, kind, negligible);
  const Extreme low = extreme_of(x, y, true, kind, negligible);
  return {share_reaching(high, low, std::abs(observed)), low.share, high.share};
}

/// The root of the sum of the centred ranks' squares.
double rank_norm(const TiePattern& column) {
  const auto cubic = [](Wide size) { return size * size * size - size; };
  Wide total = cubic(column.rows);
  for (const Tie tie : column.ties) total -= cubic(tie.size);
  return std::sqrt(double(total / 3));
}

}  // namespace

LeastP least_p(const TiePattern& x, const TiePattern& y, RankScore kind, double observed) {
  return least_p_above(kNegligible, x, y, kind, observed);
}

void least_spearman_p(std::span<const TiePattern> columns, std::span<const Index> first, std::span<const Index> second,
                      const double* rho, const double* rows, double* out) {
  constexpr double kRhoRounding = 1e-12;
  std::vector<double> norms(columns.size());
  for (std::size_t j = 0; j < columns.size(); ++j) norms[j] = rank_norm(columns[j]);
  const Blocks blocks(std::ssize(first), 1, 1024);
  parallel_for(blocks.count(), 50 * double(first.size()), [&](Index block) {
    for (Index k = blocks.first(block); k < blocks.end(block); ++k) {
      const TiePattern& x = columns[first[k]];
      const TiePattern& y = columns[second[k]];
      out[k] = 0;
      if (std::isnan(rho[k]) || rows[k] != double(x.rows) || rows[k] != double(y.rows)) continue;
      // A lower bound on the p-value from t. A share below it cannot matter, and most fall below it within a few ties.
      const double df = rows[k] - 2;
      const double below_tail = std::pow((1 - rho[k]) * (1 + rho[k]), df / 2) / (4 * std::sqrt(df));
      if (least_p_above(std::max(below_tail, kNegligible), x, y, RankScore::spearman, 0).two_sided == 0) continue;
      const double score = std::max(0.0, std::abs(rho[k]) - kRhoRounding) * norms[first[k]] * norms[second[k]];
      out[k] = least_p(x, y, RankScore::spearman, score).two_sided;
    }
  });
}

LeastP least_partial_p(const TiePattern& x, const TiePattern& y) {
  if (x.ties.empty() && y.ties.empty()) return {};
  const Extreme high = extreme_of(x, y, false, RankScore::spearman, kNegligible);
  const Extreme low = extreme_of(x, y, true, RankScore::spearman, kNegligible);
  if (high.share == 0 || low.share == 0) return {};
  const double share = share_reaching(high, low, std::max(high.score, low.score));
  return {share, std::min(share, low.share), std::min(share, high.share)};
}

}  // namespace covary
