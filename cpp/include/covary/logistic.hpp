// Logistic regression by iteratively reweighted least squares.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

struct LogisticFit {
  LinearModel model;
  RowCount rows;
  double deviance = 0, null_deviance = 0;
  double events = 0, trials = 0;  ///< Weighted counts.
};

/// The response is 0 or 1 and weights are frequencies. Separation is a DataError that names its terms.
LogisticFit fit_logistic(const Design& design, const Source& source);

}  // namespace covary
