// Two threads each stream a million rows through accumulators of their own, which are then merged.
#include <cmath>
#include <covary/least_squares.hpp>
#include <covary/moments.hpp>
#include <covary/runtime.hpp>
#include <cstdio>
#include <future>
#include <random>

namespace {

// Predictors come first, then the response.
const auto kModel = covary::Design::of_inputs({"load", "heat", "delay"}, 2, true);
const auto kPair = covary::Design::of_inputs({"load", "delay"}, 1, true);

struct Totals {
  covary::LeastSquares regression;
  covary::Moments pair;
};

Totals stream(unsigned seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> load(10'000), heat(10'000), delay(10'000);
  Totals totals;
  for (int batch = 0; batch < 100; ++batch) {
    for (std::size_t i = 0; i < load.size(); ++i) {
      load[i] = normal(random);
      heat[i] = normal(random);
      delay[i] = 5 + 2 * load[i] - heat[i] + 2 * normal(random);
    }
    // A column is a view, and is needed only until `update` returns.
    const covary::Column x(load);
    const covary::Column z(heat);
    const covary::Column y(delay);
    totals.regression.update(kModel, {{x, z, y}});
    totals.pair.update(kPair, {{x, y}});
  }
  return totals;
}

}  // namespace

int main() try {
  std::future<Totals> elsewhere = std::async(std::launch::async, stream, 1);
  Totals totals = stream(2);
  const Totals other = elsewhere.get();
  totals.regression.merge(other.regression);
  totals.pair.merge(other.pair);

  const covary::LeastSquaresFit fit = totals.regression.solve(kModel);
  const std::vector<double> estimates = fit.model.estimates();
  const std::vector<double> errors = fit.model.standard_errors();
  const char* const terms[] = {"Intercept", "load", "heat"};
  const double truth[] = {5, 2, -1};
  const double r = totals.pair.correlation();
  bool is_right = fit.rows.used == 2'000'000 && std::abs(r - 2.0 / 3) < 0.003;
  for (int j = 0; j < 3; ++j) {
    std::printf("%-10s %8.4f +- %.4f\n", terms[j], estimates[j], errors[j]);
    is_right = is_right && std::abs(estimates[j] - truth[j]) < 5 * errors[j];
  }
  std::printf("r = %.4f from %lld rows, with %s\n", r, static_cast<long long>(fit.rows.used),
              covary::instruction_set().c_str());
  return is_right ? 0 : 1;
} catch (const covary::DataError& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
