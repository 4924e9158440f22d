// The solver and the passes after it know a family only by its value. So a Poisson family that is defined here, and
// not in the core, must give statsmodels' answers.
#include "checks.hpp"
#include "covary/glm.hpp"
#include "covary/sandwich.hpp"
#include "kernels/kernels.hpp"

namespace {

using namespace covary;
using namespace checks;

LikelihoodSums poisson_scores(const ScoreColumns& columns, Index rows) {
  LikelihoodSums sums;
  for (Index i = 0; i < rows; ++i) {
    const double prior = columns.prior[i];
    const double y = columns.response[i];
    const double link = prior > 0 ? columns.link[i] : 0;
    const double mean = std::exp(link);
    const double saturated = y > 0 ? y * std::log(y) - y : 0;
    sums.merge({.deviance = 2 * prior * (saturated - y * link + mean),
                .weight = prior,
                .response = prior * y,
                .saturated = prior * saturated});
    columns.weight[i] = prior * mean;
    columns.score[i] = prior * (y - mean);
  }
  return sums;
}

void exponentiate(double* link, Index rows) {
  for (Index i = 0; i < rows; ++i) link[i] = std::exp(link[i]);
}

double null_link(const LikelihoodSums& sums) { return std::log(sums.response / sums.weight); }

double null_deviance(const LikelihoodSums& sums, bool has_intercept) {
  const double link = has_intercept ? null_link(sums) : 0;
  return 2 * (sums.saturated - sums.response * link + sums.weight * std::exp(link));
}

double informative_share(const LikelihoodSums& sums) { return std::min(1.0, sums.response / sums.weight); }

DataError response_error(const LikelihoodSums&, const std::string& response, std::int64_t) {
  return DataError("Every count is 0.", {.column = response});
}

void write_sides(const double* response, Index rows, double* sides) {
  for (Index i = 0; i < rows; ++i) sides[i] = response[i] == 0 ? -1 : 0;
}

constexpr FamilyKernels kLoops{.scores = poisson_scores, .inverse_link = exponentiate, .influence = nullptr};
constexpr IrlsRules kRules{null_link, null_deviance, informative_share, response_error, write_sides, ""};
constexpr Family kPoisson{.name = "poisson",
                          .adjective = "Poisson",
                          .kernels = []() -> const FamilyKernels& { return kLoops; },
                          .estimates_dispersion = false,
                          .irls = &kRules};

const Values kX{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
const Values kCounts{1, 0, 2, 1, 4, 3, 6, 4, 9, 7, 12, 15};

void test_fit() {
  const Table table({kX, kCounts});
  const Design design = Design::of_inputs({"x", "count"}, 1, true);
  GlmFit fit = fit_glm(kPoisson, design, table.source);
  expect_near("estimates", fit.model.estimates(), {-0.3545366156603, 0.2561099790871});
  expect_near("errors", fit.model.standard_errors(), {0.4274956798147, 0.04464845028581});
  const Values deviances{5.937927284101, 46.44915247253};
  expect_near("deviances", {fit.deviance, fit.null_deviance}, deviances);
  const Index intercept_alone[] = {0};
  expect_near("fewer terms", {deviance_with(fit, design, table.source, intercept_alone)}, {deviances[1]});
  const Profile profile = profile_likelihood(fit, design, table.source, 2);
  expect_near("profile", {profile.low[1], profile.high[1]}, {0.1703071035639, 0.34958714023}, 1e-7);
  Values means(kX.size());
  evaluate(fit.model, design, table.source, Output::mean, fit.rows, means.data());
  expect_near("mean", {means.back()}, {15.1618610523});
  allow_for_heteroscedasticity(fit.model, {design, table.source, fit.rows}, 0);
  expect_near("HC0 errors", fit.model.standard_errors(), {0.2772025573908, 0.02549357989975});
}

void test_a_level_whose_counts_are_all_zero() {
  const Table table({kX, {1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, {0, 0, 2, 1, 4, 3, 6, 4, 9, 7, 12, 15}});
  try {
    fit_glm(kPoisson, Design::of_inputs({"x", "level", "count"}, 2, true), table.source);
    expect("it is an error", false);
  } catch (const SeparationError& error) {
    expect("the error names the level", error.terms == std::vector<std::string>{"level"});
  }
}

}  // namespace

int main() {
  test_fit();
  test_a_level_whose_counts_are_all_zero();
  return failures > 0 ? 1 : 0;
}
