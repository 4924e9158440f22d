#include "bindings.hpp"
#include "covary/lines.hpp"
#include "covary/ranks.hpp"

namespace covary::bindings {

void bind_correlation(py::module_& module) {
  Record<Moments>(module, "Moments")
      .field("n", &Moments::n)
      .field("dropped", &Moments::dropped)
      .field("x_axis", &Moments::x_axis)
      .field("y_axis", &Moments::y_axis)
      .field("x_mean", &Moments::x_mean)
      .field("y_mean", &Moments::y_mean)
      .field("sxx", &Moments::sxx)
      .field("sxy", &Moments::sxy)
      .field("syy", &Moments::syy);

  py::class_<SmaLine>(module, "SmaLine")
      .def(py::init<const Moments&, bool>())
      .def_property_readonly("df", &SmaLine::df)
      .def_property_readonly("correlation", &SmaLine::correlation)
      .def_property_readonly("slope", &SmaLine::slope)
      .def_property_readonly("slope_error", &SmaLine::slope_error)
      .def_property_readonly("intercept", &SmaLine::intercept)
      .def_property_readonly("intercept_error", &SmaLine::intercept_error)
      .def("slope_limits", &SmaLine::slope_limits)
      .def("slope_statistic", &SmaLine::slope_statistic)
      .def("model", &SmaLine::model);

  module.def("moments", [](const Design& design, const py::list& source) {
    const Batches batches(source);
    return batches.run([&] { return moments_of(design, batches.source()); });
  });
  module.def("pearson", [](const Design& design, const py::list& source) {
    const Batches batches(source);
    const Moments moments = batches.run([&] { return moments_of(design, batches.source()); });
    require_variation(moments, design, 3);
    return std::tuple(moments.correlation(), moments.n, moments.dropped);
  });
  module.def("spearman", [](const Design& design, const py::list& source) {
    const Batches batches(source);
    const RankCorrelation rho = batches.run([&, &batch = batches.only()] { return spearman(design, batch); });
    return std::tuple(rho.estimate, rho.n, rho.dropped, rho.statistic, rho.has_ties);
  });
  module.def("fit_sma", [](const Design& design, const py::list& source) {
    const Batches batches(source);
    return batches.run([&] { return fit_sma(design, batches.source()).moments(); });
  });
}

}  // namespace covary::bindings
