// The only module that knows about threads. Tasks and the order in which results are folded never depend on
// the number of threads, so neither does any bit of a result.
#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <mutex>
#include <optional>

#include "covary/base.hpp"

namespace covary {

/// Splits rows into blocks, each a multiple of `unit`. The split depends on the data's shape alone. The count is a
/// power of two, or just under, so that even a few blocks share out evenly.
struct Blocks {
  Index rows, block_rows;

  Blocks(Index row_count, Index unit, Index fewest_rows) : rows(row_count) {
    constexpr Index kMostBlocks = 256;
    const auto wanted = Index(std::bit_floor(std::size_t(std::clamp<Index>(rows / fewest_rows, 1, kMostBlocks))));
    block_rows = std::max<Index>(1, (rows + wanted * unit - 1) / (wanted * unit)) * unit;
  }
  Index count() const { return std::max<Index>(1, (rows + block_rows - 1) / block_rows); }
  Index first(Index block) const { return block * block_rows; }
  Index end(Index block) const { return std::min(rows, first(block) + block_rows); }
};

/// How many threads are worth starting for a job that would take one thread about this long.
Index workers_for(Index tasks, double nanoseconds);

/// Runs `work` on every task, then `fold` on each in order, one at a time. No task starts until the one
/// `window` before it is folded. The exception of the earliest task that throws is the one rethrown.
void run_in_order(Index tasks, Index workers, Index window, const std::function<void(Index)>& work,
                  const std::function<void(Index)>& fold);

inline void parallel_for(Index tasks, double nanoseconds, const std::function<void(Index)>& work) {
  run_in_order(tasks, workers_for(tasks, nanoseconds), tasks, work, [](Index) {});
}

/// A total that threads add to in any order, which is safe only for exact sums such as those of integers.
template <class Sums>
class SharedTotal {
 public:
  void merge(const Sums& part) {
    const std::lock_guard lock(mutex_);
    total_.merge(part);
  }
  const Sums& value() const { return total_; }

 private:
  std::mutex mutex_;
  Sums total_{};
};

/// Merges map(0), map(1), ... from the left, holding only a few results at a time. Needs at least one task.
template <class Map>
auto parallel_reduce(Index tasks, double nanoseconds, Map map) {
  using Result = decltype(map(0));
  if (tasks == 1) return map(0);
  const Index workers = workers_for(tasks, nanoseconds);
  const Index window = 8 * workers;
  std::vector<std::optional<Result>> pending(window);
  std::optional<Result> total;
  run_in_order(
      tasks, workers, window, [&](Index task) { pending[task % window] = map(task); },
      [&](Index task) {
        std::optional<Result>& part = pending[task % window];
        if (total)
          total->merge(std::move(*part));
        else
          total = std::move(part);
        part.reset();
      });
  return std::move(*total);
}

}  // namespace covary
