// Sorts a column's rows: one partition into buckets that fit in cache, then a radix sort of each.
#pragma once

#include <functional>

#include "covary/column.hpp"
#include "runtime/buffer.hpp"

namespace covary {

/// Holds sums of cubes of counts exactly.
__extension__ using Wide = __int128;

struct [[gnu::packed, gnu::aligned(4)]] KeyedRow {
  std::uint64_t key;
  std::int32_t tag;
};

/// A range of the sorted order. Equal keys always share one, in row order.
struct SortedRun {
  std::span<KeyedRow> rows;
  Index before;  ///< Rows in earlier runs.
  Index total;   ///< Rows in all runs.
};

/// Holds room for one column's rows, and can sort several columns in turn.
class RowSorter {
 public:
  explicit RowSorter(Index rows);

  /// Sorts the rows where neither `values` nor `partner` is missing. Each carries its entry of `tags`, or
  /// else its position; both pointers may be null. Shows `visit` each run while it is still in cache, from
  /// several threads and in no particular order.
  void sort(const Column& values, const Column* partner, const std::int32_t* tags,
            const std::function<void(const SortedRun&)>& visit);

 private:
  /// Fills `items_` bucket by bucket, and returns where each starts.
  std::vector<Index> distribute(const Column& values, const Column* partner, const std::int32_t* tags);

  Buffer<KeyedRow> items_;
  Buffer<std::uint16_t> bucket_of_;
};

/// Sorts a few rows on the calling thread. Equal keys keep their order.
void sort_by_key(std::span<KeyedRow> rows);

/// Calls `visit(first, end)` on each range of equal keys.
template <class Visit>
void for_each_tie(std::span<const KeyedRow> rows, Visit visit) {
  for (Index first = 0, end = 0, count = std::ssize(rows); first < count; first = end) {
    while (++end < count && rows[end].key == rows[first].key) continue;
    if (end == first + 1) [[likely]]
      visit(first, first + 1);  // apart, so that any loop in `visit` is compiled away
    else
      visit(first, end);
  }
}

/// Turns the sizes of successive ties, n rows in all, into their centred ranks.
inline void sizes_to_ranks(std::span<std::int32_t> ties, std::int64_t n) {
  for (std::int64_t twice_before = -n; std::int32_t& entry : ties) {
    const std::int64_t size = entry;
    entry = std::int32_t(twice_before + size);
    twice_before += 2 * size;
  }
}

}  // namespace covary
