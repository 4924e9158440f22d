#include "design/scaling.hpp"

#include <cmath>

#include "data/range.hpp"
#include "design/origins.hpp"
#include "design/pass.hpp"

namespace covary {
namespace {

double median_of(double a, double b, double c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); }

/// The least and greatest value of each column, over the rows in use.
struct Ranges {
  std::vector<Range> of;

  auto fields() { return std::tie(of); }
  void add(const Tile& tile) {
    for (Index j = 0; j < tile.columns; ++j) of[j].add(tile.column(j), tile.column(kWeightColumn), tile.rows);
  }
  void merge(const Ranges& other) {
    for (std::size_t j = 0; j < of.size(); ++j) of[j].merge(other.of[j]);
  }

  /// Fits the scale to the range, and moves the shift into the range if it is outside.
  void fit(Index j, Axis& axis) const {
    const auto [low, high] = of[j];
    if (low > high) return;
    if (j == kWeightColumn) {  // a power of four, so that its root is exact too
      axis.scale = std::ldexp(1.0, -2 * (std::clamp(std::ilogb(high), -kMostExponent, kMostExponent) / 2));
      return;
    }
    axis.shift = std::isinf(high - low) ? 0 : std::clamp(axis.shift, low, high);
    const double largest = std::max(high - axis.shift, axis.shift - low);
    axis.scale = largest > 0 ? scale_for(largest) : axis.shift != 0 ? scale_for(axis.shift) : 1;
  }
};

bool is_out_of_range(const Extent& extent, const Axis& axis) {
  constexpr double kSafeSize = 1e50;  // products of a few such sizes, or of their inverses, are still doubles
  const double size = std::abs(extent.mean) + extent.spread;
  // Beside a shift that is not zero, no difference is small enough to vanish when squared.
  return size == 0 ? axis.shift == 0 : !(size > 1 / kSafeSize && size < kSafeSize);
}

}  // namespace

Axes choose_axes(const Design& design, const Batch& batch) {
  design.check(batch);
  Axes axes = origins(design, batch);
  const Index rows = batch.rows();
  const Index width = design.width();
  // A shift is a median of medians of three. Its error adds to the constant's variance inflation, so with hundreds of
  // columns it takes more values; otherwise the fit could not use cross-products.
  constexpr Index kWideColumns = 256;
  const bool is_wide = width > kWideColumns && rows > 2 * width && design.has_response();
  const Index pick_count = is_wide ? 243 : 9;
  const Index stops = rows >= 2048 || is_wide ? 9 : rows >= 512 ? 3 : 1;  // places in the batch that are looked at
  TileReader reader(design, batch, axes, kRowGroup);
  Ranges ranges{std::vector<Range>(width)};
  Matrix picks(pick_count, width);
  Index picked = 0;
  const auto look = [&](Index first) {
    const Index count = std::min(kRowGroup, rows - first);
    const Tile& tile = reader.read(first, count);
    Index usable[kRowGroup];
    Index found = 0;
    for (Index i = 0; i < count; ++i)
      if (tile.column(0)[i] > 0) usable[found++] = i;
    ranges.add(tile);
    for (Index k = 0, wanted = pick_count / stops; k < wanted && found > 0; ++k, ++picked) {
      const Index row = usable[(2 * k + 1) * found / (2 * wanted)];
      for (Index j = 1; j < width; ++j) {
        Index at = row;  // a gap, where rows with gaps are kept, gives way to the next value
        for (Index tries = 1; tries < count && std::isnan(tile.column(j)[at]); ++tries) at = (at + 1) % count;
        picks(picked, j) = tile.column(j)[at];
      }
    }
  };
  const auto look_around = [&] {
    for (Index stop = 0; stop < stops && rows > 0; ++stop)
      look(std::max<Index>(0, (2 * stop + 1) * (rows - kRowGroup) / (2 * stops)));
  };
  if (!on_sample(look_around)) return axes;
  for (Index first = 0; picked == 0 && first < rows; first += kRowGroup) look(first);
  for (Index j = 0; j < width && picked > 0; ++j) {
    double* value = picks.column(j);
    const Index present = std::remove_if(value, value + picked, [](double pick) { return std::isnan(pick); }) - value;
    if (present == 0) continue;
    for (Index k = present; k < pick_count; ++k) value[k] = value[k - present];
    for (Index third = pick_count / 3; third > 0; third /= 3)
      for (Index k = 0; k < third; ++k) value[k] = median_of(value[k], value[k + third], value[k + 2 * third]);
    axes[j].shift = value[0];
    ranges.fit(j, axes[j]);
  }
  return axes;
}

bool are_sound(std::span<const Extent> extents, double far, const Axes& axes) {
  for (Index j = 0; j < std::ssize(extents); ++j)
    if (is_out_of_range(extents[j], axes[j]) || std::abs(extents[j].mean) > far * extents[j].spread) return false;
  return true;
}

bool correct_axes(const Design& design, const Source& source, std::span<const Extent> extents, double far, Axes& axes) {
  bool changed = false;
  std::optional<Ranges> ranges;
  for (Index j = 0; j < std::ssize(extents); ++j) {
    const Axis before = axes[j];
    if (is_out_of_range(extents[j], axes[j])) {
      if (!ranges) {
        Axes plain(axes.size());
        for (std::size_t k = 0; k < axes.size(); ++k)
          plain[k] = {.origin = axes[k].origin, .inner_origin = axes[k].inner_origin};
        const auto empty = [&] { return Ranges{std::vector<Range>(axes.size())}; };
        const auto add = [](const TileRows& rows, Ranges& found) { found.add(rows.tile); };
        ranges = reduce_source(design, source, plain, {}, empty, add).sums;
      }
      ranges->fit(j, axes[j]);
    } else if (std::abs(extents[j].mean) > far * extents[j].spread) {
      axes[j].shift += extents[j].mean / axes[j].scale;
    }
    changed |= axes[j] != before;
  }
  return changed;
}

Axis shared_axis(const Axis& first, const Extent& first_extent, const Axis& second, const Extent& second_extent) {
  const double largest = std::max({(std::abs(first_extent.mean) + first_extent.spread) / first.scale,
                                   (std::abs(second_extent.mean) + second_extent.spread) / second.scale,
                                   std::abs((second.origin - first.origin) + (second.shift - first.shift))});
  return {first.origin, first.shift, largest > 0 ? scale_for(largest) : first.scale, first.inner_origin};
}

AxisChange::AxisChange(const Axis& from, const Axis& to)
    : exponent(std::ilogb(to.scale) - std::ilogb(from.scale)),
      offset((from.origin - to.origin) * to.scale + (from.shift / 2 - to.shift / 2) * to.scale * 2) {}

}  // namespace covary
