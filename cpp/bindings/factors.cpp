#include "covary/factors.hpp"

#include <array>
#include <cmath>

#include "bindings.hpp"

namespace covary::bindings {
namespace {

using Bytes = py::array_t<std::uint8_t, py::array::c_style>;
using Codes = py::array_t<std::int32_t>;
/// Entries, rows, bit offset, validity and data buffers.
using TextTuple = std::tuple<py::array, Index, Index, std::optional<Bytes>, std::vector<Bytes>>;

/// The entries' dtype gives the layout: offsets, 16-byte views, or NumPy's padded strings.
TextChunk text_chunk(const TextTuple& parts) {
  using enum TextChunk::Layout;
  const auto& [entries, rows, bit_offset, validity, buffers] = parts;
  const char kind = entries.dtype().kind();
  TextChunk chunk{kind == 'i'   ? (entries.itemsize() == 4 ? offsets32 : offsets64)
                  : kind == 'V' ? views
                                : fixed_width,
                  {static_cast<const std::byte*>(entries.data()), rows, entries.strides(0),
                   validity ? validity->data() : nullptr, bit_offset}};
  chunk.width = entries.itemsize();
  for (const Bytes& buffer : buffers) chunk.buffers.push_back(reinterpret_cast<const char*>(buffer.data()));
  return chunk;
}

py::tuple code_text(const std::vector<TextTuple>& parts) {
  std::vector<TextChunk> chunks;
  Index rows = 0;
  for (const TextTuple& part : parts) rows += chunks.emplace_back(text_chunk(part)).entries.rows;
  Codes codes(rows);
  const std::vector<std::string> labels =
      unlocked([&, out = codes.mutable_data()] { return encode_text(chunks, out); });
  py::list bytes;
  for (const std::string& label : labels) bytes.append(py::bytes(label));
  return py::make_tuple(codes, bytes);
}

py::tuple code_numbers(const py::list& source) {
  const Batches batches(source);
  const Column& column = batches.only().columns.at(0);
  Codes codes(column.rows());
  const auto bits = batches.run([&, out = codes.mutable_data()] { return encode_numbers(column, out); });
  const char* type = !column.is_wide_integer() ? "f8" : column.encoding().type == Type::int64 ? "i8" : "u8";
  return py::make_tuple(codes, copy_of(bits).view(type));
}

std::string_view ascii_of(PyObject* item) {
  if (!item || !PyUnicode_CheckExact(item) || !PyUnicode_IS_COMPACT_ASCII(item)) return {};
  return {static_cast<const char*>(PyUnicode_DATA(item)), std::size_t(PyUnicode_GET_LENGTH(item))};
}

/// An object array mostly repeats a few labels, so recent ones are remembered and need no dictionary look-up.
py::tuple code_objects(const py::array& values) {
  if (values.dtype().kind() != 'O' || values.ndim() != 1) throw py::type_error("Expected a 1-D array of objects.");
  Codes codes(values.size());
  std::int32_t* out = codes.mutable_data();
  const auto* first = static_cast<const std::byte*>(values.data());
  py::dict known;
  std::array<std::pair<PyObject*, std::int32_t>, 1021> recent{};
  for (Index i = 0, rows = values.size(), stride = values.strides(0); i < rows; ++i) {
    PyObject* item;
    std::memcpy(&item, first + i * stride, sizeof item);
    const std::string_view text = ascii_of(item);
    const std::size_t hash =
        text.empty() ? std::uintptr_t(item)
                     : ((text.size() * 131 + text.front()) * 131 + text[text.size() / 2]) * 131 + text.back();
    auto& [address, code] = recent[hash % recent.size()];
    if (text.empty() ? address != item : text != ascii_of(address)) {
      address = item;
      if (item == Py_None || (PyFloat_Check(item) && std::isnan(PyFloat_AS_DOUBLE(item)))) {
        code = -1;
      } else if (PyObject* found = PyDict_GetItemWithError(known.ptr(), item)) {
        code = std::int32_t(PyLong_AsLong(found));
      } else {
        if (PyErr_Occurred()) throw py::error_already_set();
        code = std::int32_t(known.size());
        known[item] = code;
      }
    }
    out[i] = code;
  }
  return py::make_tuple(codes, py::list(known));
}

}  // namespace

void bind_factors(py::module_& module) {
  module.def("encode_text", code_text);
  module.def("encode_numbers", code_numbers);
  module.def("encode_pairs", [](const py::object& first, const py::object& second, Index count) {
    Batch pair;
    if (!add_columns(first, pair.columns) || !add_columns(second, pair.columns))
      throw py::type_error("Expected two columns.");
    Codes codes(pair.rows());
    const std::vector<std::uint64_t> keys = unlocked(
        [&, out = codes.mutable_data()] { return encode_pairs(pair.columns[0], pair.columns[1], count, out); });
    return py::make_tuple(codes, copy_of(keys).view("i8"));
  });
  module.def("encode_objects", code_objects);
  module.def("levels_in_use", [](const Design& design, const py::list& source, const std::vector<Index>& level_counts) {
    py::list masks;
    for (const std::vector<bool>& used : on_source(levels_in_use)(design, source, level_counts)) {
      py::array_t<bool> mask(std::ssize(used));
      std::ranges::copy(used, mask.mutable_data());
      masks.append(mask);
    }
    return masks;
  });
}

}  // namespace covary::bindings
