// std::nth_element, but one that hears an interrupt.
#pragma once

#include <algorithm>
#include <span>

#include "covary/base.hpp"
#include "covary/interrupt.hpp"

namespace covary {

/// Moves the value that sorting would put at `place` there, with none greater before it, and returns it.
inline double select_nth(std::span<double> values, Index place) {
  constexpr Index kBetweenPolls = 1 << 20;
  Index compared = 0;
  const auto is_less = [&compared](double a, double b) {
    if (++compared % kBetweenPolls == 0) Interruptible::poll();
    return a < b;
  };
  if (std::ssize(values) < kBetweenPolls)
    std::nth_element(values.begin(), values.begin() + place, values.end());
  else
    std::nth_element(values.begin(), values.begin() + place, values.end(), is_less);
  return values[place];
}

}  // namespace covary
