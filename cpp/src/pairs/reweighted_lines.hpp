// Lines whose weights depend on the fit, found by iteration.
#pragma once

#include "pairs/points.hpp"
#include "pairs/scatter.hpp"

namespace covary {

/// Huber's centre and scatter of points in working units, from the classical ones. Sets the fit's variance factors.
/// Returns nothing if the scatter collapses, as when most points lie exactly on a line.
std::optional<Scatter> huber_scatter(const Points& points, Scatter start, LineFit& fit);

/// Linnet's fit for errors in proportion to the true value, of positive points that share their units.
class WeightedDeming {
 public:
  /// The points, and so all lines, are measured from the origins.
  WeightedDeming(const Points& points, double x_origin, double y_origin, double error_ratio, double first_slope,
                 double first_intercept);

  bool has_converged() const { return has_converged_; }
  const Scatter& scatter() const { return scatter_; }
  Jackknife jackknife() const;

 private:
  struct Line {
    double intercept, slope;
  };
  PairSums sums_at(Line line, Index first, Index end) const;
  PairSums sums_at(Line line) const;
  Line line_of(const PairSums& sums) const;
  /// The size of a change in the line, as the relative change it makes in the weights.
  double distance(Line from, Line to) const;
  template <class Sums>
  std::optional<Line> iterate(Line line, Sums sums) const;

  const Points& points_;
  double ratio_;
  double base_;  ///< x + ratio y at the origins.
  double lowest_;
  double x_shift_ = 0;
  double y_shift_ = 0;
  double farthest_ = 0;  ///< The farthest a point lies from the centre, relative to its true value.
  Line line_;
  Scatter scatter_;
  bool has_converged_ = false;
};

}  // namespace covary
