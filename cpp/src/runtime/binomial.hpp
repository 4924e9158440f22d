// Binomial draws. The standard library's differ between platforms, and call lgamma, which writes to a global.
#pragma once

#include "runtime/random.hpp"

namespace covary {

/// The successes in a whole number of `trials`, each with this `chance` from 0 to 1.
double draw_binomial(Random& random, double trials, double chance);

}  // namespace covary
