// Order statistics of the slopes between all pairs of points, in expected O(n log n) time and O(n) memory.
//
// Order the points by y - b x. As b grows, two points change places just when b passes their slope. So the slopes
// below b are the inversions between that order and the order of x, and those between two values of b are the
// inversions between their two orders. A sample of the latter narrows the bracket until its slopes can be listed.
// The sample affects only the time, never the answer.
#pragma once

#include "pairs/points.hpp"

namespace covary {

/// Slopes closer to 0 than this count as 0, since their products with a point could underflow.
inline constexpr double kLeastSlopeGap = 1e-250;

class PairwiseSlopes {
 public:
  /// The values should be near 1 in size.
  explicit PairwiseSlopes(const Points& points);

  /// Pairs with different x; and pairs with the same x but different y.
  std::int64_t finite() const { return finite_; }
  std::int64_t vertical() const { return vertical_; }

  /// How many finite slopes are less than this.
  std::int64_t below(double slope) const { return cut_at(slope).below; }

  /// The finite slopes at these positions in their sorted order, counted from 0.
  std::vector<double> select(std::span<const std::int64_t> positions) const;

 private:
  struct Cut {
    double slope;
    std::int64_t below;
    std::vector<std::uint32_t> order;
  };
  struct Wanted {
    std::int64_t position;
    double* slope;
  };

  Cut cut_at(double slope) const;
  std::vector<double> sample(const Cut& low, const Cut& high, std::int64_t most) const;
  void narrow(const Cut& low, const Cut& high, std::span<const Wanted> wanted, int depth) const;

  Points points_;  ///< In order of x, then y.
  std::int64_t finite_ = 0, vertical_ = 0;
};

}  // namespace covary
