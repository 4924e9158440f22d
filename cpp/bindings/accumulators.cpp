// Python guards each state with a lock, so these may change one without the GIL.
#include "bindings.hpp"
#include "covary/least_squares.hpp"

namespace covary::bindings {
namespace {

template <auto rearrange>
LeastSquares rearranged(const LeastSquares& state, const Indices& order) {
  return unlocked([&] { return (state.*rearrange)(span_of(order)); });
}

}  // namespace

void bind_accumulators(py::module_& module) {
  Record<Precision>(module, "Precision").field("stored", &Precision::stored);
  Record<LeastSquares>(module, "LeastSquares")
      .field("axes", &LeastSquares::axes)
      .field("r", &LeastSquares::r)
      .field("precision", &LeastSquares::precision)
      .field("rows", &LeastSquares::rows)
      .field("log_weights", &LeastSquares::log_weights)
      .field("level_means", &LeastSquares::level_means)
      .field("within", &LeastSquares::within)
      .field("cofactors", &LeastSquares::cofactors)
      .type.def("__copy__", [](const LeastSquares& state) { return state; })
      .def("update",
           [](LeastSquares& state, const Design& design, const py::list& source) {
             const Batches batches(source);
             batches.run([&, &batch = batches.only()] { state.update(design, batch); });
           })
      .def("merge", [](LeastSquares& state, const LeastSquares& other,
                       const Indices& places) { unlocked([&] { state.merge(other, span_of(places)); }); })
      .def("with_predictors", rearranged<&LeastSquares::with_predictors>)
      .def("with_levels", rearranged<&LeastSquares::with_levels>)
      .def("with_indicators",
           [](const LeastSquares& state) { return unlocked([&] { return state.with_indicators(); }); })
      .def("with_absorbed",
           [](const LeastSquares& state, Index count) { return unlocked([&] { return state.with_absorbed(count); }); });

  module.def("require_rows", require_rows);
  module.def("reduce_least_squares", on_source(reduce_least_squares));
  module.def("solve_least_squares", [](const LeastSquares& state, const Design& design) {
    return unlocked([&] { return state.solve(design); });
  });
  module.def("solve_and_refine", on_source(solve_and_refine));
}

}  // namespace covary::bindings
