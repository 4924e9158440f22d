// Each model on one small table. The expected values are from statsmodels, SciPy, or the definition in NumPy.
#include "checks.hpp"
#include "covary/diagnostics.hpp"
#include "covary/groups.hpp"
#include "covary/logistic.hpp"
#include "covary/ranks.hpp"
#include "covary/resampled_fits.hpp"
#include "covary/rolling.hpp"
#include "covary/runtime.hpp"

namespace {

using namespace covary;
using namespace checks;

constexpr Index kRows = 12;
const Values kX{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
const Values kZ{3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8};
const Values kY{2.3, 4.1, 3.2, 7.9, 6.4, 5.8, 11.5, 9.7, 12.2, 15.1, 13.6, 14.9};
const Values kEvent{0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1};
const Values kCode{0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2};

const Values kLinearEstimates{2.301718092567, 1.414884291725, -0.6015690743338};
const Values kLogisticEstimates{-2.144398219396, 0.3299074183687};
const Values kKendall{0.1733627549641};

const Design kPair = Design::of_inputs({"x", "y"}, 1, true);

Design design_of(const std::vector<std::string>& inputs, Design::Roles roles) {
  std::vector<Step> steps;
  for (const std::string& name : inputs) steps.push_back({Operation::input, name});
  return {std::move(steps), std::move(roles)};
}

void test_least_squares() {
  const Table table({kX, kZ, kY, kCode});
  const Design design = design_of({"x", "z", "y", "code"}, {.predictors = {0, 1}, .response = 2, .cluster = 3});
  LeastSquaresFit fit = fit_least_squares(design, table.source);
  expect_near("estimates", fit.model.estimates(), kLinearEstimates);
  expect_near("classical errors", fit.model.standard_errors(), {0.4537113022854, 0.06458009253546, 0.09186696705892});

  Matrix measures(kRows, kInfluenceMeasures);
  influence(fit.model, design, table.source, fit.rows, false, kRows, measures.values.data());
  expect_near("influence", {measures(5, 0), measures(5, 1), measures(5, 2), measures(5, 3), measures(5, 4)},
              {0.5258152173913, 0.9170995935895, 0.9081235438026, 0.3108832227177, 0.9562857941356});

  const Fitted fitted{design, table.source, fit.rows};
  allow_for_heteroscedasticity(fit.model, fitted, 3);
  expect_near("HC3 errors", fit.model.standard_errors(), {0.4858559910355, 0.08914906285481, 0.1078706296343});
  allow_for_autocorrelation(fit.model, fitted, 2);
  expect_near("HAC errors", fit.model.standard_errors(), {0.2644128775849, 0.05181372510428, 0.05438991965896});
  expect("three clusters", allow_for_clusters(fit.model, fitted, 3) == 3);
  expect_near("cluster errors", fit.model.standard_errors(), {0.674720297822, 0.06832734171385, 0.1095721185032});
}

void test_roles() {
  const Table weighted({kX, kY, kZ});
  const Design with_weights = design_of({"x", "y", "w"}, {.predictors = {0}, .response = 1, .weights = 2});
  expect_near("weights", fit_least_squares(with_weights, weighted.source).model.estimates(),
              {-0.006395027624316, 1.265290055249});

  const Table coded({kX, kY, kCode});
  const AbsorbedFactor factor{.step = 2, .level_count = 3, .place = 1, .has_baseline = true};
  const Design absorbing = design_of({"x", "y", "code"}, {.predictors = {0}, .response = 1, .absorbed = factor});
  expect_near("absorbed factor", fit_least_squares(absorbing, coded.source).model.estimates(),
              {2.153888888889, 1.281111111111, -2.031111111111, -2.737222222222});

  const Design by_code =
      design_of({"x", "y", "code"}, {.predictors = {0}, .response = 1, .groups = {.step = 2, .count = 3}});
  const GroupTable groups = GroupedLeastSquares::of(by_code, coded.batch).regressions(kPair);
  const double* second_group = groups.figures.column(1) + 2 + kLinearFigures.size();
  expect_near("groups", {second_group[0], second_group[1]}, {1.56, 1.06});
}

void test_logistic() {
  const Table table({kX, kEvent});
  GlmFit fit = fit_logistic(kPair, table.source);
  expect_near("logistic estimates", fit.model.estimates(), kLogisticEstimates);
  expect_near("logistic errors", fit.model.standard_errors(), {1.543929208961, 0.2147501707549});
  expect_near("deviances", {fit.deviance, fit.null_deviance}, {13.60936438519, 16.63553233344});
  expect_near("AUC", {area_under_curve(fit, kPair, table.source)}, {0.7777777777778});
  const Profile profile = profile_likelihood(fit, kPair, table.source, 2);
  expect_near("profile", {profile.low[1], profile.high[1]}, {-0.04506754724571, 0.8703806846801}, 1e-7);
  Values means(kRows);
  evaluate(fit.model, kPair, table.source, Output::mean, fit.rows, means.data());
  expect_near("probability", {means.back()}, {0.8599037527753});
  allow_for_heteroscedasticity(fit.model, {kPair, table.source, fit.rows}, 0);
  expect_near("logistic HC0 errors", fit.model.standard_errors(), {1.45571940441, 0.1993606372123});
  expect_near("Firth", fit_firth(kPair, table.source).model.estimates(), {-1.670278829882, 0.256965973828}, 1e-8);
}

void test_separation() {
  const Table table({{1, 2, 3, 4}, {0, 0, 1, 1}});
  try {
    fit_logistic(kPair, table.source);
    expect("separation is an error", false);
  } catch (const SeparationError& error) {
    expect("separation names its term", error.terms == std::vector<std::string>{"x"} && error.column == "y");
  }
}

void test_correlations() {
  const Table table({kZ, kY});
  const Values pearson{0.2210884024818};
  expect_near("Pearson", {moments_of(kPair, table.source).correlation()}, pearson);
  expect_near("Spearman", {spearman(kPair, table.batch).estimate}, {0.2261611176769});
  expect_near("Kendall", {kendall(kPair, table.batch).estimate}, kKendall);
  const CorrelationMatrix matrix = correlation_matrix(table.batch, {"z", "y"}, CorrelationMethod::pearson, true);
  expect_near("matrix", {matrix.estimate(0, 1)}, pearson);
}

void test_lines() {
  const Table table({kX, kY});
  const auto slope = [&](LineMethod method) {
    return Values{fit_line(kPair, table.source, {.method = method, .quantile = 2}).slope};
  };
  const Values major_axis{1.28671694069};
  expect_near("SMA", slope(LineMethod::sma), {1.270342629479});
  expect_near("MA", slope(LineMethod::ma), major_axis);
  expect_near("Deming with equal errors", slope(LineMethod::deming), major_axis);
  expect_near("Theil-Sen", slope(LineMethod::theil_sen), {1.2});
  expect_near("Passing-Bablok", slope(LineMethod::passing_bablok), {1.3});
}

void test_rolling() {
  const Table table({kX, kY});
  const Window window{.rows = 5, .min_rows = 5};
  Matrix figures(kRows, rolling_figures(kPair));
  rolling_least_squares(kPair, table.batch, window, figures.values.data());
  expect_near("last window", {figures(kRows - 1, kRollingEstimates), figures(kRows - 1, kRollingEstimates + 1)},
              {1.3, 1.18});
  Values correlations(kRows);
  rolling_correlation(kPair, table.batch, window, correlations.data());
  expect_near("last window's correlation", {correlations.back()}, {0.8373217746362});
  expect("a short window has none", std::isnan(correlations[3]));
}

void test_resampling() {
  // Without its first row, this is the table of the last window.
  const Table table({{kX.begin() + 6, kX.end()}, {kY.begin() + 6, kY.end()}});
  const LinearModel model = fit_least_squares(kPair, table.source).model;
  const Bootstrap bootstrap = bootstrap_regression(model, kPair, table.source, false);
  Values without_first(bootstrap.outputs());
  bootstrap.jackknife(0, 1, without_first.data());
  expect_near("jackknife", {without_first[0], without_first[1]}, {1.3, 1.18});

  // Over all orderings of n values, r^2 has a mean of 1 / (n - 1).
  constexpr Index kOrderings = 720;
  Values statistics(kOrderings);
  permute_pair(kPair, table.source, false).draw(std::nullopt, 0, kOrderings, statistics.data());
  double mean_square = 0;
  for (const double r : statistics) mean_square += r * r / kOrderings;
  expect_near("permutations", {mean_square}, {0.2});
}

/// Repeating the rows changes no estimate. These are enough for threads, samples, cross-products and large buffers.
void test_many_rows() {
  constexpr int kCopies = 25'000;
  const Table linear({repeated(kX, kCopies), repeated(kZ, kCopies), repeated(kY, kCopies)});
  const Design design = Design::of_inputs({"x", "z", "y"}, 2, true);
  set_thread_count(1);
  const Values serial = fit_least_squares(design, linear.source).model.estimates();
  expect_near("many rows", serial, kLinearEstimates);
  set_thread_count(3);
  expect("threads change no bit", fit_least_squares(design, linear.source).model.estimates() == serial);

  const Table binary({repeated(kX, kCopies), repeated(kEvent, kCopies)});
  expect_near("many logistic rows", fit_logistic(kPair, binary.source).model.estimates(), kLogisticEstimates);
  const Table pair({repeated(kZ, kCopies), repeated(kY, kCopies)});
  expect_near("many ranks", {kendall(kPair, pair.batch).estimate}, kKendall);
}

}  // namespace

int main() {
  test_least_squares();
  test_roles();
  test_logistic();
  test_separation();
  test_correlations();
  test_lines();
  test_rolling();
  test_resampling();
  test_many_rows();
  std::printf("%d failures with the %s kernels\n", failures, instruction_set().c_str());
  return failures > 0 ? 1 : 0;
}
