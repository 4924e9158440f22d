// A likelihood beyond its plain maximum: with Firth's penalty, and with one coefficient held fixed.
#pragma once

#include "covary/logistic.hpp"

namespace covary {

/// Moves a binomial fit from its coefficients to the maximum of Firth's penalised likelihood.
void maximise_penalised(const Design& design, const Source& source, GlmFit& fit);

}  // namespace covary
