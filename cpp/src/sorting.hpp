// Sorts a column's rows: one partition into buckets that fit in cache, then a radix sort of each.
#pragma once

#include <functional>

#include "covary/column.hpp"

namespace covary {

struct [[gnu::packed, gnu::aligned(4)]] KeyedRow {
  std::uint64_t key;
  std::uint32_t row;
};

/// A stretch of the sorted order. Equal keys always share one, in row order.
struct SortedRun {
  std::span<const KeyedRow> rows;
  Index before;  ///< Rows in earlier runs.
  Index total;   ///< Rows in all runs.
};

/// Sorts the rows where neither `values` nor `partner` (which may be null) is missing. Shows `visit` each run while
/// it is still in cache, from several threads and in no particular order.
void visit_sorted(const Column& values, const Column* partner, const std::function<void(const SortedRun&)>& visit);

}  // namespace covary
