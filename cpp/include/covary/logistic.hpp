// Logistic regression by iteratively reweighted least squares.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct LogisticFit {
  LinearModel model;
  RowCount rows;
  double deviance = 0, null_deviance = 0;
  bool is_firth = false;
  double penalty = 0;             ///< log |X'WX| in a Firth fit.
  double events = 0, trials = 0;  ///< Weighted counts.
};

/// The response is 0 or 1. Separation is a DataError that names its terms.
LogisticFit fit_logistic(const Design& design, const Source& source);

/// Maximises Firth's penalised likelihood, which has a finite maximum under separation too.
LogisticFit fit_firth(const Design& design, const Source& source);

/// The deviance with only these of the fit's model columns.
double deviance_with(const LogisticFit& fit, const Design& design, const Source& source,
                     std::span<const Index> columns);

/// An entry per term, NaN where it is aliased.
struct Profile {
  std::vector<double> low, high;
  std::vector<double> statistic;  ///< The (penalised) likelihood ratio against 0.
};

/// Finds where the (penalised) deviance has risen by the square of `quantile`.
Profile profile_likelihood(const LogisticFit& fit, const Design& design, const Source& source, double quantile);

/// The chance that a random event has a higher fitted probability than a random non-event; ties count half.
double area_under_curve(const LogisticFit& fit, const Design& design, const Source& source);

}  // namespace covary
