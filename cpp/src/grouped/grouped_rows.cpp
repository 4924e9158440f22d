#include <numeric>

#include "covary/factors.hpp"
#include "covary/ranks.hpp"
#include "covary/sandwich.hpp"
#include "data/keys.hpp"
#include "design/pass.hpp"
#include "grouped/group_figures.hpp"

namespace covary {
namespace {

Column column_of(std::span<const std::int32_t> values, std::int32_t missing) {
  Column column({.type = Type::int32, .null_value = missing});
  column.append({.data = std::as_bytes(values).data(), .rows = std::ssize(values), .stride = sizeof(std::int32_t)});
  return column;
}

/// Numbers a group's clusters from 0, and puts those codes in its batch.
struct Clusters {
  std::vector<std::int32_t> codes;
  Index count = 0;

  Clusters(Batch& batch, const Design& design) {
    if (!design.has_clusters()) return;
    const Index input = design.cluster_input();
    codes.resize(batch.rows());
    count = std::ssize(encode_numbers(batch.columns.at(input), codes.data()));
    batch.columns[input] = column_of(codes, -1);
  }
};

/// Returns the count of clusters, or 0.
Index allow_for(const CovarianceOptions& covariance, const Clusters& clusters, LinearModel& model,
                const Fitted& fitted) {
  using enum CovarianceType;
  if (covariance.type == cluster) return allow_for_clusters(model, fitted, clusters.count);
  if (covariance.type == hac)
    allow_for_autocorrelation(model, fitted, covariance.lags);
  else if (covariance.type != classical)
    allow_for_heteroscedasticity(model, fitted, int(covariance.type) - int(hc0));
  return 0;
}

/// A rank correlation's least p-values come after all its other figures.
constexpr Index kLeastPFigures = 3;

void write_least_p(const LeastP& least, double* out) { write_all({least.two_sided, least.less, least.greater}, out); }

RowCount rows_of_failed_fit(const Design& design, const Batch& batch) {
  RowCount rows{batch.rows()};  // if a bad row stops the count, all are reported as used
  on_sample([&] { rows = count_rows(design, source_of({&batch, 1}), Axes(design.width())); });
  return rows;
}

}  // namespace

GroupedRows::GroupedRows(const Column& codes, Index groups, std::span<const Index> only)
    : starts_((only.empty() ? groups : std::ssize(only)) + 2) {
  std::vector<std::int32_t> places(only.empty() ? 0 : groups, -1);
  for (std::int32_t place = 0; const Index group : only) places.at(group) = place++;
  const auto for_each_row = [&](auto visit) {
    for_each_value(codes, [&](Index row, double code) {
      if (!(code >= 0 && code < double(groups))) return;
      const Index place = only.empty() ? Index(code) : places[Index(code)];
      if (place >= 0) visit(place, row);
    });
  };
  for_each_row([&](Index group, Index) { ++starts_[group + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  rows_.resize(starts_.back() + 1);
  for_each_row([&](Index group, Index row) { rows_.at(starts_[group + 1]++) = row; });
  starts_.pop_back();
}

Batch GroupedRows::copy_of(const Batch& batch, Index group) const {
  const std::span<const Index> rows = rows_of(group);
  const auto is_short = [&](const Column& column) { return !rows.empty() && rows.back() >= column.rows(); };
  if (std::ranges::any_of(batch.columns, is_short)) throw std::invalid_argument("The groups have other rows.");
  Batch group_batch{std::vector<Column>(batch.columns.size(), Column(Encoding{})), 0, rows.data()};
  parallel_for(std::ssize(group_batch.columns), 4.0 * double(rows.size() * group_batch.columns.size()),
               [&](Index k) { group_batch.columns[k] = batch.columns[k].take(rows); });
  return group_batch;
}

std::uint64_t GroupedRows::checksum(const Batch& batch, Index group) const {
  const auto [values, order] =
      fingerprint(copy_of(batch, group), std::vector<std::vector<std::uint64_t>>(batch.columns.size()));
  return values + order;
}

GroupTable GroupedRows::fit_each(const Design& design, const Batch& batch, Index figures,
                                 const std::function<void(Batch&, double*)>& fit) const {
  design.check(batch);
  const Index groups = std::ssize(starts_) - 1;
  Index longest = 0;
  for (Index group = 0; group < groups; ++group) longest = std::max(longest, std::ssize(rows_of(group)));
  // A few long groups are fitted in turn, each on all threads.
  const double cost =
      longest > 100'000 && 4 * longest > batch.rows() ? 0 : 2000.0 * double(groups) + 10.0 * double(batch.rows());
  return tabulate_groups(groups, figures, cost, [&] {
    return [&](Index group, double* out) -> std::string {
      if (rows_of(group).empty()) return rows_fault({});
      const Batch group_batch = copy_of(batch, group);
      try {
        Batch changing = group_batch;
        fit(changing, out);
        return {};
      } catch (const DataError& error) {
        const RowCount counted = rows_of_failed_fit(design, group_batch);
        write_all({double(counted.used), double(counted.dropped)}, out);
        return error.what();
      }
    };
  });
}

GroupTable GroupedRows::regressions(const Design& whole, const Batch& batch,
                                    const CovarianceOptions& covariance) const {
  const Design design = whole.for_some_rows();
  return fit_each(design, batch, std::ssize(kLinearFigures) + 2 * term_count(design),
                  [&](Batch& group_batch, double* out) {
                    const Clusters clusters(group_batch, design);
                    const Source source = source_of({&group_batch, 1});
                    LeastSquaresFit fit = fit_least_squares(design, source);
                    write_figures(fit, allow_for(covariance, clusters, fit.model, {design, source, fit.rows}), out);
                  });
}

GroupTable GroupedRows::rank_regressions(const Design& design, const Batch& batch) const {
  const Index figures = std::ssize(kLinearFigures) + 2 * term_count(design);
  return fit_each(design, batch, figures + kLeastPFigures, [&](Batch& group_batch, double* out) {
    const std::vector<double> marks = rows_in_use(design, group_batch);
    const Column partner(marks);
    const std::size_t rows = group_batch.rows();
    std::vector<std::int32_t> ranks(rows * group_batch.columns.size());
    const std::vector<TiePattern> ties = centred_ranks(group_batch, &partner, ranks.data());
    for (std::size_t k = 0; k < group_batch.columns.size(); ++k)
      group_batch.columns[k] = column_of({&ranks[k * rows], rows}, kNoRank);
    write_figures(fit_least_squares(design, source_of({&group_batch, 1})), 0, out);
    const Index x = design.input_of(design.predictors());
    const Index y = design.input_of(design.response_column());
    write_least_p(least_partial_p(ties.at(x), ties.at(y)), out + 2 + figures);
  });
}

GroupTable GroupedRows::glms(const Family& family, const Design& whole, const Batch& batch,
                             const CovarianceOptions& covariance, bool is_firth, double quantile) const {
  const Design design = whole.for_some_rows();
  const bool has_profile = quantile > 0;
  const Index per_term = has_profile ? 5 : 2;  // the estimate and its error; then two limits and a statistic
  const Index figures = std::ssize(kGlmFigures) + per_term * term_count(design);
  return fit_each(design, batch, figures, [&](Batch& group_batch, double* out) {
    const Clusters codes(group_batch, design);
    const Source source = source_of({&group_batch, 1});
    GlmFit fit = is_firth ? fit_firth(design, source) : fit_glm(family, design, source);
    const Index clusters = allow_for(covariance, codes, fit.model, {design, source, fit.rows});
    out = write_all({double(fit.rows.used), double(fit.rows.dropped), fit.model.cases, double(fit.model.rank()),
                     double(clusters), fit.deviance, fit.null_deviance, fit.penalty},
                    out);
    out = write_terms(fit.model, out);
    if (!has_profile) return;
    const Profile profile = profile_likelihood(fit, design, source, quantile);
    for (const std::vector<double>* values : {&profile.low, &profile.high, &profile.statistic})
      out = std::ranges::copy(*values, out).out;
  });
}

GroupTable GroupedRows::correlations(const Design& design, const Batch& batch, CorrelationMethod method) const {
  const Index figures = std::ssize(kCorrelationFigures) + (method == CorrelationMethod::pearson ? 0 : kLeastPFigures);
  return fit_each(design, batch, figures, [&](Batch& group_batch, double* out) {
    if (method == CorrelationMethod::pearson) {
      const Moments moments = moments_of(design, source_of({&group_batch, 1}));
      require_variation(moments, design, 3);
      write_all({double(moments.n), double(moments.dropped), moments.correlation(), kNaN, 1}, out);
      return;
    }
    const RankCorrelation r = (method == CorrelationMethod::kendall ? kendall : spearman)(design, group_batch);
    out = write_all({double(r.n), double(r.dropped), r.estimate, r.statistic, double(r.has_ties)}, out);
    write_least_p(r.least_p, out);
  });
}

GroupTable GroupedRows::lines(const Design& design, const Batch& batch, const LineOptions& options) const {
  check_line_options(design, options);
  return fit_each(design, batch, std::ssize(kLineFigures), [&](Batch& group_batch, double* out) {
    write_figures(fit_line(design, source_of({&group_batch, 1}), options), out);
  });
}

}  // namespace covary
