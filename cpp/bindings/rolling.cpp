#include "covary/rolling.hpp"

#include "bindings.hpp"

namespace covary::bindings {
namespace {

/// The source of the times, their name, and the span in their units and in nanoseconds.
using ClockArguments = std::optional<std::tuple<py::list, std::string, double, std::uint64_t>>;

template <bool IsCorrelation>
py::array roll(const Design& design, const py::list& source, Index rows, Index min_rows, const ClockArguments& clock) {
  const Batches batches(source);
  const Batch& batch = batches.only();
  Window window{rows, min_rows};
  std::optional<Batches> times;
  if (clock) {
    const auto& [time_source, name, span, nanoseconds] = *clock;
    window.clock = Clock{times.emplace(time_source).only().columns.at(0), name, span, nanoseconds};
  }
  std::vector<Index> shape{batch.rows()};
  if (!IsCorrelation) shape.push_back(rolling_figures(design));
  py::array_t<double, py::array::f_style> figures(shape);
  batches.run([&, out = figures.mutable_data()] {
    (IsCorrelation ? rolling_correlation : rolling_least_squares)(design, batch, window, out);
  });
  return figures;
}

}  // namespace

void bind_rolling(py::module_& module) {
  module.attr("MAX_ROLLING_PREDICTORS") = kMaxRollingPredictors;
  module.def("rolling_correlation", roll<true>);
  module.def("rolling_least_squares", roll<false>);
}

}  // namespace covary::bindings
