#include "design/precision.hpp"

#include <cmath>

#include "design/origins.hpp"
#include "design/pass.hpp"
#include "runtime/random.hpp"

namespace covary {
namespace {

/// Up to 256 rows, spread over the column.
std::vector<double> sample_of(const Column& column) {
  constexpr Index kStops = 8;
  std::vector<double> values(std::min(column.rows(), kStops * kRowGroup));
  if (std::ssize(values) == column.rows())
    column.load(0, column.rows(), values.data());
  else
    for (Index k = 0; k < kStops; ++k)
      column.load(k * (column.rows() - kRowGroup) / (kStops - 1), kRowGroup, &values[k * kRowGroup]);
  return values;
}

/// The relative rounding of an input's values.
double rounding_of(const Column& column) {
  const Type type = column.encoding().type;
  if (type != Type::float32 && type != Type::float16) return kEpsilon;
  const double epsilon = type == Type::float32 ? 0x1p-23 : 0x1p-10;
  // Whole numbers that had room for a fraction were not rounded.
  double most = 0;
  bool all_whole = true;
  for (const double value : sample_of(column)) {
    most = std::fmax(most, std::abs(value));
    all_whole &= !(std::abs(value - std::trunc(value)) > 0);
  }
  // A quarter of a narrow type's epsilon is still several times the rounding that its sums show.
  return all_whole && most > 0 && most * epsilon < 1 ? kEpsilon : epsilon / 4;
}

/// Derived columns inherit their inputs' rounding, as is seen by running a sample again with the inputs nudged.
void trace_rounding(const Design& design, const Batch& batch, std::vector<Precision>& precision) {
  constexpr double kMagnified = 64;  // so that a nudge to a double is not itself lost in rounding
  std::vector<std::vector<double>> storage;
  storage.reserve(2 * batch.columns.size());
  Batch plain, nudged;
  Random signs(0, 0);
  for (const Column& column : batch.columns) {
    plain.columns.emplace_back(storage.emplace_back(sample_of(column)));
    std::vector<double>& values = storage.emplace_back(storage.back());
    const double step = kMagnified * rounding_of(column);
    for (double& value : values) {
      const bool is_exact = value == std::trunc(value) && std::abs(value) * step < kMagnified / 4;  // or a code
      if (!is_exact) value *= signs() >> 63 ? 1 + step : 1 - step;
    }
    nudged.columns.emplace_back(values);
  }
  const Axes axes(design.width());
  TileReader first(design, plain, axes, plain.rows());
  TileReader second(design, nudged, axes, plain.rows());
  const Tile& before = first.read(0, plain.rows());
  const Tile& after = second.read(0, plain.rows());
  for (Index j = 1; j <= design.predictors(); ++j) {
    if (design.input_of(j) >= 0) continue;
    double size = 0, change = 0;
    for (Index i = 0; i < plain.rows(); ++i) {
      const double value = before.column(j)[i];
      size += std::abs(value);
      change += std::abs(after.column(j)[i] - value);
    }
    if (!(size > 0 && size < kInfinity)) continue;
    precision[j].stored = std::max(kEpsilon, change / size / kMagnified);
  }
}

}  // namespace

void keep_coarser(std::vector<Precision>& precision, const std::vector<Precision>& other) {
  for (std::size_t j = 0; j < precision.size(); ++j)
    precision[j].stored = std::max(precision[j].stored, other[j].stored);
}

std::vector<Precision> storage_precision(const Design& design, const Batch& batch) {
  std::vector<Precision> precision(design.width());
  bool has_derived = false;
  for (Index j = 1; j <= design.predictors(); ++j) {
    const Index input = design.input_of(j);
    has_derived |= input < 0 && design.steps()[design.step_of(j)].operation != Operation::equals;
    if (input >= 0) precision[j].stored = keeps_every_digit(design, batch, j) ? 0 : rounding_of(batch.columns[input]);
  }
  const Index response = design.response_column();
  if (design.has_response() && keeps_every_digit(design, batch, response)) precision[response].stored = 0;
  if (has_derived && batch.rows() > 0) on_sample([&] { trace_rounding(design, batch, precision); });
  return precision;
}

}  // namespace covary
