// How much rounding each model column carries, which decides when it is aliased.
#pragma once

#include "covary/axis.hpp"
#include "covary/design.hpp"

namespace covary {

std::vector<Precision> storage_precision(const Design& design, const Batch& batch);

/// Makes `precision` hold for the other's rows too.
void keep_coarser(std::vector<Precision>& precision, const std::vector<Precision>& other);

}  // namespace covary
