#include <map>

#include "bindings.hpp"
#include "covary/least_squares.hpp"
#include "covary/logistic.hpp"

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

template <auto fit>
auto fit_source(const Design& design, const py::list& source) {
  const Batches batches(source);
  return batches.run([&] { return fit(design, batches.source()); });
}

template <class Fit>
Record<Fit> fit_record(py::module_& module, const char* name) {
  Record<Fit> record(module, name);
  record.field("model", &Fit::model).field("rows", &Fit::rows);
  record.type.def("estimates", [](const Fit& fit) { return to_array(fit.model.estimates()); })
      .def("standard_errors", [](const Fit& fit) { return to_array(fit.model.standard_errors()); })
      .def("covariance", [](const Fit& fit) { return to_array(fit.model.covariance()); });
  return record;
}

}  // namespace

void bind_regression(py::module_& module) {
  Record<Axis>(module, "Axis")
      .field("origin", &Axis::origin)
      .field("shift", &Axis::shift)
      .field("scale", &Axis::scale)
      .type.def("value_of", &Axis::value_of);
  Record<Matrix>(module, "Matrix")
      .field("rows", &Matrix::rows)
      .field("columns", &Matrix::columns)
      .field("values", &Matrix::values)
      .type.def("array", [](const Matrix& matrix) { return to_array(matrix); });
  Record<RowCount>(module, "RowCount").field("used", &RowCount::used).field("dropped", &RowCount::dropped);

  Record<LinearModel>(module, "LinearModel")
      .field("axes", &LinearModel::axes)
      .field("has_intercept", &LinearModel::has_intercept)
      .field("is_logistic", &LinearModel::is_logistic)
      .field("kept", &LinearModel::kept)
      .field("coefficients", &LinearModel::coefficients)
      .field("intercept", &LinearModel::intercept)
      .field("root", &LinearModel::root)
      .field("dispersion_root", &LinearModel::dispersion_root)
      .field("aliases", &LinearModel::aliases)
      .field("sandwich", &LinearModel::sandwich)
      .type.def("evaluate", evaluate_rows);

  fit_record<LeastSquaresFit>(module, "LeastSquaresFit")
      .field("explained", &LeastSquaresFit::explained)
      .field("residual", &LeastSquaresFit::residual)
      .field("log_weights", &LeastSquaresFit::log_weights)
      .type.def("partial_correlation", &LeastSquaresFit::partial_correlation)
      .def("residual_norm", &LeastSquaresFit::residual_norm);

  fit_record<LogisticFit>(module, "LogisticFit")
      .field("deviance", &LogisticFit::deviance)
      .field("null_deviance", &LogisticFit::null_deviance)
      .field("is_firth", &LogisticFit::is_firth)
      .field("penalty", &LogisticFit::penalty)
      .field("events", &LogisticFit::events)
      .field("trials", &LogisticFit::trials);

  module.attr("CHANGED_ROWS") = kChangedRows;
  module.def("fit_least_squares", fit_source<fit_least_squares>);
  module.def("fit_logistic", fit_source<fit_logistic>);
  module.def("fit_firth", fit_source<fit_firth>);
}

}  // namespace covary::bindings
