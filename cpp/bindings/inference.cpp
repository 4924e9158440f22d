// Passes that follow a fit.
#include "bindings.hpp"
#include "covary/comparison.hpp"
#include "covary/diagnostics.hpp"
#include "covary/logistic.hpp"
#include "covary/sandwich.hpp"

namespace covary::bindings {
namespace {

/// Binds a function of (model, Fitted, ...).
template <class Result, class... Options>
auto with_fitted(Result (*allow)(LinearModel&, const Fitted&, Options...)) {
  return [allow](LinearModel& model, const Design& design, const py::list& source, const RowCount& rows,
                 Options... options) {
    const Batches batches(source);
    return batches.run([&] { return allow(model, {design, batches.source(), rows}, options...); });
  };
}

auto to_tuple(const CaseInfluence& measures) {
  return std::tuple(measures.row, measures.leverage, measures.student_residual, measures.cooks_distance,
                    measures.dffits);
}

using Doubles = py::array_t<double, py::array::c_style>;
std::span<const double> values_in(const Doubles& array) { return {array.data(), std::size_t(array.size())}; }

/// Python passes the fields of FitValues in their order.
using FitArrays = std::tuple<Doubles, Doubles, Doubles>;
FitValues values_in(const FitArrays& arrays) {
  const auto& [response, weight, link] = arrays;
  return {.response = values_in(response), .weight = values_in(weight), .link = values_in(link)};
}

const char* relation_of(const FitArrays& small, const FitArrays& large, const Doubles& large_residuals,
                        const LinearModel& large_model) {
  static constexpr const char* kNames[] = {"nested", "not_nested", "different_responses", "different_weights"};
  const FitValues small_values = values_in(small);
  const FitValues large_values = values_in(large);
  const std::span<const double> residuals = values_in(large_residuals);
  return kNames[int(unlocked([&] { return compare_fits(small_values, large_values, residuals, large_model.axes); }))];
}

}  // namespace

void bind_inference(py::module_& module) {
  module.def("allow_for_heteroscedasticity", with_fitted(allow_for_heteroscedasticity));
  module.def("allow_for_clusters", with_fitted(allow_for_clusters));
  module.def("allow_for_autocorrelation", with_fitted(allow_for_autocorrelation));

  module.def("influence", [](const LinearModel& model, const Design& design, const py::list& source,
                             const RowCount& rows, bool dfbetas) {
    const Batches batches(source);
    py::array_t<double> table({kInfluenceMeasures + (dfbetas ? std::ssize(model.kept) : 0), batches.rows()});
    batches.run([&, out = table.mutable_data()] {
      influence(model, design, batches.source(), rows, dfbetas, batches.rows(), out);
    });
    return table;
  });
  module.def(
      "examine_rows", [](const LinearModel& model, const Design& design, const py::list& source, const RowCount& rows) {
        const Batches batches(source);
        py::array_t<double> residuals(batches.rows());
        py::array_t<bool> is_used(batches.rows());
        const Outliers found = batches.run([&, out = residuals.mutable_data(), flags = is_used.mutable_data()] {
          return examine_rows(model, design, batches.source(), rows, out, flags);
        });
        return py::make_tuple(residuals, is_used, to_tuple(found.most_influential), to_tuple(found.most_extreme));
      });
  py::class_<VarianceSums>(module, "VarianceSums")
      .def_readonly("r", &VarianceSums::r)
      .def_readonly("squares_of_mean", &VarianceSums::squares_of_mean)
      .def_readonly("between_levels", &VarianceSums::between_levels)
      .def_readonly("level_df", &VarianceSums::level_df);
  module.def("variance_sums", on_source(variance_sums));
  module.def("curvature_triangle", [](const LinearModel& model, const Design& design, const py::list& source,
                                      const RowCount& rows, const std::vector<Index>& squared) {
    return to_array(on_source(curvature_triangle)(model, design, source, rows, squared));
  });

  module.def("compare_fits", relation_of);
  module.def("deviance_with", on_source(deviance_with));
  module.def("profile_likelihood",
             [](const GlmFit& fit, const Design& design, const py::list& source, double quantile) {
               const Profile profile = on_source(profile_likelihood)(fit, design, source, quantile);
               return std::tuple(profile.low, profile.high, profile.statistic);
             });
  module.def("area_under_curve", on_source(area_under_curve));
}

}  // namespace covary::bindings
