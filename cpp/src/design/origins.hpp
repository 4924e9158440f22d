// Origins, which are taken from 64-bit integers before they are rounded, so that timestamps keep every digit.
//
// An interaction t m is computed as (t - origin) m. That spans the same model as long as m, its cofactor, is a
// combination of other columns, and `LinearModel::about_zero` gives those their true coefficients.
#pragma once

#include "covary/linear_model.hpp"
#include "design/terms.hpp"

namespace covary {

/// Axes with no shift or scale, but an origin for each column of long integers, and for their interactions.
Axes origins(const Design& design, const Batch& batch);

/// Whether a model column is a 64-bit integer that keeps every digit, beside an intercept that can absorb an origin.
bool keeps_every_digit(const Design& design, const Batch& batch, Index column);

/// The origin of a number that enters interactions; 0 if it has none.
double origin_in(const Axes& axes, const Terms::Centrable& number);

/// The cofactors of the interactions that have an origin.
std::vector<Cofactor> cofactors_of(const Design& design, const Axes& axes);

/// Whether an interaction's origin would give an aliased column a coefficient. The fit must then do without it.
bool needs_aliased_cofactor(const LinearModel& model);

/// The axes with one origin for each number in interactions, as the design reads rows; or with none.
Axes with_shared_origins(const Design& design, Axes axes, bool keep);

/// Adds the other's cofactors for the interactions that have none here, and takes its origins for those.
void adopt_origins(Axes& axes, std::vector<Cofactor>& cofactors, const Axes& other_axes,
                   std::span<const Cofactor> other_cofactors);

/// The cofactors, renumbered for a state that keeps only these columns. -1 is a column of zeros.
std::vector<Cofactor> renumbered(std::span<const Cofactor> cofactors, std::span<const Index> columns, Index width);

}  // namespace covary
