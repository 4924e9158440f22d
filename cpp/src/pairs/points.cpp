#include "pairs/points.hpp"

#include <cmath>

#include "design/pass.hpp"
#include "linalg/newton.hpp"
#include "ranks/selection.hpp"

namespace covary {

Points points_of(const Design& design, const Source& source, const Moments& moments) {
  const Axes axes = origins_of(moments);
  Points points;
  source([&](const Batch& batch) {
    const Index start = points.size() - batch.first_row;
    for (std::vector<double>* values : {&points.x, &points.y}) values->resize(values->size() + batch.rows());
    const auto copy = [&](const TileRows& rows, NoSums&) {
      for (Index i = 0; i < rows.count; ++i) {
        const double gap = rows.weights()[i] > 0 ? 0 : kNaN;
        points.x[start + rows.first + i] = rows.tile.column(1)[i] + gap;
        points.y[start + rows.first + i] = rows.tile.column(2)[i] + gap;
      }
    };
    if (reduce_tiles(design, batch, axes, {}, [] { return NoSums{}; }, copy).rows.dropped)
      for (std::vector<double>* values : {&points.x, &points.y})
        std::erase_if(*values, [](double value) { return std::isnan(value); });
  });
  return points;
}

Axes origins_of(const Moments& moments) { return {Axis{}, {moments.x_axis.origin}, {moments.y_axis.origin}}; }

double intercept_of(const Axis& x, const Axis& y, double height, double slope) {
  // Where both columns are timestamps the origins nearly cancel, so their product is not rounded first.
  const double of_origins = std::fma(-slope, x.origin * x.scale, y.origin * y.scale);
  return (of_origins + ((y.shift * y.scale - slope * (x.shift * x.scale)) + height)) / y.scale;
}

double normalise(std::span<double> values) {
  const double most = largest(values);
  const double scale = most > 0 ? std::ldexp(1.0, -std::max(-1000, std::ilogb(most))) : 1;
  for (double& value : values) value *= scale;
  return scale;
}

double median_of(std::span<double> values) {
  const Index middle = std::ssize(values) / 2;
  const double upper = select_nth(values, middle);
  return values.size() % 2 ? upper : (std::ranges::max(values.first(middle)) + upper) / 2;
}

}  // namespace covary
