// What can be told of a design's weights from their values.
#pragma once

#include "covary/design.hpp"

namespace covary {

/// Whether the weights are all whole numbers, and some are over 1. They could then be counts, or not.
bool may_be_frequencies(const Design& design, const Source& source);

}  // namespace covary
