// Each kind of fit, made ready to be resampled. They copy the rows in use once, and no longer need the source.
#pragma once

#include "covary/lines.hpp"
#include "covary/resampling.hpp"

namespace covary {

/// A draw gives the means of x and y, their standard deviations, and r (NaN if either is constant).
Bootstrap bootstrap_moments(const Design& design, const Source& source);
/// A draw gives the intercept and the slope.
Bootstrap bootstrap_line(const Design& design, const Source& source, const LineOptions& options);
/// The design's columns are centred ranks. A draw gives the correlation of the last two, given any others.
Bootstrap bootstrap_ranks(const Design& design, const Source& source, bool is_kendall);
/// A draw gives an estimate per term that is not aliased; and for a linear model, the partial correlation of the last.
/// If the design has clusters, they are what is drawn.
Bootstrap bootstrap_regression(const LinearModel& model, const Design& design, const Source& source, bool is_firth);

/// The statistic is Pearson's r or Kendall's tau-b.
Permutations permute_pair(const Design& design, const Source& source, bool is_kendall);
/// Freedman and Lane's method: the residuals of the model without the `tested` columns are permuted. The statistic is
/// the partial correlation of one column, or the multiple one of several. A GLM's response is permuted
/// among its individuals, and is judged by the same linear statistic, which is equivalent to the score test.
Permutations permute_regression(const LinearModel& model, const Design& design, const Source& source,
                                std::span<const Index> tested);

}  // namespace covary
