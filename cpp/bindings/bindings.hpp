// What the binding files share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "covary/lines.hpp"

namespace covary::bindings {

namespace py = pybind11;

void bind_columns(py::module_& module);
void bind_design(py::module_& module);
void bind_factors(py::module_& module);
void bind_correlation(py::module_& module);
void bind_regression(py::module_& module);
void bind_lines(py::module_& module);
void bind_resampling(py::module_& module);
void bind_inference(py::module_& module);
void bind_rolling(py::module_& module);

LineMethod line_method(const std::string& name);

/// A column, and the Python objects whose memory it views.
struct OwnedColumn {
  Column column;
  std::vector<py::object> owners = {};
};

/// Views of a list of batches, each a list of Columns and 1-D or 2-D arrays. The lists must outlive it.
class Batches {
 public:
  explicit Batches(const py::list& batches);

  Source source() const { return source_of(batches_); }
  const Batch& only() const;
  Index rows() const { return rows_; }

  /// Calls `work`, which must touch no Python object, without the GIL unless it will be over in microseconds.
  template <class Work>
  auto run(Work work) const {
    std::optional<py::gil_scoped_release> unlocked;
    if (values_ > 20'000) unlocked.emplace();
    return work();
  }

 private:
  std::vector<Batch> batches_;
  Index rows_ = 0, values_ = 0;
};

/// Read-only copies.
py::array_t<double> to_array(const std::vector<double>& values);
py::array_t<double> to_array(Matrix matrix);

/// Binds a struct of plain data. `_fields` lists what a stored result must save and set again.
template <class T>
class Record {
 public:
  Record(py::module_& module, const char* name) : type(module, name) {
    type.def(py::init<>());
    type.attr("_fields") = fields_;
  }
  template <class Field>
  Record& field(const char* name, Field T::* member) {
    type.def_readwrite(name, member);
    fields_.append(name);
    return *this;
  }

  py::class_<T> type;

 private:
  py::list fields_;
};

}  // namespace covary::bindings
