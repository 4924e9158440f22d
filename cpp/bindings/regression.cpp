#include <map>

#include "bindings.hpp"
#include "covary/least_squares.hpp"
#include "covary/logistic.hpp"

namespace covary::bindings {
namespace {

py::array_t<double> evaluate_rows(const LinearModel& model, const Design& design, const py::list& source,
                                  const std::string& output, const std::optional<RowCount>& fitted) {
  using enum Output;
  static const std::map<std::string, Output> outputs{{"link", link},
                                                     {"link_error", link_error},
                                                     {"probability", probability},
                                                     {"residual", residual},
                                                     {"probability_residual", probability_residual}};
  const Batches batches(source);
  py::array_t<double> values(batches.rows());
  batches.run([&, out = values.mutable_data()] { evaluate(model, design, batches.source(), outputs.at(output), fitted, out); });
  return values;
}

template <auto fit>
auto fit_source(const Design& design, const py::list& source) {
  const Batches batches(source);
  return batches.run([&] { return fit(design, batches.source()); });
}

template <class Fit>
py::array_t<double> estimates_of(const Fit& fit) {
  return to_array(fit.model.estimates());
}

}  // namespace

void bind_regression(py::module_& module) {
  Record<Axis>(module, "Axis").field("origin", &Axis::origin).field("shift", &Axis::shift).field("scale", &Axis::scale)
      .type.def("value_of", &Axis::value_of);
  Record<Matrix>(module, "Matrix").field("rows", &Matrix::rows).field("columns", &Matrix::columns).field("values", &Matrix::values);
  Record<RowCount>(module, "RowCount").field("used", &RowCount::used).field("dropped", &RowCount::dropped);

  Record<LinearModel>(module, "LinearModel")
      .field("axes", &LinearModel::axes)
      .field("has_intercept", &LinearModel::has_intercept)
      .field("kept", &LinearModel::kept)
      .field("coefficients", &LinearModel::coefficients)
      .field("intercept", &LinearModel::intercept)
      .field("root", &LinearModel::root)
      .field("dispersion_root", &LinearModel::dispersion_root)
      .field("aliases", &LinearModel::aliases)
      .type.def("standard_errors", [](const LinearModel& model) { return to_array(model.standard_errors()); })
      .def("covariance", [](const LinearModel& model) { return to_array(model.covariance()); })
      .def("evaluate", evaluate_rows);

  Record<LeastSquaresFit>(module, "LeastSquaresFit")
      .field("model", &LeastSquaresFit::model)
      .field("rows", &LeastSquaresFit::rows)
      .field("explained", &LeastSquaresFit::explained)
      .field("residual", &LeastSquaresFit::residual)
      .field("log_weights", &LeastSquaresFit::log_weights)
      .type.def("estimates", estimates_of<LeastSquaresFit>)
      .def("residual_norm", &LeastSquaresFit::residual_norm);

  Record<LogisticFit>(module, "LogisticFit")
      .field("model", &LogisticFit::model)
      .field("rows", &LogisticFit::rows)
      .field("deviance", &LogisticFit::deviance)
      .field("null_deviance", &LogisticFit::null_deviance)
      .field("events", &LogisticFit::events)
      .field("trials", &LogisticFit::trials)
      .type.def("estimates", estimates_of<LogisticFit>);

  module.def("fit_least_squares", fit_source<fit_least_squares>);
  module.def("fit_logistic", fit_source<fit_logistic>);
}

}  // namespace covary::bindings
