#include "covary/lines.hpp"

#include <map>

#include "bindings.hpp"

namespace covary::bindings {

LineMethod line_method(const std::string& name) {
  using enum LineMethod;
  static const std::map<std::string, LineMethod> methods{{"ols", ols},
                                                         {"sma", sma},
                                                         {"ma", ma},
                                                         {"ranged_ma", ranged_ma},
                                                         {"deming", deming},
                                                         {"weighted_deming", weighted_deming},
                                                         {"passing_bablok", passing_bablok},
                                                         {"theil_sen", theil_sen}};
  return methods.at(name);
}

void bind_lines(py::module_& module) {
  Record<LineFit> record(module, "LineFit");
  record.field("moments", &LineFit::moments).field("model", &LineFit::model);
  for (const auto& [name, member] : kLineFigures) record.field(name, member);

  module.def("fit_line", [](const Design& design, const py::list& source, const std::string& method, bool robust,
                            double error_ratio, bool relative_ranging, double quantile) {
    const Batches batches(source);
    const LineOptions options{line_method(method), robust, error_ratio, relative_ranging, quantile};
    return batches.run([&] { return fit_line(design, batches.source(), options); });
  });
  module.def("line_of_moments",
             [](const Design& design, const Moments& moments, const std::string& method, double error_ratio) {
               return fit_line(design, moments, source_of({}),
                               {.method = line_method(method), .error_ratio = error_ratio, .estimate_only = true});
             });
  module.def("rank_line_score", [](const Design& design, const py::list& source, const std::string& method,
                                   double value, bool is_intercept) {
    return on_source(rank_line_score)(design, source, line_method(method), value, is_intercept);
  });
}

}  // namespace covary::bindings
