// A family is all that a regression needs to know of its response: the link, the variance, the deviance, where a fit
// starts, whether a dispersion is estimated, and when no finite estimate exists.
//
// To add one, write its loops in a file like src/kernels/binomial.inc, and its row in src/glm/family.cpp.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "covary/base.hpp"

namespace covary {

struct FamilyKernels;

/// Sums over the rows at some coefficients. All but the last are weighted by the prior weights.
struct LikelihoodSums {
  double deviance = 0;
  double weight = 0;
  double response = 0;
  double saturated = 0;  ///< The log likelihood of a perfect fit, for the null deviance. It is 0 for a binary response.
  double invalid = 0;    ///< Not 0 if some response is outside the family's range.

  void merge(const LikelihoodSums& other) {
    deviance += other.deviance;
    weight += other.weight;
    response += other.response;
    saturated += other.saturated;
    invalid += other.invalid;
  }
};

/// What iteratively reweighted least squares asks of a family.
struct IrlsRules {
  /// The link of the mean response, where every fit starts.
  double (*null_link)(const LikelihoodSums& sums);
  /// The deviance of the intercept alone; or without one, of a link of 0.
  double (*null_deviance)(const LikelihoodSums& sums, bool has_intercept);
  /// What the average row is worth, such as the share of the rarer outcome. It tells whether a sample is large enough
  /// to start from. It is 0 if a response is invalid, or if even the intercept has no finite estimate.
  double (*informative_share)(const LikelihoodSums& sums);
  /// Says why that share is 0.
  DataError (*response_error)(const LikelihoodSums& sums, const std::string& response, std::int64_t rows);
  /// Writes 1 for a row that is fitted ever better as its link rises without limit, -1 for one that is as its link
  /// falls, and 0 for one whose best link is finite. Separation is a direction that moves rows only to their sides.
  void (*write_sides)(const double* response, Index rows, double* sides);
  /// Ends a list of the ways out of separation, from its comma on. It may be empty.
  const char* last_remedy;
};

struct Family {
  const char* name;
  const char* adjective;  ///< For messages, as in "a logistic fit".
  /// The link, variance and deviance of each row, for the instruction set in use.
  const FamilyKernels& (*kernels)();
  /// Otherwise the mean decides the variance, so the scale of the weights matters: a weight of 2 is two cases.
  bool estimates_dispersion;
  /// Null if the link is the identity and the variance constant, so that one pass of least squares is the fit.
  const IrlsRules* irls;

  bool is_least_squares() const { return irls == nullptr; }
};

extern const Family kGaussian;  ///< With the identity link.
extern const Family kBinomial;  ///< With the logit link, and a response of 0 or 1.

/// Throws a DataError if there is none.
const Family& family_named(std::string_view name);

}  // namespace covary
