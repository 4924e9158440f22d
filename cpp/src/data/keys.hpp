// Unsigned keys that order and compare as a column's values do.
#pragma once

#include <bit>

#include "covary/column.hpp"

namespace covary {

/// Rows to load at a time into a buffer on the stack.
inline constexpr Index kLoadRows = 1024;
/// In a block of work that does little more than load them. Fewer would not repay a thread.
inline constexpr Index kFewestLoadedRows = 65536;

/// Calls `visit(row, value)` on each row of a column, in order.
template <class Visit>
void for_each_value(const Column& column, Visit visit) {
  double values[kLoadRows];
  for (Index first = 0; first < column.rows(); first += kLoadRows) {
    const Index count = std::min(kLoadRows, column.rows() - first);
    column.load(first, count, values);
    for (Index i = 0; i < count; ++i) visit(first + i, values[i]);
  }
}

inline std::uint64_t key_of(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
  return bits ^ (-(bits >> 63) | 1ull << 63);
}

/// For a column of 64-bit integers. Missing values are not marked.
void load_integer_keys(const Column& column, Index first, Index count, std::uint64_t* keys);

/// Writes a key per row, and the value as a double, which is NaN where it is missing. The two zeros share a
/// key, and 64-bit integers keep every bit.
void load_keys(const Column& column, Index first, Index count, std::uint64_t* keys, double* values);

/// The bits of the double or 64-bit integer that has this key.
std::uint64_t bits_of_key(const Column& column, std::uint64_t key);

}  // namespace covary
