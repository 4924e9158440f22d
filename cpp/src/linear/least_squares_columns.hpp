// Changes to the columns of a least-squares state, which let an accumulator add levels as they appear.
#pragma once

#include <span>

#include "covary/base.hpp"

namespace covary {

/// The model columns of a state of this width that make one with these predictors. -1 stays -1.
std::vector<Index> columns_with(std::span<const Index> predictors, Index width);

}  // namespace covary
