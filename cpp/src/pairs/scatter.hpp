// The centre and centred sums of a pair in working units, and the slopes that follow from them.
#pragma once

#include <cmath>

#include "covary/lines.hpp"
#include "kernels/kernels.hpp"

namespace covary {

struct Scatter {
  double x = 0, y = 0, xx = 0, xy = 0, yy = 0;

  static Scatter about_means(const PairSums& sums) {
    const double x = sums.x / sums.n, y = sums.y / sums.n;
    return {x, y, sums.xx - sums.x * x, sums.xy - sums.x * y, sums.yy - sums.y * y};
  }

  /// Any method but least squares and SMA is a major axis.
  double slope(LineMethod method, double aspect) const {
    if (method == LineMethod::ols) return xy / xx;
    return method == LineMethod::sma ? std::copysign(std::sqrt(yy / xx), xy) : major_axis(aspect);
  }

  /// The slope of the major axis of (aspect x, y). The root is taken on the side that does not cancel.
  double major_axis(double aspect) const {
    const double along = aspect * xx;
    const double up = yy / aspect;
    const double gap = along - up;
    const double size = std::abs(gap) + 2 * std::abs(xy);
    const double far = std::abs(gap) + size * std::sqrt((gap / size) * (gap / size) + 4 * (xy / size) * (xy / size));
    return aspect * (gap >= 0 ? 2 * xy / far : far / (2 * xy));
  }
};

/// Sums over the lines that each leave out a row, of their changes in slope (x) and in height at the centre (y).
struct Jackknife : PairSums {
  void add(double slope_change, double height_change) {
    merge({1, slope_change, height_change, slope_change * slope_change, slope_change * height_change,
           height_change * height_change});
  }

  /// Sets a fit's standard errors, given the data's units of a working slope and height.
  void report(double slope_unit, double height_unit, LineFit& fit) const {
    const Scatter spread = Scatter::about_means(*this);
    const auto error = [&](double squares) {
      return std::isfinite(squares) ? std::sqrt(std::max(0.0, squares) * (n - 1) / n) : kInfinity;
    };
    fit.slope_error = error(spread.xx) * slope_unit;
    fit.height_error = error(spread.yy) * height_unit;
    if (const double r = correlation_of(spread.xx, spread.xy, spread.yy); !std::isnan(r)) fit.error_correlation = r;
  }
};

}  // namespace covary
