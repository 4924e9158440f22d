// Working units. Sums are taken of shifted and scaled values, so large offsets cannot cancel the variance and
// squares cannot leave the range of a double.
#pragma once

#include <algorithm>
#include <cstdint>

#include "covary/base.hpp"

namespace covary {

/// working = (value - origin - shift) * scale.
struct Axis {
  double origin = 0;  ///< Taken from 64-bit integers before they are rounded.
  double shift = 0;   ///< Near the column's centre.
  double scale = 1;   ///< A power of two, so scaling is exact.
  /// In an interaction, the origin that is taken from a 64-bit integer before it is multiplied.
  double inner_origin = 0;

  /// Where working zero lies, in working units from the zero of the data.
  double offset() const { return (origin + shift) * scale; }
  double value_of(double working) const { return origin + (shift + working / scale); }
  bool operator==(const Axis&) const = default;
};

/// An axis per model column. That of column 0 scales the weights, by a power of four.
using Axes = std::vector<Axis>;

/// An interaction t m, where t is a 64-bit integer, is computed as (t - origin) m. To put the origin back, m is
/// written as a sum of earlier model columns. This is one term of that sum: `sign` times the column `partner`.
struct Cofactor {
  Index column = 0, partner = 0;
  double sign = 1;
};

/// How finely a model column can be told from a combination of others.
struct Precision {
  double stored = kEpsilon;  ///< The rounding in its values, relative to their size.
};

/// What a pass saw of its rows.
struct RowCount {
  std::int64_t used = 0, dropped = 0;
  std::uint64_t checksum = 0;  ///< Of the values and their positions; a later pass must find the same. 0 if unknown.
  double farthest = 0;         ///< About how far the farthest row lies from the centre, in working units.

  void merge(const RowCount& other) {
    used += other.used;
    dropped += other.dropped;
    checksum += other.checksum;
    farthest = std::max(farthest, other.farthest);
  }
  bool same_rows(const RowCount& other) const {
    return used == other.used && dropped == other.dropped &&
           (checksum == other.checksum || !checksum || !other.checksum);
  }
};

}  // namespace covary
