// The Theil-Sen and Passing-Bablok lines, which are order statistics of the pairwise slopes.
#pragma once

#include "covary/lines.hpp"

namespace covary {

/// Completes a fit that has its moments.
void fit_rank_line(const Design& design, const Source& source, const LineOptions& options, LineFit& fit);

}  // namespace covary
