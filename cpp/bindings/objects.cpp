// Numbers that are Python objects, which NumPy and pandas take several slow passes to read.
#include <cmath>
#include <cstring>

#include "bindings.hpp"

namespace covary::bindings {
namespace {

/// Whole numbers alone give integers. Floats give doubles, and may have None and exactly held whole numbers among
/// them. Anything else gives None.
py::object read_numbers(const void* items, Index count, Index stride) {
  constexpr std::int64_t kMostExact = std::int64_t{1} << 53;
  py::array_t<double> array(count);
  double* values = array.mutable_data();
  Index wholes = 0;
  bool has_float = false;
  for (Index i = 0; i < count; ++i) {
    PyObject* item;
    std::memcpy(&item, static_cast<const std::byte*>(items) + i * stride, sizeof item);
    if (!item || item == Py_None) {
      values[i] = kNaN;
    } else if (PyLong_CheckExact(item)) {
      int overflows = 0;
      const std::int64_t whole = PyLong_AsLongLongAndOverflow(item, &overflows);
      if (overflows || whole >= kMostExact || whole <= -kMostExact) return py::none();
      values[i] = double(whole);
      ++wholes;
    } else if (PyFloat_Check(item)) {
      values[i] = PyFloat_AS_DOUBLE(item);
      has_float |= !std::isnan(values[i]);
    } else {
      return py::none();
    }
  }
  if (has_float) return py::object(array);
  return wholes == count && count > 0 ? array.attr("astype")("int64") : py::none();
}

}  // namespace

void bind_objects(py::module_& module) {
  module.def("read_numbers", [](const py::object& items) -> py::object {
    if (PyObject* list = items.ptr(); PyList_Check(list) || PyTuple_Check(list))
      return read_numbers(PySequence_Fast_ITEMS(list), PySequence_Fast_GET_SIZE(list), sizeof list);
    const py::array array = items;
    if (array.dtype().kind() != 'O' || array.ndim() != 1) throw py::type_error("Expected a 1-D array of objects.");
    return read_numbers(array.data(), array.size(), array.strides(0));
  });
}

}  // namespace covary::bindings
