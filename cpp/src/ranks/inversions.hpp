// Counts the pairs of a sequence that are out of order, in O(n log n).
#pragma once

#include <cstdint>
#include <span>

namespace covary {

/// The pairs in which the earlier value is greater. Every value is below `bound`. Destroys the sequence.
std::int64_t count_inversions(std::span<std::uint32_t> values, std::uint32_t bound);

}  // namespace covary
