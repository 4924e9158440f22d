// Steps of Newton's method, with the inverse Hessian held as a matrix whose square it is.
#pragma once

#include <functional>
#include <span>

#include "covary/base.hpp"

namespace covary {

struct NewtonStep {
  std::vector<double> change;
  double gain = 0;  ///< The step's squared length in standard errors, which is about the fall in deviance.
};
NewtonStep newton_step(const Matrix& root, std::span<const double> gradient);

/// The most that one step may change a coefficient, in working units. A longer one may leap to where exp overflows.
double longest_step(std::span<const double> coefficients);

/// Takes as much of a step as does not raise the deviance beyond rounding. Returns the share taken, 0 if none will do.
double halve_until_better(std::vector<double>& coefficients, const std::vector<double>& step, double deviance,
                          const std::function<double(const std::vector<double>&)>& deviance_at);

/// The BFGS update, which brings an old root into line with the step just taken.
void update_root(Matrix& root, std::span<const double> step, std::span<const double> gradient_before,
                 std::span<const double> gradient_after);

/// The greatest absolute value.
double largest(std::span<const double> values);

}  // namespace covary
