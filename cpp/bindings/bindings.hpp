// What the binding files share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "covary/correlation_matrix.hpp"
#include "covary/interrupt.hpp"
#include "covary/lines.hpp"
#include "gil.hpp"

namespace covary::bindings {

namespace py = pybind11;

void bind_errors(py::module_& module);
void bind_columns(py::module_& module);
void bind_sources(py::module_& module);
void bind_accumulators(py::module_& module);
void bind_groups(py::module_& module);
void bind_design(py::module_& module);
void bind_factors(py::module_& module);
void bind_objects(py::module_& module);
void bind_correlation(py::module_& module);
void bind_regression(py::module_& module);
void bind_lines(py::module_& module);
void bind_resampling(py::module_& module);
void bind_inference(py::module_& module);
void bind_rolling(py::module_& module);

CorrelationMethod correlation_method(const std::string& name);
LineMethod line_method(const std::string& name);

/// An instance of the matching class in covary/errors.py, with the same fields.
py::object python_error(const DataError& error);
[[noreturn]] void throw_python(const py::object& error);

/// Runs Python's signal handlers, and returns whether one raised.
bool has_signal();

/// Calls `work` without the GIL, until it is done or Ctrl-C is pressed.
template <class Work>
auto unlocked(Work work) {
  try {
    const WithoutGil release;
    const Interruptible scope(has_signal);
    return work();
  } catch (const Interrupted&) {
    throw py::error_already_set();
  }
}

/// A column, and the Python objects whose memory it views.
struct OwnedColumn {
  Column column;
  std::vector<py::object> owners = {};
};

/// Adds views of a Column, or of the columns of an array, which must outlive them. Returns false for anything else.
bool add_columns(const py::handle& view, std::vector<Column>& columns);

/// The rows behind a Python source: a list of batches, each a list of Columns and 1-D or 2-D arrays, which must
/// outlive it. A Replay may come before the batches. If a column is streamed, the one batch
/// stands for all of its stream's.
class Batches {
 public:
  explicit Batches(const py::list& batches);

  Source source() const;
  /// Reads a stream's columns into memory.
  const Batch& only() const;
  /// Reads a stream, if it has not been counted yet.
  Index rows() const;

  /// Calls `work`, which must touch no Python object. Unless it will be over in microseconds, it runs without the GIL
  /// and can be interrupted.
  template <class Work>
  auto run(Work work) const {
    try {
      return is_quick_ ? work() : unlocked(work);
    } catch (const DataError& error) {
      if (!explain_) throw;
      throw_python(explain_(python_error(error)));
    }
  }

 private:
  void read_stream(const Source::Visitor& visit) const;

  mutable std::vector<Batch> batches_;
  mutable py::object reading_, held_;
  py::object explain_;  ///< Gives an error's row its place in a file.
  std::optional<Batch> sample_;
  double sample_share_ = 0;
  Replay* replay_ = nullptr;
  bool is_streamed_ = false;
  bool is_quick_ = true;
};

/// What Python passes for a parameter of the core.
template <class Parameter>
using FromPython = std::conditional_t<
    std::is_same_v<Parameter, const Source&> || std::is_same_v<Parameter, const Batch&>, const py::list&,
    std::conditional_t<std::is_same_v<Parameter, std::span<const Index>>, const std::vector<Index>&, Parameter>>;

/// Binds a function of the core that takes a Source, or all its rows as one Batch. Python passes a list in its place.
template <class Result, class... Parameters>
auto on_source(Result (*function)(Parameters...)) {
  return [function](FromPython<Parameters>... arguments) {
    const Batches batches(std::get<const py::list&>(std::tie(arguments...)));
    constexpr bool kTakesBatch = (std::is_same_v<Parameters, const Batch&> || ...);
    const Batch* whole = kTakesBatch ? &batches.only() : nullptr;
    const auto converted = [&]<class Argument>(Argument& argument) -> decltype(auto) {
      if constexpr (!std::is_same_v<Argument, const py::list>)
        return argument;
      else if constexpr (kTakesBatch)
        return *whole;
      else
        return batches.source();
    };
    return batches.run([&] { return function(converted(arguments)...); });
  };
}

/// The member of an enumeration that has this name. `names` are in its order.
template <class Enumeration>
Enumeration named(std::span<const std::string_view> names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw py::value_error("The core knows no " + name + ".");
  return Enumeration(found - names.begin());
}

using Indices = py::array_t<Index, py::array::c_style | py::array::forcecast>;
inline std::span<const Index> span_of(const Indices& array) { return {array.data(), std::size_t(array.size())}; }

/// pybind11's own copying constructor gives a null array when memory runs out.
template <std::ranges::sized_range Values>
auto copy_of(const Values& values) {
  py::array_t<std::ranges::range_value_t<Values>> array(std::ssize(values));
  std::ranges::copy(values, array.mutable_data());
  return array;
}

/// Copies, which are read-only unless asked otherwise.
py::array_t<double> to_array(const std::vector<double>& values);
py::array_t<double> to_array(Matrix matrix, bool is_writeable = false);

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

  /// A field that is stored in another form than the struct has it in.
  template <class Get, class Set>
  Record& field(const char* name, Get get, Set set) {
    type.def_property(name, get, set);
    fields_.append(name);
    return *this;
  }

  py::class_<T> type;

 private:
  py::list fields_;
};

}  // namespace covary::bindings
