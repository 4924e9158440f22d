// Scaling: chooses each column's working units. A few rows nearly always give good ones; the sums show when they did
// not.
#pragma once

#include <cmath>

#include "covary/axis.hpp"
#include "covary/design.hpp"

namespace covary {

/// Scales stay within this power of two either way, so that each has an inverse.
inline constexpr int kMostExponent = 1000;

/// The power of two that brings a positive size to between 1/2 and 1.
inline double scale_for(double size) {
  return std::ldexp(1.0, -std::clamp(std::ilogb(size), -kMostExponent, kMostExponent) - 1);
}

/// Axes from a few rows spread over the batch. Each shift is a median of them, and so a value of the data:
/// a constant column becomes exactly zero.
Axes choose_axes(const Design& design, const Batch& batch);

/// The size of a column in working units, as a pass found it.
struct Extent {
  double mean, spread;  ///< The spread is the root mean square about the mean.
};

/// Corrects axes under which a pass overflowed, may have underflowed, or was centred more than `far` spreads
/// from the mean. Returns whether any changed, in which case the pass must be repeated. The extent of column
/// 0 has the root of the mean weight as its spread.
bool correct_axes(const Design& design, const Source& source, std::span<const Extent> extents, double far, Axes& axes);

/// Whether `correct_axes` would certainly leave these axes as they are.
bool are_sound(std::span<const Extent> extents, double far, const Axes& axes);

/// Each correction cures one kind of fault, so few are ever needed.
inline constexpr int kMostCorrections = 3;

/// An axis for the rows of two states together. It has the first one's centre.
Axis shared_axis(const Axis& first, const Extent& first_extent, const Axis& second, const Extent& second_extent);

/// to = from * 2^exponent + offset.
struct AxisChange {
  int exponent;
  double offset;

  AxisChange(const Axis& from, const Axis& to);
};

}  // namespace covary
