// Generalised linear models, by iteratively reweighted least squares.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct GlmFit {
  LinearModel model;
  RowCount rows;
  double deviance = 0;
  double null_deviance = 0;
  double total_weight = 0;    ///< For a binomial response, the trials.
  double total_response = 0;  ///< Weighted. For a binomial response, the events.
  bool is_firth = false;
  double penalty = 0;  ///< log |X'WX| in a Firth fit.
};

/// The family must have IRLS rules. Throws a SeparationError if no finite estimate exists.
GlmFit fit_glm(const Family& family, const Design& design, const Source& source);

/// The deviance with only these of the fit's model columns.
double deviance_with(const GlmFit& fit, const Design& design, const Source& source, std::span<const Index> columns);

/// An entry per term, NaN where it is aliased.
struct Profile {
  std::vector<double> low, high;
  std::vector<double> statistic;  ///< The (penalised) likelihood ratio against 0.
};

/// Finds where the (penalised) deviance has risen by the square of `quantile`.
Profile profile_likelihood(const GlmFit& fit, const Design& design, const Source& source, double quantile);

}  // namespace covary
