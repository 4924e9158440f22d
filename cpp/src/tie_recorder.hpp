// Collects the ties of a sort, whose runs come from several threads and in no particular order.
#pragma once

#include <algorithm>
#include <mutex>
#include <utility>

#include "covary/orderings.hpp"

namespace covary {

/// Adds to the ties of one run.
inline void add_tie(std::vector<Tie>& ties, Index first, Index size) {
  constexpr std::size_t kFirstRoom = 64;  // so that a small group allocates once
  if (ties.empty()) ties.reserve(kFirstRoom);
  ties.push_back({std::int32_t(first), std::int32_t(size)});
}

class TieRecorder {
 public:
  void add_run(std::vector<Tie> ties) {
    if (ties.empty()) return;
    const std::lock_guard lock(mutex_);
    runs_.push_back(std::move(ties));
  }

  /// Leaves the recorder empty.
  TiePattern take(Index rows) {
    if (runs_.size() == 1) return {rows, std::move(std::exchange(runs_, {}).front())};
    std::ranges::sort(runs_, {}, [](const std::vector<Tie>& run) { return run.front().first; });
    std::size_t count = 0;
    for (const std::vector<Tie>& run : runs_) count += run.size();
    TiePattern pattern{rows, {}};
    pattern.ties.reserve(count);
    for (const std::vector<Tie>& run : runs_) pattern.ties.insert(pattern.ties.end(), run.begin(), run.end());
    runs_.clear();
    return pattern;
  }

 private:
  std::mutex mutex_;
  std::vector<std::vector<Tie>> runs_;
};

}  // namespace covary
