// Decides what a row that is not plainly usable means, and says so in the user's words.
#pragma once

#include "covary/design.hpp"

namespace covary {

/// For a value that is not negative. Adding 2^52 rounds to a whole number, with no call on older processors.
inline bool is_whole(double value) { return value >= 0x1p52 || (value + 0x1p52) - 0x1p52 == value; }

/// The row's weight, or nothing if the row is to be left out. Throws if the row is an error.
std::optional<double> weight_of_sound_row(const Design& design, const Batch& batch, Index row);

}  // namespace covary
