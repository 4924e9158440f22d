#include <map>

#include "bindings.hpp"
#include "covary/least_squares.hpp"
#include "covary/logistic.hpp"
#include "covary/weights.hpp"

namespace covary::bindings {
namespace {

py::array_t<double> evaluate_rows(const LinearModel& model, const Design& design, const py::list& source,
                                  const std::string& output, const std::optional<RowCount>& fitted) {
  using enum Output;
  static const std::map<std::string, Output> outputs{{"link", link},         {"link_error", link_error},
                                                     {"mean", mean},         {"residual", residual},
                                                     {"response", response}, {"weight", weight}};
  const Batches batches(source);
  py::array_t<double> values(batches.rows());
  batches.run(
      [&, out = values.mutable_data()] { evaluate(model, design, batches.source(), outputs.at(output), fitted, out); });
  return values;
}

const char* family_name(const LinearModel& model) { return model.family->name; }
void set_family(LinearModel& model, const std::string& name) { model.family = &family_named(name); }

template <class Fit>
Record<Fit> fit_record(py::module_& module, const char* name) {
  Record<Fit> record(module, name);
  record.field("model", &Fit::model).field("rows", &Fit::rows);
  record.type.def("estimates", [](const Fit& fit) { return to_array(fit.model.estimates()); })
      .def("standard_errors", [](const Fit& fit) { return to_array(fit.model.standard_errors()); })
      .def("covariance", [](const Fit& fit) { return to_array(unlocked([&] { return fit.model.covariance(); })); });
  return record;
}

}  // namespace

void bind_regression(py::module_& module) {
  Record<Axis>(module, "Axis")
      .field("origin", &Axis::origin)
      .field("shift", &Axis::shift)
      .field("scale", &Axis::scale)
      .field("inner_origin", &Axis::inner_origin)
      .type.def("value_of", &Axis::value_of);
  Record<Cofactor>(module, "Cofactor")
      .field("column", &Cofactor::column)
      .field("partner", &Cofactor::partner)
      .field("sign", &Cofactor::sign);
  Record<Matrix>(module, "Matrix")
      .field("rows", &Matrix::rows)
      .field("columns", &Matrix::columns)
      .field("values", &Matrix::values)
      .type.def("array", [](const Matrix& matrix) { return to_array(matrix); })
      .def(py::init([](const py::array_t<double, py::array::f_style>& array) {
        Matrix matrix(array.shape(0), array.shape(1));
        std::copy_n(array.data(), matrix.values.size(), matrix.values.begin());
        return matrix;
      }));
  Record<RowCount>(module, "RowCount")
      .field("used", &RowCount::used)
      .field("dropped", &RowCount::dropped)
      .type.def_readwrite("checksum", &RowCount::checksum);

  Record<LevelEffects>(module, "LevelEffects")
      .field("means", &LevelEffects::means)
      .field("place", &LevelEffects::place)
      .field("has_baseline", &LevelEffects::has_baseline)
      .field("pinned", &LevelEffects::pinned)
      .field("aliases", &LevelEffects::aliases)
      .field("aliased", &LevelEffects::aliased)
      .field("covariances", &LevelEffects::covariances);
  Record<LinearModel>(module, "LinearModel")
      .field("axes", &LinearModel::axes)
      .field("has_intercept", &LinearModel::has_intercept)
      .field("family", family_name, set_family)
      .field("kept", &LinearModel::kept)
      .field("coefficients", &LinearModel::coefficients)
      .field("intercept", &LinearModel::intercept)
      .field("root", &LinearModel::root)
      .field("dispersion_root", &LinearModel::dispersion_root)
      .field("aliases", &LinearModel::aliases)
      .field("sandwich", &LinearModel::sandwich)
      .field("levels", &LinearModel::levels)
      .field("cofactors", &LinearModel::cofactors)
      .field("cases", &LinearModel::cases)
      .field("unit_weight", &LinearModel::unit_weight)
      .field("rounding", &LinearModel::rounding)
      .field("nested", &LinearModel::nested)
      .field("are_levels_nested", &LinearModel::are_levels_nested)
      .type.def("evaluate", evaluate_rows)
      .def("rank", &LinearModel::rank)
      .def("least_robust_spread", &LinearModel::least_robust_spread);

  fit_record<LeastSquaresFit>(module, "LeastSquaresFit")
      .field("explained", &LeastSquaresFit::explained)
      .field("residual", &LeastSquaresFit::residual)
      .field("log_weights", &LeastSquaresFit::log_weights)
      .field("least_residual", &LeastSquaresFit::least_residual)
      .type.def("partial_correlation", &LeastSquaresFit::partial_correlation)
      .def("residual_norm", &LeastSquaresFit::residual_norm);

  fit_record<GlmFit>(module, "LogisticFit")
      .field("deviance", &GlmFit::deviance)
      .field("null_deviance", &GlmFit::null_deviance)
      .field("is_firth", &GlmFit::is_firth)
      .field("penalty", &GlmFit::penalty)
      .field("events", &GlmFit::total_response)
      .field("trials", &GlmFit::total_weight);

  module.attr("CHANGED_ROWS") = kChangedRows;
  module.def("fit_least_squares", on_source(fit_least_squares));
  module.def("fit_logistic", on_source(fit_logistic));
  module.def("may_be_frequencies", on_source(may_be_frequencies));
  module.def("fit_firth", on_source(fit_firth));
}

}  // namespace covary::bindings
