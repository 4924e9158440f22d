// Where each window starts, and how windows are grouped into runs.
#pragma once

#include "kernels/rolling.hpp"

namespace covary {

class WindowPlan {
 public:
  /// Windows of more than `longest` rows get a middle, so that no run needs more states than about that many.
  /// Throws if a time is missing or out of order.
  WindowPlan(const Window& window, Index rows, Index longest, Index lanes);

  Index block() const { return block_; }
  Index period() const { return period_; }
  bool has_middles() const { return has_middles_; }

  /// The runs of the windows that end at rows `first`, which begins a block, to `end`. With a clock, also the start
  /// of each window.
  void divide(Index first, Index end, std::vector<Run>& runs, std::vector<Index>& starts) const;

 private:
  void divide_by_starts(Index first, const std::vector<Index>& starts, std::vector<Run>& runs) const;

  const Clock* clock_;
  Index window_rows_;
  Index block_;
  Index period_ = 0;
  bool has_middles_ = false;
};

}  // namespace covary
