#include "pairs/reweighted_lines.hpp"

#include "covary/interrupt.hpp"
#include "design/pass.hpp"

namespace covary {
namespace {

constexpr int kMostIterations = 5000;

/// Merges `sum(first, end)` over blocks of the points.
template <class Sum>
auto sum_points(const Points& points, double nanoseconds_each, Sum sum) {
  const Blocks blocks(points.size(), kRowGroup, Index(20'000 / nanoseconds_each));
  return parallel_reduce(blocks.count(), nanoseconds_each * double(points.size()),
                         [&](Index block) { return sum(blocks.first(block), blocks.end(block)); });
}

Ellipse ellipse_of(const Scatter& covariance) {
  const double slope = covariance.xy / covariance.xx;
  return {covariance.x, covariance.y, slope, 1 / covariance.xx, 1 / (covariance.yy - slope * covariance.xy)};
}

/// The terms of Huber's asymptotic variances.
struct Efficiency {
  double slope_above = 0, slope_below = 0, height_above = 0, height_below = 0;

  void merge(const Efficiency& other) {
    slope_above += other.slope_above;
    slope_below += other.slope_below;
    height_above += other.height_above;
    height_below += other.height_below;
  }
};

void set_variance_factors(const Points& points, const Ellipse& ellipse, LineFit& fit) {
  const Efficiency sums = sum_points(points, 4, [&](Index first, Index end) {
    Efficiency part;
    for (Index i = first; i < end; ++i) {
      const double dx = points.x[i] - ellipse.x;
      const double off = points.y[i] - ellipse.y - ellipse.slope * dx;
      const double square = dx * dx * ellipse.along + off * off * ellipse.across;
      const double capped = std::min(square, kHuberLimit);
      const bool is_inside = square <= kHuberLimit;
      part.merge({capped * capped, is_inside ? square / 2 : 0.75, capped,
                  is_inside ? 1 : std::sqrt(kHuberLimit / square) / 2});
    }
    return part;
  });
  const double n = double(points.size());
  fit.slope_factor = n * sums.slope_above / (8 * sums.slope_below * sums.slope_below);
  fit.height_factor = n * sums.height_above / (2 * sums.height_below * sums.height_below);
}

}  // namespace

std::optional<Scatter> huber_scatter(const Points& points, Scatter start, LineFit& fit) {
  const double n = double(points.size());
  const double consistency = n * (1 - std::exp(-kHuberLimit / 2));
  Scatter now{start.x, start.y, start.xx / n, start.xy / n, start.yy / n};
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    const Ellipse ellipse = ellipse_of(now);
    const double unexplained = 1 / (ellipse.across * now.yy);
    constexpr double kLeastUnexplained = 1e-14;  // less is points on a line, but for rounding
    if (!(unexplained > kLeastUnexplained && now.xx > 0)) return std::nullopt;
    const PairSums sums = sum_points(points, 1, [&](Index first, Index end) {
      return kernels().huber_sums(&points.x[first], &points.y[first], end - first, ellipse);
    });
    const Scatter next{now.x + sums.x / sums.n, now.y + sums.y / sums.n, sums.xx / consistency, sums.xy / consistency,
                       sums.yy / consistency};
    const double change =
        std::max({std::abs(next.x - now.x) * std::sqrt(ellipse.along), std::abs(next.y - now.y) / std::sqrt(now.yy),
                  std::abs(next.xx / now.xx - 1), std::abs(next.yy / now.yy - 1),
                  std::abs(ellipse_of(next).across / ellipse.across - 1)});
    now = next;
    constexpr double kTolerance = 1e-12;  // to which is added the rounding of a thin ellipse
    if (change < kTolerance + 16 * kEpsilon / unexplained) {
      set_variance_factors(points, ellipse_of(now), fit);
      fit.unexplained = 1 / (ellipse_of(now).across * now.yy);
      return Scatter{now.x, now.y, now.xx * (n - 1), now.xy * (n - 1), now.yy * (n - 1)};
    }
  }
  return std::nullopt;
}

WeightedDeming::WeightedDeming(const Points& points, double x_origin, double y_origin, double error_ratio,
                               double first_slope, double first_intercept)
    : points_(points),
      ratio_(error_ratio),
      base_(x_origin + error_ratio * y_origin),
      lowest_(kInfinity),
      line_{first_intercept, first_slope} {
  for (Index i = 0; i < points.size(); ++i)
    lowest_ = std::min(lowest_, (base_ + points.x[i] + ratio_ * points.y[i]) / (1 + ratio_));
  // A slope of 1 takes each point's true value from its x and y alone, which is safe however poor the first line is.
  const Scatter rough = Scatter::about_means(sums_at({0, 1}));
  x_shift_ = rough.x;
  y_shift_ = rough.y;
  for (Index i = 0; i < points.size(); ++i)
    farthest_ = std::max(
        farthest_, std::abs(points.x[i] - x_shift_) * (1 + ratio_) / (base_ + points.x[i] + ratio_ * points.y[i]));
  const auto exact = [this](Line line) { return sums_at(line); };
  std::optional<Line> line = iterate(line_of(sums_at({0, 1})), exact);
  if (!line) line = iterate(line_, exact);
  has_converged_ = line.has_value();
  if (!has_converged_) return;
  line_ = *line;
  scatter_ = Scatter::about_means(sums_at(line_));
  scatter_.x += x_shift_;
  scatter_.y += y_shift_;
}

PairSums WeightedDeming::sums_at(Line line, Index first, Index end) const {
  const double pull = ratio_ * (line.slope - 1) / (1 + ratio_ * line.slope * line.slope);
  // (1 + ratio) times the true value is base + x + ratio y + pull (y - intercept - slope x).
  return kernels().deming_sums(
      &points_.x[first], &points_.y[first], end - first,
      {1 - pull * line.slope, ratio_ + pull, base_ - pull * line.intercept, x_shift_, y_shift_});
}

PairSums WeightedDeming::sums_at(Line line) const {
  return sum_points(points_, 1, [&](Index first, Index end) { return sums_at(line, first, end); });
}

WeightedDeming::Line WeightedDeming::line_of(const PairSums& sums) const {
  const Scatter scatter = Scatter::about_means(sums);
  const double slope = scatter.major_axis(1 / std::sqrt(ratio_));
  return {(y_shift_ - slope * x_shift_) + (scatter.y - slope * scatter.x), slope};
}

double WeightedDeming::distance(Line from, Line to) const {
  const double slope_change = to.slope - from.slope;
  return std::hypot((to.intercept - from.intercept + slope_change * x_shift_) / lowest_,
                    slope_change * farthest_ / std::max(1.0, std::abs(from.slope)));
}

template <class Sums>
std::optional<WeightedDeming::Line> WeightedDeming::iterate(Line line, Sums sums) const {
  constexpr int kMostSteps = 500;
  constexpr double kTolerance = 1e-15;
  constexpr double kRounding = 1e-9;  // a change below this that no longer shrinks is rounding
  double previous = kInfinity;
  for (int iteration = 0; iteration < kMostSteps; ++iteration) {
    const Line next = line_of(sums(line));
    const double change = distance(line, next);
    if (!std::isfinite(change)) break;
    if (change < kTolerance || (change < kRounding && change >= previous)) return next;
    line = next;
    previous = change;
  }
  return std::nullopt;
}

// Each line that leaves out a row has weights of its own, so plain downdating will not do. But the sums are smooth in
// the line, and most rows move it very little: a quadratic through nine exact values then stands in for them, to
// about eight digits of the move. Rows that move it further are refitted exactly.
Jackknife WeightedDeming::jackknife() const {
  const Index n = points_.size();
  double step = 2e-4;  // of the stencil; the quadratic's relative error is about its square
  if (const Index affordable = std::max<Index>(50, 4'000'000 / n); affordable < n) {
    // Where the line is barely determined every row moves it far. The stencil widens, to keep the time linear.
    const PairSums all = sums_at(line_);
    std::vector<double> moves(n);
    for (Index i = 0; i < n; ++i) {
      PairSums sums = all;
      sums.merge(sums_at(line_, i, i + 1), -1);
      moves[i] = std::fmin(distance(line_, line_of(sums)), kInfinity);
    }
    std::nth_element(moves.begin(), moves.end() - affordable, moves.end());
    step = std::clamp(4 * moves[n - affordable], step, 1.0);
  }
  const double height_step = step * lowest_;
  const double slope_step = step * std::max(1.0, std::abs(line_.slope)) / farthest_;
  PairSums grid[3][3];
  for (int u = -1; u <= 1; ++u)
    for (int v = -1; v <= 1; ++v)
      grid[u + 1][v + 1] =
          sums_at({line_.intercept + u * height_step - v * slope_step * x_shift_, line_.slope + v * slope_step});
  const auto interpolated = [&](Line line) {
    const double turn = line.slope - line_.slope;
    const double u = (line.intercept - line_.intercept + turn * x_shift_) / height_step;
    const double v = turn / slope_step;
    const double across[] = {u * (u - 1) / 2, 1 - u * u, u * (u + 1) / 2};
    const double along[] = {v * (v - 1) / 2, 1 - v * v, v * (v + 1) / 2};
    PairSums sums;
    for (int a = 0; a < 3; ++a)
      for (int b = 0; b < 3; ++b) sums.merge(grid[a][b], across[a] * along[b]);
    return sums;
  };
  return sum_points(points_, 500, [&](Index first, Index end) {
    Jackknife part;
    for (Index i = first; i < end; ++i) {
      std::optional<Line> line = iterate(line_, [&](Line at) {
        PairSums sums = interpolated(at);
        sums.merge(sums_at(at, i, i + 1), -1);
        return sums;
      });
      if (!line || distance(line_, *line) > step)
        line = iterate(line_, [&](Line at) {
          Interruptible::poll();
          PairSums sums = sums_at(at, 0, i);
          if (i + 1 < points_.size()) sums.merge(sums_at(at, i + 1, points_.size()));
          return sums;
        });
      const double turn = line ? line->slope - line_.slope : kNaN;
      part.add(turn, line.value_or(line_).intercept - line_.intercept + turn * scatter_.x);
    }
    return part;
  });
}

}  // namespace covary
