#include "covary/glm.hpp"

#include <cmath>
#include <numeric>

#include "covary/logistic.hpp"
#include "design/origins.hpp"
#include "design/pass.hpp"
#include "design/precision.hpp"
#include "glm/irls.hpp"
#include "glm/likelihood.hpp"
#include "linalg/dense.hpp"
#include "linalg/solver.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

constexpr int kMostSteps = 1600;  // a step can move a link by as little as 1, out to where exp underflows and back
constexpr Index kGrowth = 8;      // from one sample to the next

/// A fit that starts near its answer needs few steps; if it takes more, the start was in doubt.
constexpr int kMostWarmSteps = 12;

// Tolerances are the change in a link below which Newton's method stops.
constexpr double kTolerance = 1e-8;
constexpr double kSmallTableTolerance = 1e-11;
constexpr double kRoughTolerance = 1e-3;  // for a start, or a verdict alone
constexpr double kSampleTolerance = 0.1;  // below the error of the sample itself
/// A pass over this many values costs microseconds, so the fit is taken to the last digits.
constexpr Index kSmallTable = 100'000;

/// The count of all rows, and the working units of the longest batch.
struct SourceSummary {
  Index rows = 0;
  Index longest = -1;
  Axes axes = {};
  std::vector<Precision> precision = {};

  static SourceSummary of(const Design& design, const Batch& batch) {
    return {batch.rows(), batch.rows(), choose_axes(design, batch), storage_precision(design, batch)};
  }
  auto fields() { return std::tie(rows, longest, axes, precision); }
  void merge(SourceSummary other) {
    if (other.longest > longest) std::swap(*this, other);
    rows += other.rows;
  }
};

std::string combination_text(const std::vector<std::string>& terms) {
  constexpr Index kMostShown = 12;
  const Index shown = std::min(std::ssize(terms), kMostShown);
  const Index hidden = std::ssize(terms) - shown;
  std::string text = terms.size() > 1 ? "a combination of " : "";
  for (Index k = 0; k < shown; ++k) {
    if (k > 0) text += k + 1 == shown && hidden == 0 ? " and " : ", ";
    text += quoted(terms[k]);
  }
  return hidden > 0 ? text + " and " + std::to_string(hidden) + " more" : text;
}

class GlmFitter {
 public:
  GlmFitter(const Family& family, const Design& design, const Source& source)
      : family_(family), rules_(*family.irls), design_(design), source_(source), terms_(design.coefficient_count()) {
    if (!design.has_response()) throw std::invalid_argument("A regression needs a response.");
    SourceSummary all;
    if (source.sample) {
      all = SourceSummary::of(design, *source.sample);
      all.rows = Index(double(all.rows) / source.sample_share);
    } else {
      all = total_of(source, [&] {
        SourceSummary local;
        source([&](const Batch& batch) { local.merge(SourceSummary::of(design, batch)); });
        return local;
      });
    }
    row_count_ = all.rows;
    axes_ = std::move(all.axes);
    precision_ = std::move(all.precision);
    if (row_count_ == 0) require_rows({});
    axes_[design.response_column()] = {};  // the family takes the response as it is
  }

  GlmFit fit() {
    const double tolerance = row_count_ * terms_ <= kSmallTable ? kSmallTableTolerance : kTolerance;
    if (std::optional<GlmFit> quick = fit_from_sample(tolerance)) return std::move(*quick);
    const auto [basis, start] = examine();
    if (needs_aliased_cofactor(basis)) return fit_glm(family_, design_.with_uncentred_interactions(), source_);
    Iterate iterate;
    const Verdict verdict = climb(basis.kept, start, tolerance, iterate, basis.root);
    if (verdict != Verdict::converged) refuse(verdict, basis.kept, start, iterate);
    return result(basis, std::move(iterate));
  }

  /// Only for the binomial family.
  GlmFit fit_penalised() {
    std::optional<GlmFit> start = fit_from_sample(kRoughTolerance);
    if (!start) {
      auto [basis, coefficients] = examine();
      if (needs_aliased_cofactor(basis)) return fit_firth(design_.with_uncentred_interactions(), source_);
      Iterate at_null{coefficients, basis.root, evaluate_likelihood(all_rows(), coefficients, nullptr), {}};
      start = result(std::move(basis), std::move(at_null));
    }
    maximise_penalised(design_, source_, *start);
    return std::move(*start);
  }

 private:
  struct Start {
    LinearModel basis;  ///< It has the kept columns, and no coefficients yet.
    std::vector<double> coefficients;
  };

  GlmRows all_rows() const { return some_rows(1); }
  GlmRows some_rows(Index every) const { return {family_, design_, source_, axes_, every}; }

  QrReduction new_method() const { return QrReduction::for_rows(terms_, row_count_); }

  /// The intercept-only fit.
  std::vector<double> null_coefficients(const LikelihoodSums& sums) const {
    std::vector<double> coefficients(terms_);
    if (design_.has_intercept()) coefficients[0] = rules_.null_link(sums);
    return coefficients;
  }

  bool is_sound_response(const LikelihoodSums& sums) const { return rules_.informative_share(sums) > 0; }

  /// Starts from the intercept alone, if the sample is informative enough.
  bool start_on(const GlmRows& sample, Iterate& iterate) const {
    const Evaluation start = evaluate_likelihood(sample, std::vector<double>(terms_), nullptr);
    constexpr double kFewestRowsPerTerm = 5;
    if (rules_.informative_share(start.sums) * double(start.rows.used) < kFewestRowsPerTerm * double(terms_))
      return false;
    iterate.coefficients = null_coefficients(start.sums);
    return true;
  }

  bool climb_sample(const GlmRows& sample, const std::vector<Index>& all, double tolerance, QrReduction& method,
                    Iterate& iterate) const {
    return maximise_likelihood(sample, all, tolerance, kMostWarmSteps, method, iterate) == Verdict::converged &&
           solve_ranked(*iterate.at.r, design_, axes_, precision_).model.kept == all;
  }

  /// Fits ever larger samples, each from the last. Returns false if any of them is in doubt.
  bool climb_samples(const std::vector<Index>& all, QrReduction& method, Iterate& iterate) const {
    if (source_.is_streamed) {  // a sample of its tiles would cost a whole pass
      if (!source_.sample) return false;
      const Source held = source_of({source_.sample, 1});
      const GlmRows sample{family_, design_, held, axes_};
      return start_on(sample, iterate) && climb_sample(sample, all, kRoughTolerance, method, iterate);
    }
    const Index fewest = std::max<Index>(8192, 100 * terms_);  // rows in the first sample
    Index every = 1;
    while (row_count_ / (kGrowth * every) >= fewest) every *= kGrowth;
    while (every > 1 && !start_on(some_rows(every), iterate)) every /= kGrowth;  // for rare events
    if (every == 1) return false;
    for (; every > 1; every /= kGrowth) {
      if (!climb_sample(some_rows(every), all, kSampleTolerance, method, iterate)) return false;
      scale_by(iterate.root, 1 / std::sqrt(double(kGrowth)));
    }
    return true;
  }

  /// Starts from samples. Any doubt is left for the careful path to settle on all rows, by returning nothing.
  std::optional<GlmFit> fit_from_sample(double tolerance) {
    const Index first = design_.has_intercept() ? 0 : 1;
    std::vector<Index> all(terms_ - first);
    std::iota(all.begin(), all.end(), first);
    QrReduction method = new_method();
    Iterate iterate;
    bool started = false;
    on_sample([&] { started = climb_samples(all, method, iterate); });
    if (!started) return std::nullopt;
    const Verdict verdict = maximise_likelihood(all_rows(), all, tolerance, kMostWarmSteps, method, iterate);
    if (verdict != Verdict::converged || !is_sound_response(iterate.at.sums)) return std::nullopt;
    Axes checked = axes_;
    if (correct_axes(design_, source_, extents_of(*iterate.at.r, iterate.at.rows.used), kFarCentre, checked))
      return std::nullopt;
    LinearModel basis = solve_ranked(*iterate.at.r, design_, axes_, precision_).model;
    if (basis.kept != all) return std::nullopt;
    return result(std::move(basis), std::move(iterate));
  }

  /// One pass with every link at 0, which checks the response and finds aliased columns.
  Start examine() {
    for (int round = 0;; ++round) {
      QrReduction method = new_method();
      const Evaluation at = evaluate_likelihood(all_rows(), std::vector<double>(terms_), &method);
      require_rows(at.rows);
      if (round < kMostCorrections &&
          correct_axes(design_, source_, extents_of(*at.r, at.rows.used), kFarCentre, axes_))
        continue;
      if (!is_sound_response(at.sums)) throw rules_.response_error(at.sums, design_.response_name(), at.rows.used);
      return {solve_ranked(*at.r, design_, axes_, precision_).model, null_coefficients(at.sums)};
    }
  }

  Verdict climb(std::span<const Index> kept, const std::vector<double>& start, double tolerance, Iterate& iterate,
                const Matrix& first_root = {}) const {
    QrReduction method = new_method();
    iterate = {};
    iterate.root = first_root;
    iterate.coefficients = start;
    GlmRows rows = all_rows();
    rows.precision = precision_;
    return maximise_likelihood(rows, kept, tolerance, kMostSteps, method, iterate);
  }

  /// Names a few terms that separate the outcome by themselves: the first 1, 2, 4, ... by their part in the
  /// separating direction.
  [[noreturn]] void refuse(Verdict verdict, const std::vector<Index>& kept, const std::vector<double>& start,
                           const Iterate& failed) const {
    const std::string outcome = quoted(design_.response_name());
    if (verdict == Verdict::unfinished)
      throw ConvergenceError(std::string("The ") + family_.adjective + " fit of " + outcome +
                             " did not converge. Look for extreme values among the predictors and weights.");
    std::vector<Index> suspects(kept.begin() + design_.has_intercept(), kept.end());
    const auto part = [&](Index j) { return failed.direction.empty() ? 1 : std::abs(failed.direction[j]); };
    std::ranges::stable_sort(suspects, std::greater{}, part);
    constexpr double kLeastPart = 1e-6;  // of the largest; less is only the drift of a term that is not involved
    std::erase_if(suspects, [&, most = part(suspects.at(0))](Index j) { return part(j) < kLeastPart * most; });
    for (Index count = 1; count < std::ssize(suspects); count *= 2) {
      std::vector<Index> few(suspects.begin(), suspects.begin() + count);
      if (design_.has_intercept()) few.push_back(0);
      std::ranges::sort(few);
      if (Iterate refit; climb(few, start, kRoughTolerance, refit) == verdict) suspects.resize(count);
    }
    std::ranges::sort(suspects);
    std::vector<std::string> terms;
    for (const Index column : suspects) terms.push_back(design_.name(column));
    const std::string names = combination_text(terms);
    if (verdict == Verdict::saturated)
      throw SeparationError(
          "Near separation: every row that bears on " + names + " has its " + outcome +
              " predicted to within 1e-300, so nothing in the data decides that estimate. Leave those rows "
              "or terms out" +
              rules_.last_remedy + ".",
          terms, {.column = design_.response_name()});
    const bool complete = verdict == Verdict::completely_separated;
    throw SeparationError(
        std::string(complete ? "Complete" : "Quasi-complete") + " separation: " + names + " predicts " + outcome +
            " perfectly" + (complete ? "" : " in some rows") +
            ", so no finite estimate exists. Remove or coarsen what separates the outcomes, add data" +
            rules_.last_remedy + ".",
        terms, {.column = design_.response_name()});
  }

  GlmFit result(LinearModel model, Iterate iterate) const {
    const LikelihoodSums& sums = iterate.at.sums;
    count_cases(model, design_, iterate.at.rows, sums.weight);
    const double unit = 1 / model.unit_weight;
    model.coefficients = std::move(iterate.coefficients);
    model.root = std::move(iterate.root);
    model.dispersion_root = std::sqrt(model.unit_weight);
    model.family = &family_;
    derive_intercept(model);
    return {.model = std::move(model),
            .rows = iterate.at.rows,
            .deviance = sums.deviance * unit,
            .null_deviance = rules_.null_deviance(sums, design_.has_intercept()) * unit,
            .total_weight = sums.weight * unit,
            .total_response = sums.response * unit};
  }

  const Family& family_;
  const IrlsRules& rules_;
  const Design& design_;
  const Source& source_;
  Index terms_;
  Index row_count_ = 0;
  Axes axes_;
  std::vector<Precision> precision_;
};

}  // namespace

GlmFit fit_glm(const Family& family, const Design& design, const Source& source) {
  if (family.is_least_squares()) throw std::invalid_argument("This family is fitted by least squares.");
  return GlmFitter(family, design, source).fit();
}

GlmFit fit_firth(const Design& design, const Source& source) {
  return GlmFitter(kBinomial, design, source).fit_penalised();
}

double deviance_with(const GlmFit& fit, const Design& design, const Source& source, std::span<const Index> columns) {
  const Index terms = design.coefficient_count();
  QrReduction method(terms, false);
  Iterate iterate;
  iterate.coefficients.resize(terms);
  const Family& family = *fit.model.family;
  if (design.has_intercept())
    iterate.coefficients[0] = family.irls->null_link({.weight = fit.total_weight, .response = fit.total_response});
  const std::vector<Precision> precision(terms);
  const Verdict verdict = maximise_likelihood({family, design, source, fit.model.axes, 1, precision}, columns,
                                              kTolerance, kMostSteps, method, iterate);
  require_same_rows(fit.rows, iterate.at.rows);
  if (verdict != Verdict::converged && verdict != Verdict::saturated)
    throw ConvergenceError(std::string("A ") + family.adjective + " fit with fewer terms did not converge.");
  return iterate.at.sums.deviance / fit.model.unit_weight;
}

}  // namespace covary
