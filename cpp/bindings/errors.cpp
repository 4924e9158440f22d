// The core's errors, as the classes of covary/errors.py. That module is loaded only when one is needed.
#include "bindings.hpp"

namespace covary::bindings {
namespace {

py::object error_class(const char* name) { return py::module_::import("covary.errors").attr(name); }

const char* class_name(const DataError& error) {
  if (dynamic_cast<const SeparationError*>(&error)) return "SeparationError";
  if (dynamic_cast<const ConvergenceError*>(&error)) return "ConvergenceError";
  if (dynamic_cast<const ChangedDataError*>(&error)) return "ChangedDataError";
  if (dynamic_cast<const NoRowsError*>(&error)) return "NoRowsError";
  return "DataError";
}

}  // namespace

py::object python_error(const DataError& error) {
  py::dict fields(py::arg("row") = error.row, py::arg("column") = error.column, py::arg("option") = error.option);
  if (const auto* separation = dynamic_cast<const SeparationError*>(&error)) fields["terms"] = separation->terms;
  return error_class(class_name(error))(error.what(), **fields);
}

void throw_python(const py::object& error) {
  py::set_error(py::type::of(error), error);
  throw py::error_already_set();
}

void bind_errors(py::module_& module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const DataError& error) {
      const py::object translated = python_error(error);
      py::set_error(py::type::of(translated), translated);
    }
  });
  module.def("__getattr__", [](const std::string& name) {
    if (name != "DataError") throw py::attribute_error("module 'covary._core' has no attribute '" + name + "'");
    return error_class("DataError");
  });
}

}  // namespace covary::bindings
