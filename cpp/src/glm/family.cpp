// The table of families. Their loops over rows are in kernels/.
#include "covary/family.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/kernels.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {
namespace binomial {

double events(const LikelihoodSums& sums) { return sums.response; }
double non_events(const LikelihoodSums& sums) { return sums.weight - sums.response; }

double null_link(const LikelihoodSums& sums) { return std::log(events(sums) / non_events(sums)); }

double null_deviance(const LikelihoodSums& sums, bool has_intercept) {
  const double chance = has_intercept ? events(sums) / sums.weight : 0.5;
  return -2 * (events(sums) * std::log(chance) + non_events(sums) * std::log1p(-chance));
}

double informative_share(const LikelihoodSums& sums) {
  const bool has_both_outcomes = sums.invalid == 0 && events(sums) > 0 && non_events(sums) > 0;
  return has_both_outcomes ? std::min(events(sums), non_events(sums)) / sums.weight : 0;
}

DataError response_error(const LikelihoodSums& sums, const std::string& response, std::int64_t rows) {
  const std::string outcome = "The outcome " + quoted(response);
  if (sums.invalid != 0)
    return DataError(outcome + " has values other than 0 and 1. Recode it, or name the value to model with `event=`.",
                     {.column = response, .option = "event"});
  return DataError(outcome + " has one class: " + (events(sums) > 0 ? "all" : "none") + " of the " + rows_text(rows) +
                       " in use are events. Logistic regression needs both outcomes.",
                   {.column = response});
}

void write_sides(const double* response, Index rows, double* sides) {
  for (Index i = 0; i < rows; ++i) sides[i] = 2 * response[i] - 1;
}

constexpr IrlsRules kRules{.null_link = null_link,
                           .null_deviance = null_deviance,
                           .informative_share = informative_share,
                           .response_error = response_error,
                           .write_sides = write_sides,
                           .last_remedy = ", or pass `firth=True` for a penalised fit"};

}  // namespace binomial

template <FamilyKernels Kernels::* family>
const FamilyKernels& kernels_of() {
  return kernels().*family;
}

}  // namespace

constinit const Family kGaussian{.name = "gaussian",
                                 .adjective = "linear",
                                 .kernels = kernels_of<&Kernels::gaussian>,
                                 .estimates_dispersion = true,
                                 .irls = nullptr};

constinit const Family kBinomial{.name = "binomial",
                                 .adjective = "logistic",
                                 .kernels = kernels_of<&Kernels::binomial>,
                                 .estimates_dispersion = false,
                                 .irls = &binomial::kRules};

const Family& family_named(std::string_view name) {
  for (const Family* family : {&kGaussian, &kBinomial})
    if (family->name == name) return *family;
  throw DataError("There is no family " + quoted(std::string(name)) + ".", {.option = "family"});
}

}  // namespace covary
