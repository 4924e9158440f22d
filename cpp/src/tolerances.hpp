// The tolerances that decide what the data can tell. Every route to a fit takes them from here.
#pragma once

#include "covary/base.hpp"

namespace covary::tolerance {

// Aliasing; aliasing.hpp gives the rule.

/// The share of a column's spread that is too little to estimate from.
inline constexpr double kNegligible = 1e-8;
/// The share of its spread that the arithmetic can be trusted to resolve.
inline constexpr double kLeastShare = 1e-12;
/// What is left of a column must be this many times its rounding.
inline constexpr double kRoundingMargin = 8;

/// A quick solver may keep a column without consulting the rule if all the other columns together leave more than
/// this share of its spread, and more than `clear_rounding` of its size.
inline constexpr double kClearShare = 1e-6;
constexpr double clear_rounding(Index terms, double stored) { return 8 * kRoundingMargin * double(terms) * stored; }

// Variances that are only rounding.

/// A fit is exact if its residuals are no longer than the sum, in squares, of these shares of three lengths.
inline constexpr double kExactOfFit = 1e-14;              ///< The fitted values about their mean.
inline constexpr double kExactOfTerms = 2 * kEpsilon;     ///< The terms, which may cancel.
inline constexpr double kExactOfResponse = kEpsilon / 2;  ///< The response about zero.
/// A residual longer than this share of what it was computed from is certainly more than rounding.
inline constexpr double kClearResidual = 1e-13;

/// A robust standard error is 0 if it is below this share of the classical one.
inline constexpr double kLeastRobustShare = 1e-7;

/// A quick solver hands a fit over for refinement if rounding could move it by this many standard errors.
inline constexpr double kQuickError = 1e-9;

}  // namespace covary::tolerance
