#include "covary/lines.hpp"

#include "data/range.hpp"
#include "design/pass.hpp"
#include "linalg/tolerances.hpp"
#include "pairs/reweighted_lines.hpp"
#include "ranks/rank_lines.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

using enum LineMethod;

/// Fits the lines that follow from a scatter. It works in the units of its two axes.
class ScatterFitter {
 public:
  ScatterFitter(const Design& design, const Source& source, const LineOptions& options, LineFit& fit)
      : design_(design), source_(source), options_(options), fit_(fit), x_(fit.moments.x_axis), y_(fit.moments.y_axis) {
    const Moments& m = fit.moments;
    scatter_ = {m.x_mean, m.y_mean, m.sxx, m.sxy, m.syy};
    if (!design.has_intercept()) {
      const double n = double(m.n);
      const double x = x_.offset() + m.x_mean;
      const double y = y_.offset() + m.y_mean;
      scatter_ = {0, 0, m.sxx + n * x * x, m.sxy + n * x * y, m.syy + n * y * y};
      x_ = {.scale = x_.scale};
      y_ = {.scale = y_.scale};
    }
  }

  void fit() {
    const LineMethod method = options_.method;
    if (method == deming || method == weighted_deming) fit_.aspect = 1 / std::sqrt(options_.error_ratio);
    if (method == ranged_ma) fit_.aspect = ranging_aspect();
    if (options_.robust) make_robust();
    if (method == weighted_deming) weigh_by_true_value();
    describe_scatter();
    const double slope = working_slope();
    fit_.model.axes = {Axis{}, x_, y_};
    fit_.model.coefficients = {scatter_.y - slope * scatter_.x, slope};
    fit_.slope = slope * slope_unit();
    fit_.intercept = intercept_of(x_, y_, fit_.model.coefficients[0], slope);
    if (method == deming && !options_.estimate_only) downdate(slope).report(slope_unit(), 1 / y_.scale, fit_);
  }

 private:
  double slope_unit() const { return x_.scale / y_.scale; }
  double working_aspect() const { return fit_.aspect / slope_unit(); }
  /// Where a column's points are measured from, on the scale that has the true zero.
  double origin(Index column) const {
    return column == 1 ? x_.origin + options_.x_taken : y_.origin + options_.y_taken;
  }
  std::string both() const { return quoted(design_.name(1)) + " and " + quoted(design_.name(2)); }

  double working_slope() const {
    const bool is_sma = options_.method == sma;
    if (options_.method != ols && std::abs(fit_.correlation) < 4 * kEpsilon &&
        (is_sma || working_aspect() * scatter_.xx <= scatter_.yy / working_aspect()))
      throw DataError(both() + " have a correlation of exactly 0, so the slope of this line " +
                      (is_sma ? "has no sign." : "is infinite or undefined."));
    return scatter_.slope(options_.method, working_aspect());
  }

  void describe_scatter() {
    const double r = fit_.correlation = correlation_of(scatter_.xx, scatter_.xy, scatter_.yy);
    fit_.x_centre = x_.value_of(scatter_.x);
    fit_.y_centre = y_.value_of(scatter_.y);
    fit_.x_size = std::sqrt(scatter_.xx) / x_.scale;
    fit_.y_size = std::sqrt(scatter_.yy) / y_.scale;
    if (!std::isnan(fit_.unexplained)) return;
    const bool is_reweighted = options_.robust || options_.method == weighted_deming;
    if (is_reweighted || std::isnan(fit_.moments.residual))
      fit_.unexplained = std::max((1 - r) * (1 + r), kEpsilon);  // r cannot show less
    else
      fit_.unexplained = std::min(1.0, residual() / scatter_.yy);
  }

  /// Of the least-squares line. Passing through the origin adds the square of its intercept, times a weight.
  double residual() const {
    const Moments& m = fit_.moments;
    if (design_.has_intercept()) return m.residual;
    const double gap = (m.y_axis.offset() + m.y_mean) - m.sxy / m.sxx * (m.x_axis.offset() + m.x_mean);
    return m.residual + gap * gap * double(m.n) * (m.sxx / scatter_.xx);
  }

  double ranging_aspect() const {
    struct Ranges {
      Range x, y;
      void merge(const Ranges& other) {
        x.merge(other.x);
        y.merge(other.y);
      }
    };
    const auto add = [](const TileRows& rows, Ranges& part) {
      part.x.add(rows.tile.column(1), rows.weights(), rows.tile.rows);
      part.y.add(rows.response(), rows.weights(), rows.tile.rows);
    };
    const Ranges found =
        reduce_source(design_, source_, origins_of(fit_.moments), {}, [] { return Ranges{}; }, add).sums;
    const auto range = [&](const Range& seen, Index column) {
      const double low = origin(column) + seen.low;
      if (options_.relative_ranging && low < 0)
        throw DataError(
            quoted(design_.name(column)) + " goes down to " + number_text(low) +
                ", but relative ranging needs a true zero and no negative values. Use `ranging=\"interval\"`.",
            {.column = design_.name(column), .option = "ranging"});
      return options_.relative_ranging ? origin(column) + seen.high : seen.high - seen.low;
    };
    return range(found.y, 2) / range(found.x, 1);
  }

  void make_robust() {
    Points points = points_of(design_, source_, fit_.moments);
    // Medians centre the bulk of the points, however far an outlier has moved the means.
    const auto standardise = [](std::vector<double>& values, Axis& axis, double& mean) {
      std::vector<double> copy = values;
      const double centre = median_of(copy);
      mean += (axis.shift - centre) * axis.scale;
      axis = {axis.origin, centre, axis.scale};
      for (double& value : values) value = (value - centre) * axis.scale;
    };
    standardise(points.x, x_, scatter_.x);
    standardise(points.y, y_, scatter_.y);
    const std::optional<Scatter> robust = huber_scatter(points, scatter_, fit_);
    if (!robust)
      throw DataError("A robust line needs scatter to judge outliers by, but most points of " + both() +
                          " lie exactly on one line. Use `robust=False`, or `method=\"theil_sen\"`.",
                      {.option = "robust"});
    scatter_ = *robust;
  }

  void weigh_by_true_value() {
    Points points = points_of(design_, source_, fit_.moments);
    for (const Index column : {1, 2})
      if (const double low = origin(column) + std::ranges::min(column == 1 ? points.x : points.y); low <= 0)
        throw DataError(
            quoted(design_.name(column)) + " has the value " + number_text(low) +
                ", but weighted Deming regression needs positive values, as it takes errors to be in proportion "
                "to the level. Use `method=\"deming\"` or `method=\"passing_bablok\"`.",
            {.column = design_.name(column), .option = "method"});
    const double slope = scatter_.major_axis(working_aspect()) * slope_unit();
    const double intercept = (y_.shift + scatter_.y / y_.scale) - slope * (x_.shift + scatter_.x / x_.scale);
    const double scale = normalise(points.x);
    for (double& value : points.y) value *= scale;
    const WeightedDeming weighted(points, origin(1) * scale, origin(2) * scale, options_.error_ratio, slope,
                                  intercept * scale);
    if (!weighted.has_converged())
      throw ConvergenceError("The weighted Deming fit of " + both() +
                             " did not converge, as the points are far from a rising line. Use `method=\"deming\"`.");
    x_ = {x_.origin, 0, scale};
    y_ = {y_.origin, 0, scale};
    scatter_ = weighted.scatter();
    if (!options_.estimate_only) weighted.jackknife().report(1, 1 / scale, fit_);
  }

  /// The jackknife in one pass: each row's share is taken from the sums.
  Jackknife downdate(double slope) const {
    const double n = double(fit_.moments.n);
    const double share = n / (n - 1);
    const double aspect = working_aspect();
    const Scatter all = scatter_;
    const auto add = [&](const TileRows& rows, Jackknife& total) {
      const double* used = rows.weights();
      const double* x = rows.tile.column(1);
      const double* y = rows.tile.column(2);
      double *turns = rows.reader.spare(0), *rises = rows.reader.spare(1);
      for (Index i = 0; i < rows.count; ++i) {
        const double dx = x[i] - all.x, dy = y[i] - all.y;
        const double slope_without =
            Scatter{0, 0, all.xx - share * dx * dx, all.xy - share * dx * dy, all.yy - share * dy * dy}.major_axis(
                aspect);
        turns[i] = used[i] > 0 ? (std::isnan(slope_without) ? kInfinity : slope_without - slope) : kNaN;
        rises[i] = std::isfinite(slope_without) ? (slope_without * dx - dy) / (n - 1) : kInfinity;
      }
      total.merge(kernels().pair_sums(turns, rises, rows.count, {}, {}));
    };
    return reduce_source(design_, source_, fit_.model.axes, {.spare = 2}, [] { return Jackknife{}; }, add).sums;
  }

  const Design& design_;
  const Source& source_;
  const LineOptions& options_;
  LineFit& fit_;
  Axis x_, y_;
  Scatter scatter_;
};

/// Whether the points lie on a line but for rounding, by the rule for a regression.
bool is_exact(const LineFit& fit, bool has_intercept) {
  const Moments& m = fit.moments;
  const double n = double(m.n);
  // A 64-bit integer's origin is taken from it exactly, and so adds no rounding.
  const auto from_origin = [&](const Axis& axis, double mean) {
    return mean + (has_intercept ? axis.shift * axis.scale : axis.offset());
  };
  const double x_length = std::hypot(std::sqrt(m.sxx), std::sqrt(n) * from_origin(m.x_axis, m.x_mean));
  const double y_length = std::hypot(std::sqrt(m.syy), std::sqrt(n) * from_origin(m.y_axis, m.y_mean));
  const double spread = has_intercept ? std::sqrt(m.syy) : y_length;
  const double residual = has_intercept ? std::sqrt(m.residual) : std::sqrt(fit.unexplained) * y_length;
  const double term = has_intercept ? std::abs(m.sxy / m.sxx) * x_length : y_length;
  return residual <= std::hypot(tolerance::kExactOfFit * spread, tolerance::kExactOfTerms * term,
                                tolerance::kExactOfResponse * y_length);
}

}  // namespace

void check_line_options(const Design& design, const LineOptions& options) {
  if (!design.has_intercept() && (!follows_from_sums(options.method) || options.robust))
    throw DataError("Only the `ols`, `sma` and `ma` lines can pass through the origin, and not with `robust`.",
                    {.option = "intercept"});
  if (options.robust && options.method != sma && options.method != ma)
    throw DataError("`robust` applies to `sma` and `ma` only.", {.option = "robust"});
}

LineFit fit_line(const Design& design, const Source& source, const LineOptions& options) {
  check_line_options(design, options);
  return fit_line(design, moments_of(design, source, !options.estimate_only), source, options);
}

LineFit fit_line(const Design& design, const Moments& moments, const Source& source, const LineOptions& options) {
  check_line_options(design, options);
  LineFit fit;
  fit.moments = moments;
  require_variation(fit.moments, design, design.has_intercept() ? 3 : 2);
  const double orders =
      std::log10(moments.sxx / moments.syy) / 2 + std::log10(moments.y_axis.scale) - std::log10(moments.x_axis.scale);
  // A slope must be a double, and so must its square where the method takes that.
  const int most = follows_from_sums(options.method) || options.method == theil_sen ? 300 : 140;
  if (std::abs(orders) > most)
    throw DataError(quoted(design.name(1)) + " and " + quoted(design.name(2)) +
                    " differ in spread by a factor of over 1e" + std::to_string(most) + ". Rescale one of them.");
  const double sizes[] = {std::sqrt(moments.sxx) / moments.x_axis.scale, std::sqrt(moments.syy) / moments.y_axis.scale};
  for (const Index column : {1, 2})
    if (std::isinf(2 * sizes[column - 1]))
      throw DataError(quoted(design.name(column)) + " spreads over nearly the whole range of a double. Rescale it.",
                      {.column = design.name(column)});
  if (options.method == passing_bablok || options.method == theil_sen)
    fit_rank_line(design, source, options, fit);
  else
    ScatterFitter(design, source, options, fit).fit();
  if (std::isnan(fit.x_size)) fit.x_size = sizes[0];
  if (is_exact(fit, design.has_intercept())) fit.unexplained = 0;
  return fit;
}

}  // namespace covary
