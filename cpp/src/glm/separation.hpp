// What it means when Newton's steps on a likelihood stop shrinking.
//
// Both answers rest on a certificate, not on the size of a coefficient. A combination of the columns that favours the
// outcome seen in some rows, and is zero in the rest, proves separation (Albert and Anderson 1984). A step that changes
// no link by as much as 1 proves the opposite: it gives positive multipliers under which the signed rows sum to zero.
//
// Rows that are fitted all but perfectly are "saturated". A "faint" direction is zero on every other row, so only they
// bear on it. Its information can be far below the rounding of the rest, and so it is given a column of its own.
#pragma once

#include "glm/irls.hpp"

namespace covary {

/// The rows' links and their changes under a step, signed so that positive favours the outcome seen.
struct Margins {
  double least_link = kInfinity, least_change = kInfinity;
  double moved = 0;      ///< The largest change among rows whose probability has not underflowed.
  double unsettled = 0;  ///< The same among those that are not saturated.

  void merge(const Margins& other);
};

Margins margins_of(const GlmRows& rows, const Iterate& iterate);

/// Of the `kept` columns. A saturated row counts among the others once its link changes by less than `still`.
std::vector<NullDirection> faint_directions(const GlmRows& rows, std::span<const Index> kept, const Iterate& iterate,
                                            double still);

/// Replaces each direction's column of the tile by that direction, which is exactly 0 wherever it is only rounding.
/// They are in the order of their columns.
void write_directions(const Tile& tile, std::span<const NullDirection> directions, double* scratch);

/// A combination of the faint directions that separates the outcomes, if one is found. It tries each alone, and their
/// parts in the last step and in the coefficients.
std::optional<std::vector<double>> separating_direction(const GlmRows& rows, std::span<const NullDirection> faint,
                                                        const Iterate& iterate);

}  // namespace covary
