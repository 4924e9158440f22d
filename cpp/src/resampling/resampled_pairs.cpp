// Resampled correlations and lines. A draw's weighted sums are quick; where there are none, or they have cancelled,
// its rows are copied out and given to the ordinary fit.
#include <memory>
#include <numeric>

#include "covary/least_squares.hpp"
#include "covary/ranks.hpp"
#include "covary/resampled_fits.hpp"
#include "design/pass.hpp"
#include "pairs/points.hpp"
#include "pairs/scatter.hpp"
#include "ranks/sorting.hpp"
#include "resampling/sample.hpp"

namespace covary {
namespace {

using Shared = std::shared_ptr<const Sample>;

Shared share(const Design& design, const Source& source, const Axes& axes) {
  return std::make_shared<const Sample>(sample_of(design, source, axes));
}

struct DrawnScatter {
  Scatter scatter;
  double n;
};

/// Nothing if centring has cancelled so much that the sums cannot be trusted.
std::optional<DrawnScatter> scatter_of(const Matrix& values, const double* counts) {
  const PairSums sums = kernels().weighted_pair_sums(values.column(1), values.column(2), counts, values.rows);
  const Scatter scatter = Scatter::about_means(sums);
  constexpr double kLeastShareLeft = 1e-5;
  if (!(scatter.xx > kLeastShareLeft * sums.xx && scatter.yy > kLeastShareLeft * sums.yy)) return std::nullopt;
  return DrawnScatter{scatter, sums.n};
}

void describe(const Axis& x, const Axis& y, const Scatter& scatter, double n, double* out) {
  out[0] = x.value_of(scatter.x);
  out[1] = y.value_of(scatter.y);
  out[2] = std::sqrt(std::max(0.0, scatter.xx) / (n - 1)) / x.scale;
  out[3] = std::sqrt(std::max(0.0, scatter.yy) / (n - 1)) / y.scale;
  out[4] = correlation_of(scatter.xx, scatter.xy, scatter.yy);
}

/// Ranks a draw of one column without sorting, from where each row's tie stands in the whole sample.
class DrawnRanks {
 public:
  DrawnRanks(const double* centred_ranks, Index rows) : places_(rows), by_place_(rows) {
    for (Index i = 0; i < rows; ++i) places_[i] = std::int32_t((Index(centred_ranks[i]) + rows) >> 1);
  }

  void rank(const double* counts, double* out) {
    const Index rows = std::ssize(places_);
    std::ranges::fill(by_place_, 0);
    for (Index i = 0; i < rows; ++i) by_place_[places_[i]] += std::int32_t(counts[i]);
    sizes_to_ranks(by_place_, rows);
    for (Index i = 0; i < rows; ++i) out[i] = by_place_[places_[i]];
  }

 private:
  std::vector<std::int32_t> places_, by_place_;
};

Bootstrap::Estimator spearman_estimator(const Sample& sample) {
  const Index columns = sample.values.columns - 1;
  std::vector<DrawnRanks> rankers;
  for (Index j = 1; j <= columns; ++j) rankers.emplace_back(sample.values.column(j), sample.rows);
  std::vector<Index> all(columns);
  std::iota(all.begin(), all.end(), 1);
  const auto ranks = std::make_shared<Sample>(sample);
  return [rankers, ranks, columns, rows = DrawnRows(*ranks, all, false)](const double* counts, double* out) mutable {
    for (Index j = 1; j <= columns; ++j) rankers[j - 1].rank(counts, ranks->values.column(j));
    if (columns == 2) {
      const auto drawn = scatter_of(ranks->values, counts);
      if (drawn) *out = correlation_of(drawn->scatter.xx, drawn->scatter.xy, drawn->scatter.yy);
      return drawn.has_value();
    }
    rows.take(counts);
    *out = fit_least_squares(rows.design(), rows.source()).partial_correlation();
    return !std::isnan(*out);
  };
}

}  // namespace

Bootstrap bootstrap_moments(const Design& design, const Source& source) {
  const Moments whole = moments_of(design, source);
  const Shared sample = share(design, source, {Axis{}, whole.x_axis, whole.y_axis});
  return {{sample->rows}, 5, 50, [sample, whole]() -> Bootstrap::Estimator {
            return [&, rows = DrawnRows(*sample, {1, 2}, true)](const double* counts, double* out) mutable {
              if (const auto drawn = scatter_of(sample->values, counts)) {
                describe(whole.x_axis, whole.y_axis, drawn->scatter, drawn->n, out);
                return true;
              }
              rows.take(counts);
              const Moments m = moments_of(rows.design(), rows.source());
              const double x = m.x_axis.scale, y = m.y_axis.scale;
              const Scatter scatter{m.x_axis.value_of(m.x_mean), m.y_axis.value_of(m.y_mean), m.sxx / x / x,
                                    m.sxy / x / y, m.syy / y / y};
              describe(whole.x_axis, whole.y_axis, scatter, double(m.n), out);
              return true;
            };
          }};
}

Bootstrap bootstrap_line(const Design& design, const Source& source, const LineOptions& given) {
  using enum LineMethod;
  LineOptions options = given;
  options.estimate_only = true;
  const LineMethod method = options.method;
  const Moments whole = moments_of(design, source);
  const Axes origins = origins_of(whole);
  options.x_taken = origins[1].origin;
  options.y_taken = origins[2].origin;
  const Shared raw = share(design, source, origins);
  const bool from_sums = design.has_intercept() && !options.robust && (method <= ma || method == deming);
  const Shared working = from_sums ? share(design, source, {Axis{}, whole.x_axis, whole.y_axis}) : nullptr;
  const bool intercept = design.has_intercept();
  return {{raw->rows}, 2, from_sums ? 50 : 5000 + 50 * double(raw->rows), [=]() -> Bootstrap::Estimator {
            return [&, rows = DrawnRows(*raw, {1, 2}, true, intercept)](const double* counts, double* out) mutable {
              const auto drawn = working ? scatter_of(working->values, counts) : std::nullopt;
              constexpr double kLeastCorrelation = 1e-12;  // below this, rounding may decide the slope's sign
              if (drawn &&
                  std::abs(drawn->scatter.xy) > kLeastCorrelation * std::sqrt(drawn->scatter.xx * drawn->scatter.yy)) {
                const Axis &x = whole.x_axis, &y = whole.y_axis;
                const double slope = drawn->scatter.slope(method, y.scale / x.scale / std::sqrt(options.error_ratio));
                out[0] = intercept_of(x, y, drawn->scatter.y - slope * drawn->scatter.x, slope);
                out[1] = slope * (x.scale / y.scale);
                return true;
              }
              rows.take(counts);
              return on_sample([&] {
                const LineFit fit = fit_line(rows.design(), rows.source(), options);
                out[0] = intercept_of(origins[1], origins[2], fit.intercept, fit.slope);
                out[1] = fit.slope;
              });
            };
          }};
}

Bootstrap bootstrap_ranks(const Design& design, const Source& source, bool is_kendall) {
  const Shared sample = share(design, source, Axes(design.width()));
  return {{sample->rows},
          1,
          (is_kendall ? 40 : 4) * double(sample->rows) + 100,
          [sample, is_kendall]() -> Bootstrap::Estimator {
            if (!is_kendall) return spearman_estimator(*sample);
            return [rows = DrawnRows(*sample, {1, 2}, true)](const double* counts, double* out) mutable {
              const Batch& batch = rows.take(counts);
              *out = kendall_estimate(batch.columns[0], batch.columns[1]);
              return !std::isnan(*out);
            };
          }};
}

Permutations permute_pair(const Design& design, const Source& source, bool is_kendall) {
  const Moments whole = moments_of(design, source);
  Sample sample = sample_of(design, source, {Axis{}, whole.x_axis, whole.y_axis});
  const Index n = sample.rows;
  for (Index i = 0; i < n && !is_kendall; ++i) {
    sample.values(i, 1) = (sample.values(i, 1) - whole.x_mean) / std::sqrt(whole.sxx);
    sample.values(i, 2) = (sample.values(i, 2) - whole.y_mean) / std::sqrt(whole.syy);
  }
  std::vector<double> y(sample.values.column(2), sample.values.column(2) + n);
  return {std::move(y), is_kendall ? 2000 + 40 * double(n) : 20,
          [values = std::move(sample.values), n, is_kendall]() -> Permutations::Statistic {
            if (is_kendall)
              return [&, n](const double* shuffled) {
                return kendall_estimate(Column(std::span(values.column(1), n)), Column(std::span(shuffled, n)));
              };
            return [x = tile_of(values, 1, 1)](const double* shuffled) {
              double r = 0;
              kernels().project_columns(x, 0, shuffled, &r);
              return std::clamp(r, -1.0, 1.0);
            };
          }};
}

}  // namespace covary
