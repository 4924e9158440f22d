#include "bindings.hpp"
#include "covary/resampled_fits.hpp"

namespace covary::bindings {
namespace {

/// Fills a new array of `count` rows without the GIL.
template <class Fill>
py::array_t<double> draws(Index count, Index outputs, Fill fill) {
  py::array_t<double> values({count, outputs});
  double* out = values.mutable_data();
  unlocked([&] { fill(out); });
  return values;
}

}  // namespace

void bind_resampling(py::module_& module) {
  py::class_<Bootstrap>(module, "Bootstrap")
      .def("draw",
           [](const Bootstrap& self, std::uint64_t seed, Index first, Index count) {
             return draws(count, self.outputs(), [&](double* out) { self.draw(seed, first, count, out); });
           })
      .def("jackknife",
           [](const Bootstrap& self, Index first, Index count) {
             return draws(count, self.outputs(), [&](double* out) { self.jackknife(first, count, out); });
           })
      .def("jackknife_weights", &Bootstrap::jackknife_weights);
  py::class_<Permutations>(module, "Permutations")
      .def("draw",
           [](const Permutations& self, std::optional<std::uint64_t> seed, Index first, Index count) {
             return draws(count, 1, [&](double* out) { self.draw(seed, first, count, out); });
           })
      .def("observed", &Permutations::observed)
      .def("rows", &Permutations::rows);

  module.def("bootstrap_moments", on_source(bootstrap_moments));
  module.def("bootstrap_ranks", on_source(bootstrap_ranks));
  module.def("permute_pair", on_source(permute_pair));
  module.def("bootstrap_line", [](const Design& design, const py::list& source, const std::string& method, bool robust,
                                  double error_ratio, bool relative_ranging) {
    return on_source(bootstrap_line)(design, source, {line_method(method), robust, error_ratio, relative_ranging});
  });
  module.def("bootstrap_regression", on_source(bootstrap_regression));
  module.def("permute_regression", on_source(permute_regression));
}

}  // namespace covary::bindings
