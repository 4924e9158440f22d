#include "rank_lines.hpp"

#include <array>
#include <cmath>

#include "covary/ranks.hpp"
#include "kernels/kernels.hpp"
#include "messages.hpp"

#include "slopes.hpp"
#include "sorting.hpp"

namespace covary {
namespace {

/// Decimal data is not exact in binary, so slopes this close count as equal. Otherwise the units would matter.
constexpr double kDecimalSlack = 1e-10;

/// Works on the points scaled to about 1; for Passing-Bablok, with y negated if that makes the relation rise.
///
/// Passing and Bablok drop slopes of -1, count vertical pairs as infinite, and move the slopes below -1 to the top.
/// Positions here count from 1 in that order, which for Theil-Sen is the plain one.
class RankLine {
 public:
  RankLine(Points points, LineMethod method)
      : points_(std::move(points)),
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
      throw DataError("The Passing-Bablok slope of " + quoted(design.name(2)) + " on " + quoted(design.name(1)) +
                      " is undefined: too many pairs are tied in x or fall steeply. It needs two methods that rise or "
                      "fall together; otherwise use method=\"theil_sen\".");
    std::vector<double> residuals = residuals_at(slope);
    const double intercept = median_of(residuals), unit = x_scale_ / y_scale_;
    fit.slope = slope * unit;
    fit.intercept = intercept / y_scale_;
    if (options.estimate_only) return;
    fit.model.axes = {Axis{}, {0, 0, x_scale_}, {0, 0, std::abs(y_scale_)}};
    fit.model.coefficients = {fit.intercept * std::abs(y_scale_), y_scale_ < 0 ? -slope : slope};
    std::tie(fit.slope_low, fit.slope_high) = std::minmax({low * unit, high * unit});
    fit.slope_error = (fit.slope_high - fit.slope_low) / (2 * quantile);
    fit.slope_score = tau_.statistic;
    fit.correlation = fit.moments.correlation();
    fit.x_centre = fit.moments.x_axis.value_of(fit.moments.x_mean);
    if (is_theil_sen_) {
      fit.height_error = median_error(residuals) / y_scale_;
      return;
    }
    std::tie(fit.intercept_low, fit.intercept_high) =
        std::minmax({intercept_at(low) / y_scale_, intercept_at(high) / y_scale_});
    fit.intercept_score = intercept_score(0);
    fit.cusum = cusum(intercept, slope);
  }

  /// Slopes equal to the hypothesis count for it, so that the test agrees with the interval.
  double slope_score(double hypothesis) const {
    const double slope = hypothesis * y_scale_ / x_scale_;
    const double slack = std::max(kDecimalSlack * std::abs(slope), 1e-250);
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

  /// With x positive the intercept falls as the slope rises, so each intercept belongs to one slope.
  double intercept_score(double hypothesis) const {
    if (std::ranges::min(points_.x) <= 0) return kNaN;
    std::vector<double> slopes(points_.size());
    for (Index i = 0; i < points_.size(); ++i) slopes[i] = (points_.y[i] - hypothesis * y_scale_) / points_.x[i];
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
    const double count = double(count_), width = quantile * deviation_;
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
      for (const double place : {std::floor(places[k]), std::ceil(places[k])})
        positions.push_back(std::int64_t(place) - 1 + skipped_), owners.push_back(k);
    }
    for (std::size_t k = 0; const double slope : slopes_.select(positions)) slopes[owners[k++]] += slope / 2;
    return slopes;
  }

  std::vector<double> residuals_at(double slope) const {
    std::vector<double> residuals(points_.size()), rest(points_.size());
    kernels().exact_residuals(points_.x.data(), points_.y.data(), points_.size(), slope, residuals.data(), rest.data());
    return residuals;
  }

  double intercept_at(double slope) const {
    if (std::isinf(slope)) return -slope;
    std::vector<double> residuals = residuals_at(slope);
    return median_of(residuals);
  }

  /// The standard error of a median, from the order statistics of its 95% interval.
  static double median_error(std::vector<double>& values) {
    const double n = double(values.size());
    const auto lower = Index(std::max(0.0, std::nearbyint((n - 1) / 2 - 0.98 * std::sqrt(n)))),
               upper = std::ssize(values) - 1 - lower;
    std::nth_element(values.begin(), values.begin() + lower, values.end());
    std::nth_element(values.begin() + lower + 1, values.begin() + upper, values.end());
    return (values[upper] - values[lower]) * std::sqrt(n) / (2 * double(upper - lower));
  }

  /// The two-sample Kolmogorov statistic between the points above the line and those below, along it.
  double cusum(double intercept, double slope) const {
    std::vector<double> along = residuals_at(slope);
    std::vector<std::int32_t> sides(along.size());
    const double stretch = slope * (x_scale_ / y_scale_) * (x_scale_ / y_scale_);  // along the line in the data's units
    double above = 0, below = 0;
    for (Index i = 0; i < points_.size(); ++i) {
      const double residual = along[i] - intercept, x = points_.x[i], y = points_.y[i];
      const double rounding = 16 * kEpsilon * (std::abs(y) + std::abs(slope * x) + std::abs(intercept));
      sides[i] = (residual > rounding) - (residual < -rounding);
      above += sides[i] > 0, below += sides[i] < 0;
      along[i] = std::abs(stretch) > 1 ? x / stretch + y : x + stretch * y;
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
  bool is_theil_sen_;
  RankCorrelation tau_;
  double x_scale_, y_scale_;
  PairwiseSlopes slopes_;
  std::int64_t count_, moved_ = 0, skipped_ = 0;  ///< All slopes in use; those below -1; those not above -1.
  double deviation_;                              ///< Of the count above a true slope less the count below it.
};

}  // namespace

void fit_rank_line(const Design& design, const Source& source, const LineOptions& options, LineFit& fit) {
  RankLine(points_of(design, source), options.method).fit(design, options, fit);
}

double rank_line_score(const Design& design, const Source& source, LineMethod method, double value, bool is_intercept) {
  const RankLine line(points_of(design, source), method);
  return is_intercept ? line.intercept_score(value) : line.slope_score(value);
}

}  // namespace covary
