// The logistic likelihood beyond its plain maximum: with Firth's penalty, and with one coefficient held fixed.
#pragma once

#include "covary/logistic.hpp"

namespace covary {

/// Moves a fit from its coefficients to the maximum of Firth's penalised likelihood.
void maximise_penalised(const Design& design, const Source& source, LogisticFit& fit);

}  // namespace covary
