// Passes that follow a fit.
#include "bindings.hpp"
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

auto to_tuple(const CaseInfluence& own) {
  return std::tuple(own.row, own.leverage, own.student_residual, own.cooks_distance, own.dffits);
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
  module.def("variance_triangle",
             [](const LinearModel& model, const Design& design, const py::list& source, const RowCount& rows) {
               const Batches batches(source);
               return to_array(batches.run([&] { return variance_triangle(model, design, batches.source(), rows); }));
             });
  module.def("curvature_triangle", [](const LinearModel& model, const Design& design, const py::list& source,
                                      const RowCount& rows, const std::vector<Index>& squared) {
    const Batches batches(source);
    return to_array(batches.run([&] { return curvature_triangle(model, design, batches.source(), rows, squared); }));
  });

  module.def("deviance_with",
             [](const GlmFit& fit, const Design& design, const py::list& source, const std::vector<Index>& columns) {
               const Batches batches(source);
               return batches.run([&] { return deviance_with(fit, design, batches.source(), columns); });
             });
  module.def("profile_likelihood", [](const GlmFit& fit, const Design& design, const py::list& source,
                                      double quantile) {
    const Batches batches(source);
    const Profile profile = batches.run([&] { return profile_likelihood(fit, design, batches.source(), quantile); });
    return std::tuple(profile.low, profile.high, profile.statistic);
  });
  module.def("area_under_curve", [](const GlmFit& fit, const Design& design, const py::list& source) {
    const Batches batches(source);
    return batches.run([&] { return area_under_curve(fit, design, batches.source()); });
  });
}

}  // namespace covary::bindings
