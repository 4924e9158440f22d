// Gives a window that may be aliased or exact to the ordinary solver.
#include <cmath>

#include "covary/least_squares.hpp"
#include "design/pass.hpp"
#include "design/scaling.hpp"
#include "kernels/rolling.hpp"

namespace covary {
namespace {

LeastSquares state_of(const Rolling& rolling, const double* lane, Index stride) {
  const StateLayout layout = rolling.layout;
  const auto at = [&](Index entry) { return lane[entry * stride]; };
  const Index width = layout.width + 1;
  LeastSquares state;
  state.axes.assign(rolling.axes, rolling.axes + width);
  state.precision.assign(rolling.precision, rolling.precision + width);
  state.rows.used = std::int64_t(at(StateLayout::kUsed));
  state.r = Matrix(width, width);
  const double root_weight = std::sqrt(at(StateLayout::kWeight));
  const double root_scale = scale_for(root_weight);
  state.axes[0].scale = state.axes[0].scale * root_scale * root_scale;
  state.r(0, 0) = root_weight * root_scale;
  for (Index j = 0; j < layout.width; ++j) {
    double* column = state.r.column(j + 1);
    column[0] = state.r(0, 0) * at(layout.offsets() + j);
    for (Index i = 0; i <= j; ++i) column[i + 1] = at(layout.column(j) + i) * root_scale;
    Axis& axis = state.axes[j + 1];
    const double headroom = axis.scale;
    axis.shift = at(StateLayout::kAnchors + j) / headroom;
    double size = 0;
    for (Index i = 0; i <= j + 1; ++i) size = std::max(size, std::abs(column[i]) / headroom);
    axis.scale = size > 0 ? scale_for(size) : axis.shift != 0 ? scale_for(axis.shift) : 1;
    const int exponent = std::ilogb(axis.scale) - std::ilogb(headroom);
    for (Index i = 0; i <= j + 1; ++i) column[i] = std::ldexp(column[i], exponent);
  }
  return state;
}

}  // namespace

void solve_window(const Rolling& rolling, const double* state, double* figures, Index stride) {
  const Index count = rolling_figures(*rolling.design);
  for (Index k = kRollingRSquared; k < count; ++k) figures[k * stride] = kNaN;
  on_sample([&] {
    const LeastSquaresFit fit = state_of(rolling, state, stride).solve(*rolling.design);
    figures[kRollingRSquared * stride] = fit.explained / (fit.explained + fit.residual);
    if (fit.df_residual() > 0) figures[kRollingSigma * stride] = fit.residual_norm() / std::sqrt(fit.df_residual());
    Index k = kRollingEstimates;
    for (const double estimate : fit.model.estimates()) figures[k++ * stride] = estimate;
    for (const double error : fit.model.standard_errors()) figures[k++ * stride] = error;
  });
}

}  // namespace covary
