#include "covary/lines.hpp"

#include <cmath>

#include "covary/least_squares.hpp"
#include "messages.hpp"

namespace covary {

SmaLine::SmaLine(const Moments& moments, bool has_intercept, double unexplained)
    : moments_(moments), has_intercept_(has_intercept), sxx_(moments.sxx), sxy_(moments.sxy), syy_(moments.syy) {
  if (!has_intercept) {
    const double x = moments.x_axis.offset() + moments.x_mean, y = moments.y_axis.offset() + moments.y_mean;
    sxx_ += double(moments.n) * x * x;
    sxy_ += double(moments.n) * x * y;
    syy_ += double(moments.n) * y * y;
  }
  working_slope_ = std::copysign(std::sqrt(syy_ / sxx_), sxy_);
  unexplained_ = std::isnan(unexplained) ? (1 - correlation()) * (1 + correlation()) : unexplained;
}

double SmaLine::slope() const { return working_slope_ * (moments_.x_axis.scale / moments_.y_axis.scale); }

double SmaLine::slope_error() const { return std::abs(slope()) * std::sqrt(unexplained() / df()); }

std::pair<double, double> SmaLine::slope_limits(double quantile) const {
  const double spread = quantile * quantile * unexplained() / df(), ratio = std::sqrt(spread + 1) + std::sqrt(spread);
  return std::minmax({slope() / ratio, slope() * ratio});
}

// F = df rho^2 / (1 - rho^2), where rho correlates y - c x with y + c x. With k = b / c that reduces to this.
double SmaLine::slope_statistic(double hypothesis) const {
  const double ratio = slope() / hypothesis, gap = ratio - 1 / ratio;
  return std::abs(gap) <= 16 * kEpsilon ? 0 : df() * gap * gap / (4 * unexplained());
}

double SmaLine::intercept() const {
  if (!has_intercept_) return 0;
  const Moments& m = moments_;
  return ((m.y_axis.offset() - working_slope_ * m.x_axis.offset()) + (m.y_mean - working_slope_ * m.x_mean)) /
         m.y_axis.scale;
}

double SmaLine::intercept_error() const {
  if (!has_intercept_) return 0;
  const double residual_variance = 2 * syy_ * unexplained() / (1 + std::abs(correlation())) / df();
  const double x = moments_.x_axis.offset() + moments_.x_mean, slope_variance = syy_ / sxx_ * unexplained() / df();
  return std::sqrt(residual_variance / double(moments_.n) + x * x * slope_variance) / moments_.y_axis.scale;
}

LinearModel SmaLine::model() const {
  const Moments& m = moments_;
  LinearModel line;
  line.axes = {Axis{}, m.x_axis, m.y_axis};
  line.coefficients = {has_intercept_ ? m.y_mean - working_slope_ * m.x_mean : 0, working_slope_};
  if (!has_intercept_) line.axes[1].shift = line.axes[2].shift = 0;
  return line;
}

SmaLine fit_sma(const Design& design, const Source& source) {
  const Moments moments = moments_of(design, source);
  require_variation(moments, design, design.has_intercept() ? 3 : 2);
  const SmaLine line(moments, design.has_intercept());
  if (std::abs(line.correlation()) < 4 * kEpsilon)
    throw DataError(quoted(design.name(1)) + " and " + quoted(design.name(2)) +
                    " have a correlation of exactly 0, so the slope of a standardised major axis has no sign.");
  if (line.unexplained() > 1e-5) return line;
  const LeastSquaresFit close = fit_least_squares(design, source);  // 1 - r^2 has cancelled
  return {moments, design.has_intercept(),
          close.model.kept.back() == 1 ? close.residual / (close.residual + close.explained) : kNaN};
}

}  // namespace covary
