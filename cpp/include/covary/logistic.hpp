// What only the binomial family has.
#pragma once

#include "covary/glm.hpp"

namespace covary {

inline GlmFit fit_logistic(const Design& design, const Source& source) { return fit_glm(kBinomial, design, source); }

/// Maximises Firth's penalised likelihood, which has a finite maximum under separation too.
GlmFit fit_firth(const Design& design, const Source& source);

/// The chance that a random event has a higher fitted probability than a random non-event; ties count half.
double area_under_curve(const GlmFit& fit, const Design& design, const Source& source);

}  // namespace covary
