#include "bindings.hpp"

namespace covary::bindings {
namespace {

/// Calls a method that runs Python code, during which the interpreter may exit.
py::object call(const py::handle& self, const char* method) {
  PyObject* result = or_sleep([&] { return PyObject_CallMethod(self.ptr(), method, nullptr); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

/// Returns the first view that is streamed, if any is.
py::handle fill(Batch& batch, const py::handle& views) {
  for (const py::handle view : views.cast<py::list>())
    if (!add_columns(view, batch.columns)) return view;
  return {};
}

Batch batch_of(const py::handle& views, Index first_row = 0) {
  Batch batch{{}, first_row};
  if (fill(batch, views)) throw py::type_error("A stream gave a column that is not in memory.");
  return batch;
}

/// `labels` has an entry per view: a factor's labels, or nothing.
auto fingerprint_of(const py::list& views, const std::vector<py::iterable>& labels) {
  const Batch batch = batch_of(views);
  std::vector<std::vector<std::uint64_t>> hashes(batch.columns.size());
  for (std::size_t k = 0; k < hashes.size(); ++k) {
    if (batch.columns[k].rows() != batch.rows()) throw py::value_error("The columns differ in length.");
    for (const py::handle label : labels.at(k)) hashes[k].push_back(std::hash<std::string>{}(py::str(label)));
  }
  const Fingerprint found = unlocked([&] { return fingerprint(batch, hashes); });
  return std::pair(found.values, found.order);
}

}  // namespace

bool has_signal() {
  const WithGil lock;
  return PyErr_CheckSignals() != 0;
}

Batches::Batches(const py::list& batches) {
  Index rows = 0, width = 0;
  for (const py::handle views : batches) {
    if (!PyList_Check(views.ptr())) {
      replay_ = &views.cast<Replay&>();
      is_streamed_ = true;
      continue;
    }
    Batch& batch = batches_.emplace_back(Batch{{}, rows});
    if (const py::handle streamed = fill(batch, views)) {
      reading_ = streamed.attr("reading")(views);
      is_streamed_ = true;
      break;
    }
    rows += batch.rows();
    width = std::ssize(batch.columns);
  }
  // Up to these sizes a call takes microseconds, and giving up the GIL would cost as much again.
  constexpr Index kMostQuickValues = 20'000;
  constexpr Index kMostQuickColumns = 100;
  is_quick_ = !is_streamed_ && rows * width <= kMostQuickValues && width <= kMostQuickColumns;
  if (!reading_) return;
  explain_ = reading_.attr("explain");
  if (reading_.attr("is_held")().cast<bool>()) {
    only();
    is_streamed_ = false;
  } else if (!(held_ = call(reading_, "sample")).is_none()) {
    sample_ = batch_of(held_);
    sample_share_ = double(sample_->rows()) / double(this->rows());
  }
}

Source Batches::source() const {
  Source source = reading_ ? Source([this](const Source::Visitor& visit) { read_stream(visit); }) : source_of(batches_);
  source.is_streamed = is_streamed_;
  source.replay = replay_;
  if (sample_ && sample_share_ > 0) {
    source.sample = &*sample_;
    source.sample_share = sample_share_;
  }
  return source;
}

void Batches::read_stream(const Source::Visitor& visit) const {
  const WithGil lock;
  Index rows = 0;
  const py::object batches = call(reading_, "__iter__");
  while (const auto views = py::reinterpret_steal<py::object>(or_sleep([&] { return PyIter_Next(batches.ptr()); }))) {
    const Batch batch = batch_of(views, rows);
    rows += batch.rows();
    unlocked([&] { visit(batch); });
  }
  if (PyErr_Occurred()) throw py::error_already_set();
}

const Batch& Batches::only() const {
  if (reading_) {
    held_ = call(std::exchange(reading_, {}), "held");
    batches_ = {batch_of(held_)};
  }
  if (batches_.size() != 1) throw py::value_error("This method needs all rows in one batch.");
  return batches_.front();
}

Index Batches::rows() const {
  if (!reading_) return batches_.empty() ? 0 : batches_.back().first_row + batches_.back().rows();
  const WithGil lock;
  return call(reading_, "row_count").cast<Index>();
}

void bind_sources(py::module_& module) {
  module.def("fingerprint", fingerprint_of);
  py::class_<Replay>(module, "Replay")
      .def(py::init([](std::vector<std::string> totals, std::vector<std::string> parts) {
        return Replay{std::move(totals), std::move(parts)};
      }));
  static const py::handle unfinished = py::exception<PassState>(module, "PassState").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const PassState& state) {
      py::set_error(unfinished, py::bytes(state.bytes));
    }
  });
}

}  // namespace covary::bindings
