// Robust covariances, by a second pass over the fitted rows. Each sets the model's `sandwich`.
#pragma once

#include "covary/linear_model.hpp"

namespace covary {

/// The rows that a model was fitted to.
struct Fitted {
  const Design& design;
  const Source& source;
  const RowCount& rows;
};

enum class CovarianceType { classical, hc0, hc1, hc2, hc3, cluster, hac };

struct CovarianceOptions {
  CovarianceType type = CovarianceType::classical;
  Index lags = -1;  ///< For HAC; -1 chooses them.
};

/// HC0 to HC3.
void allow_for_heteroscedasticity(LinearModel& model, const Fitted& fitted, int variant);

/// The design's clusters have codes below `code_count`, unless a stream finds more. Returns how many
/// clusters have rows. The levels of a factor that is nested in the clusters do not count in the small-sample factor,
/// and get no standard errors.
Index allow_for_clusters(LinearModel& model, const Fitted& fitted, Index code_count);

/// Newey and West's estimator, over the rows in use in their order. With `lags` of -1 it takes their rule of
/// thumb. Returns the lags.
Index allow_for_autocorrelation(LinearModel& model, const Fitted& fitted, Index lags);

}  // namespace covary
