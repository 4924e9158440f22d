#include "ranks/rank_lines.hpp"

#include <array>
#include <cmath>

#include "covary/ranks.hpp"
#include "kernels/kernels.hpp"
#include "runtime/messages.hpp"

#include "ranks/slopes.hpp"
#include "ranks/sorting.hpp"

namespace covary {
namespace {

/// Decimal data is not exact in binary, so slopes this close count as equal. Otherwise the units would matter.
constexpr double kDecimalSlack = 1e-10;

/// Works on the points less their origins and scaled to about 1; for Passing-Bablok, with y negated if that makes the
/// relation rise.
///
/// Passing and Bablok drop slopes of -1, count vertical pairs as infinite, and move the slopes below -1 to the top.
/// Positions here count from 1 in that order, which for Theil-Sen is the plain one.
class RankLine {
 public:
  RankLine(const Design& design, const Source& source, const Moments& moments, LineMethod method)
      : points_(points_of(design, source, moments)),
        x_origin_(moments.x_axis.origin),
        y_origin_(moments.y_axis.origin),
        is_theil_sen_(method == LineMethod::theil_sen),
        tau_(kendall_of(Column(points_.x), Column(points_.y), false)),
        x_scale_(normalise(points_.x)),
        y_scale_(orient()),
        slopes_(points_),
        count_(slopes_.finite()) {
    const double n = double(points_.size());
    deviation_ = std::sqrt(std::max(0.0, n * (n - 1) * (2 * n + 5) - (is_theil_sen_ ? tau_.tie_spread : 0)) / 18);
    if (is_theil_sen_) return;
    moved_ = slopes_.below(minus_one() * (1 + kDecimalSlack));
    skipped_ = slopes_.below(minus_one() * (1 - kDecimalSlack));
    count_ += slopes_.vertical() - (skipped_ - moved_);
  }

  void fit(const Design& design, const LineOptions& options, LineFit& fit) const {
    const double quantile = options.estimate_only ? 0 : options.quantile;
    const auto [slope, low, high] = slopes_at(quantile);
    if (!std::isfinite(slope))
      throw DataError(
          "The Passing-Bablok slope of " + quoted(design.name(2)) + " on " + quoted(design.name(1)) +
              " is undefined: too many pairs are tied in x or fall steeply. It needs two methods that rise or "
              "fall together; otherwise use `method=\"theil_sen\"`.",
          {.option = "method"});
    std::vector<double> residuals = residuals_at(slope);
    const double intercept = median_of(residuals);
    const double unit = x_scale_ / y_scale_;
    fit.slope = slope * unit;
    fit.intercept = at_true_zero(intercept, slope);
    if (options.estimate_only) return;
    fit.model.axes = {Axis{}, {x_origin_, 0, x_scale_}, {y_origin_, 0, std::abs(y_scale_)}};
    fit.model.coefficients = {y_scale_ < 0 ? -intercept : intercept, y_scale_ < 0 ? -slope : slope};
    std::tie(fit.slope_low, fit.slope_high) = std::minmax({low * unit, high * unit});
    fit.slope_error = (fit.slope_high - fit.slope_low) / (2 * quantile);
    fit.slope_score = tau_.statistic;
    fit.least_p = tau_.least_p.two_sided;
    fit.correlation = fit.moments.correlation();
    fit.x_centre = fit.moments.x_axis.value_of(fit.moments.x_mean);
    if (is_theil_sen_) {
      // The line turns about the x where the lines at the slope's limits cross, which no outlier in x can move.
      if (high > low && std::isfinite(high - low))
        fit.x_centre = x_origin_ + (height_at(low) - height_at(high)) / (high - low) / x_scale_;
      fit.height_error = median_error(residuals) / y_scale_;
      return;
    }
    fit.cusum = cusum(intercept, slope);
    std::tie(fit.intercept_low, fit.intercept_high) = std::minmax({intercept_at(low), intercept_at(high)});
    if (intercept_follows_slope()) {
      fit.intercept_score = intercept_score(0);
      return;
    }
    // Those limits allow only for the slope's error, which moves the intercept little when x lies around zero.
    // The median's own error is independent of it.
    const double from_slope = (fit.intercept_high - fit.intercept_low) / 2;
    const double from_median = quantile * median_error(residuals) / y_scale_;
    const double margin = std::max(std::hypot(from_slope, from_median), decimal_slack());
    fit.intercept_low = fit.intercept - margin;
    fit.intercept_high = fit.intercept + margin;
    fit.intercept_score = fit.intercept == 0 ? 0 : quantile * (fit.intercept / margin);
  }

  /// Slopes equal to the hypothesis count for it, so that the test agrees with the interval.
  double slope_score(double hypothesis) const {
    const double slope = hypothesis * y_scale_ / x_scale_;
    const double slack = std::max(kDecimalSlack * std::abs(slope), kLeastSlopeGap);
    const auto before = [&](double threshold) {
      const std::int64_t below = slopes_.below(threshold);
      return is_theil_sen_ || threshold > minus_one() ? below - skipped_ : count_ - moved_ + below;
    };
    const std::int64_t least = before(slope - slack);
    std::int64_t most = before(slope + slack);
    if (most < least) most = least;  // the hypothesis is -1, where the order wraps around
    const double excess = double(count_ - std::clamp(count_, 2 * least, 2 * most));
    return excess == 0 ? 0 : (y_scale_ < 0 ? -excess : excess) / deviation_;
  }

  /// Each intercept belongs to one slope: the median of those from it to the points.
  double intercept_score(double hypothesis) const {
    if (!intercept_follows_slope()) return kNaN;
    const double x_zero = -x_origin_ * x_scale_;
    const double height = (hypothesis - y_origin_) * y_scale_;
    std::vector<double> slopes(points_.size());
    for (Index i = 0; i < points_.size(); ++i) slopes[i] = (points_.y[i] - height) / std::abs(points_.x[i] - x_zero);
    std::erase_if(slopes, [](double slope) { return std::isnan(slope); });  // a point at the intercept has any slope
    return 0.0 - slope_score(median_of(slopes) * x_scale_ / y_scale_);
  }

 private:
  double orient() {
    const double sign = !is_theil_sen_ && tau_.estimate < 0 ? -1 : 1;
    for (double& value : points_.y) value *= sign;
    return sign * normalise(points_.y);
  }

  double minus_one() const { return -std::abs(y_scale_) / x_scale_; }

  /// The estimate and its limits. A half position is the mean of its neighbours.
  std::array<double, 3> slopes_at(double quantile) const {
    const double count = double(count_);
    const double width = quantile * deviation_;
    std::array<double, 3> places{(count + 1) / 2, (count + 1 - std::nearbyint(width)) / 2,
                                 (count + 1 + std::nearbyint(width)) / 2};
    if (is_theil_sen_)
      places = {places[0], std::nearbyint((count - width) / 2), std::nearbyint((count + width) / 2) + 1};
    std::array<double, 3> slopes{};
    std::vector<std::int64_t> positions, owners;
    for (int k = 0; k < 3; ++k) {
      if (places[k] < 1 || std::int64_t(std::ceil(places[k])) + skipped_ > slopes_.finite()) {
        slopes[k] = k == 1 ? -kInfinity : kInfinity;
        continue;
      }
      for (const double place : {std::floor(places[k]), std::ceil(places[k])}) {
        positions.push_back(std::int64_t(place) - 1 + skipped_);
        owners.push_back(k);
      }
    }
    for (std::size_t k = 0; const double slope : slopes_.select(positions)) slopes[owners[k++]] += slope / 2;
    return slopes;
  }

  std::vector<double> residuals_at(double slope) const {
    std::vector<double> residuals(points_.size()), rest(points_.size());
    kernels().exact_residuals(points_.x.data(), points_.y.data(), points_.size(), slope, residuals.data(), rest.data());
    return residuals;
  }

  double height_at(double slope) const {
    std::vector<double> residuals = residuals_at(slope);
    return median_of(residuals);
  }

  double intercept_at(double slope) const {
    return std::isinf(slope) ? -slope / y_scale_ : at_true_zero(height_at(slope), slope);
  }

  /// The intercept in the data's units, from the working height at the origins.
  double at_true_zero(double height, double slope) const {
    return intercept_of({x_origin_, 0, x_scale_}, {y_origin_, 0, y_scale_}, height, slope);
  }

  /// Passing and Bablok's limits for the intercept need it to fall as the slope rises. It does where no x is negative
  /// and most are positive.
  bool intercept_follows_slope() const {
    const double zero = -x_origin_ * x_scale_;
    return std::ranges::min(points_.x) >= zero && 2 * std::ranges::count(points_.x, zero) < points_.size();
  }

  /// In a height, in the data's units. Readings of few digits can leave no other error.
  double decimal_slack() const {
    std::vector<double> sizes(points_.size());
    std::ranges::transform(points_.y, sizes.begin(), [](double y) { return std::abs(y); });
    return kDecimalSlack * median_of(sizes) / std::abs(y_scale_);
  }

  /// The standard error of a median, from the order statistics of its 95% interval.
  static double median_error(std::vector<double>& values) {
    constexpr double kHalfQuantile = 1.96 / 2;
    const double n = double(values.size());
    const auto lower = Index(std::max(0.0, std::nearbyint((n - 1) / 2 - kHalfQuantile * std::sqrt(n))));
    const auto upper = std::ssize(values) - 1 - lower;
    std::nth_element(values.begin(), values.begin() + lower, values.end());
    std::nth_element(values.begin() + lower + 1, values.begin() + upper, values.end());
    return (values[upper] - values[lower]) * std::sqrt(n) / (2 * double(upper - lower));
  }

  /// The two-sample Kolmogorov statistic between the points above the line and those below, along it.
  double cusum(double intercept, double slope) const {
    std::vector<double> along = residuals_at(slope);
    std::vector<std::int32_t> sides(along.size());
    const double tilt = slope * (x_scale_ / y_scale_) * (x_scale_ / y_scale_);  // along the line in the data's units
    double above = 0, below = 0;
    for (Index i = 0; i < points_.size(); ++i) {
      const double residual = along[i] - intercept;
      const double x = points_.x[i];
      const double y = points_.y[i];
      const double rounding = 16 * kEpsilon * (std::abs(y) + std::abs(slope * x) + std::abs(intercept));
      sides[i] = (residual > rounding) - (residual < -rounding);
      above += sides[i] > 0;
      below += sides[i] < 0;
      along[i] = std::abs(tilt) > 1 ? x / tilt + y : x + tilt * y;
    }
    if (above == 0 || below == 0) return 0;
    std::vector<KeyedRow> ordered(along.size());
    RowSorter(points_.size()).sort(Column(along), nullptr, sides.data(), [&](const SortedRun& run) {
      std::ranges::copy(run.rows, ordered.begin() + run.before);
    });
    double gap = 0, widest = 0;
    for_each_tie(ordered, [&](Index first, Index end) {
      for (Index i = first; i < end; ++i) gap += ordered[i].tag > 0 ? 1 / above : ordered[i].tag < 0 ? -1 / below : 0;
      widest = std::max(widest, std::abs(gap));
    });
    return widest * std::sqrt(above * below / (above + below));
  }

  Points points_;
  double x_origin_, y_origin_;
  bool is_theil_sen_;
  RankCorrelation tau_;
  double x_scale_, y_scale_;
  PairwiseSlopes slopes_;
  std::int64_t count_;        ///< All slopes in use.
  std::int64_t moved_ = 0;    ///< Those below -1.
  std::int64_t skipped_ = 0;  ///< Those not above -1.
  double deviation_;          ///< Of the count above a true slope less the count below it.
};

}  // namespace

void fit_rank_line(const Design& design, const Source& source, const LineOptions& options, LineFit& fit) {
  RankLine(design, source, fit.moments, options.method).fit(design, options, fit);
}

double rank_line_score(const Design& design, const Source& source, LineMethod method, double value, bool is_intercept) {
  const RankLine line(design, source, moments_of(design, source), method);
  return is_intercept ? line.intercept_score(value) : line.slope_score(value);
}

}  // namespace covary
