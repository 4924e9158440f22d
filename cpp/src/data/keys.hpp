// Unsigned keys that order and compare as a column's values do.
#pragma once

#include <bit>

#include "covary/column.hpp"

namespace covary {

/// The most rows `load_keys` takes at once.
inline constexpr Index kKeyStretch = 1024;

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
