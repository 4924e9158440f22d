// A fit per group. A group that cannot be fitted gets a reason, and never stops the rest.
#pragma once

#include <array>
#include <map>

#include "covary/correlation_matrix.hpp"
#include "covary/least_squares.hpp"
#include "covary/lines.hpp"
#include "covary/sandwich.hpp"

namespace covary {

/// A column of figures per group. They begin with its rows used and dropped; where it has a fault the rest are NaN.
struct GroupTable {
  Matrix figures;
  std::vector<std::string> faults;  ///< By group; empty for one that was fitted.
  /// The groups whose figures may have lost digits. Where their rows are at hand, fit them again from those.
  std::vector<Index> doubtful = {};
};

/// The figures that follow the counts of rows used and dropped. After a regression's come the estimates, then their
/// standard errors. Those of a line are kLineFigures.
inline constexpr std::array kLinearFigures{"cases",    "rank",          "clusters",    "explained",
                                           "residual", "residual_norm", "log_weights", "partial_correlation"};
/// After the standard errors come any lower limits, upper limits and statistics of the profile.
inline constexpr std::array kGlmFigures{"cases", "rank", "clusters", "deviance", "null_deviance", "penalty"};
inline constexpr std::array kCorrelationFigures{"estimate", "score", "has_ties"};

/// A mergeable least-squares state per group, in one pass. The design must have a group key.
struct GroupedLeastSquares {
  Axes origins;  ///< By model column. They have no shift or scale.
  std::vector<Cofactor> cofactors;
  std::vector<Precision> precision;
  Matrix records;                       ///< A column per group, as src/grouped/group_record.hpp lays it out.
  std::map<Index, std::string> faults;  ///< The first bad row of each group that has one.
  std::uint64_t checksum = 0;           ///< Of the batch that it was made from, as `checksum_of_groups` gives it.

  static GroupedLeastSquares of(const Design& design, const Batch& batch);
  /// `places` gives the group here of each group of the other; if it is empty, they are numbered alike.
  void merge(const GroupedLeastSquares& other, std::span<const Index> places = {});
  /// As in LeastSquares.
  GroupedLeastSquares with_predictors(std::span<const Index> predictors) const;

  /// These designs have no group key.
  GroupTable regressions(const Design& design) const;
  GroupTable correlations(const Design& design) const;
  /// Only a least-squares, SMA or MA line that is not robust follows from the state.
  GroupTable lines(const Design& design, const LineOptions& options) const;
};

/// The design must have a group key.
std::uint64_t checksum_of_groups(const Design& design, const Batch& batch);

/// Rows in memory, with their positions listed group by group. Any fit can run on a copy of each group's rows.
class GroupedRows {
 public:
  /// Rows whose code is missing are in no group. Given `only` some of the groups, those are numbered from 0.
  GroupedRows(const Column& codes, Index groups, std::span<const Index> only = {});

  std::span<const Index> rows_of(Index group) const {
    return {&rows_[starts_.at(group)], &rows_[starts_.at(group + 1)]};
  }

  /// Of the values in one group's rows.
  std::uint64_t checksum(const Batch& batch, Index group) const;

  GroupTable regressions(const Design& design, const Batch& batch, const CovarianceOptions& covariance) const;
  /// Of the ranks of the design's inputs.
  GroupTable rank_regressions(const Design& design, const Batch& batch) const;
  /// With a positive `quantile`, these have profiles.
  GroupTable glms(const Family& family, const Design& design, const Batch& batch, const CovarianceOptions& covariance,
                  bool is_firth, double quantile) const;
  GroupTable correlations(const Design& design, const Batch& batch, CorrelationMethod method) const;
  GroupTable lines(const Design& design, const Batch& batch, const LineOptions& options) const;

 private:
  Batch copy_of(const Batch& batch, Index group) const;
  GroupTable fit_each(const Design& design, const Batch& batch, Index figures,
                      const std::function<void(Batch&, double*)>& fit) const;

  std::vector<Index> starts_, rows_;
};

}  // namespace covary
