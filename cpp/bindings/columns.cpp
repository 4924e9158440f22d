#include <bit>

#include "bindings.hpp"
#include "covary/factors.hpp"

namespace covary::bindings {
namespace {

using Bytes = py::array_t<std::uint8_t, py::array::c_style>;

Encoding encoding_of(const py::dtype& dtype) {
  const int doublings = std::countr_zero(unsigned(dtype.itemsize()));
  const char kind = dtype.kind();
  const auto type = [&] {
    if (kind == 'f' && doublings <= 3) return Type(int(Type::float64) + 3 - doublings);
    if (kind == 'i') return Type(int(Type::int64) + 3 - doublings);
    if (kind == 'u') return Type(int(Type::uint64) + 3 - doublings);
    if (kind == 'b') return Type::boolean;
    if (kind == 'V' && dtype.itemsize() == 16) return Type::decimal128;
    if (kind == 'V' && dtype.itemsize() == 32) return Type::decimal256;
    throw py::type_error("The core cannot read this dtype.");
  };
  return {.type = type(), .swapped = dtype.byteorder() == '>'};
}

Chunk chunk_of(const py::array& values, Index column = 0) {
  const auto* data = static_cast<const std::byte*>(values.data());
  return {
      .data = column ? data + column * values.strides(1) : data, .rows = values.shape(0), .stride = values.strides(0)};
}

py::array_t<double> read_only(py::array_t<double> array) {
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

void require(bool condition) {
  if (!condition) throw py::value_error("A column's buffers do not agree in type or length.");
}

void append(OwnedColumn& self, const py::array& values, Index rows, Index bit_offset,
            const std::optional<Bytes>& validity, const std::optional<py::array_t<bool>>& mask) {
  const Index bits = bit_offset + rows;
  const Encoding& encoding = self.column.encoding();
  const bool packed = encoding.type == Type::bit;
  require(values.ndim() == 1 && rows >= 0 && bit_offset >= 0 &&
          (packed ? 8 * values.size() >= bits : values.size() == rows && values.itemsize() == size_of(encoding.type)));
  Chunk chunk = chunk_of(values);
  chunk.rows = rows;
  chunk.bit_offset = bit_offset;
  if (packed) chunk.stride = 0;
  self.owners.push_back(values);
  if (validity) {
    require(8 * validity->size() >= bits);
    chunk.validity = validity->data();
    self.owners.push_back(*validity);
  }
  if (mask) {
    require(mask->ndim() == 1 && mask->size() == rows);
    chunk.mask = reinterpret_cast<const std::uint8_t*>(mask->data());
    chunk.mask_stride = mask->strides(0);
    self.owners.push_back(*mask);
  }
  self.column.append(chunk);
}

Column column_of(const py::handle& view) {
  std::vector<Column> columns;
  require(add_columns(view, columns) && columns.size() == 1);
  return std::move(columns.front());
}

OwnedColumn slice_rows(const py::object& view, Index first, Index count) {
  const Column column = column_of(view);
  first = std::clamp<Index>(first, 0, column.rows());
  return {column.slice(first, std::min(count, column.rows() - first)), {view}};
}

OwnedColumn take_rows(const py::object& view, const Indices& array) {
  const Column column = column_of(view);
  const std::span rows = span_of(array);
  require(std::ranges::all_of(rows, [&](Index row) { return row >= 0 && row < column.rows(); }));
  return {column.take(rows)};
}

/// One column of all the views' rows, if they are stored alike.
std::optional<OwnedColumn> join_rows(const std::vector<py::object>& views) {
  OwnedColumn joined{Column(column_of(views.at(0)).encoding()), views};
  for (const py::object& view : views) {
    const Column column = column_of(view);
    if (column.encoding() != joined.column.encoding()) return std::nullopt;
    joined.column.append(column);
  }
  return joined;
}

}  // namespace

bool add_columns(const py::handle& view, std::vector<Column>& columns) {
  if (!py::isinstance<py::array>(view)) {
    if (!py::isinstance<OwnedColumn>(view)) return false;
    columns.push_back(view.cast<const OwnedColumn&>().column);
    return true;
  }
  const auto array = py::reinterpret_borrow<py::array>(view);
  require(array.ndim() == 1 || array.ndim() == 2);
  const Encoding encoding = encoding_of(array.dtype());
  const Index count = array.ndim() == 2 ? array.shape(1) : 1;
  if (columns.empty()) columns.reserve(count + 2);
  for (Index j = 0; j < count; ++j) columns.emplace_back(encoding).append(chunk_of(array, j));
  return true;
}

py::array_t<double> to_array(const std::vector<double>& values) { return read_only(copy_of(values)); }

py::array_t<double> to_array(Matrix matrix, bool is_writeable) {
  const Index rows = matrix.rows;
  const Index columns = matrix.columns;
  const double* values = matrix.values.data();
  const py::array_t<double> array =
      py::array_t<double, py::array::f_style>({rows, columns}, values, py::cast(std::move(matrix)));
  return is_writeable ? array : read_only(array);
}

void bind_columns(py::module_& module) {
  using namespace py::literals;
  module.def("load_values", [](const py::list& source, Index most, double origin) {
    const Batches batches(source);
    const Column& column = batches.only().columns.at(0);
    py::array_t<double> values(std::clamp<Index>(most, 0, column.rows()));
    column.load_less(origin, {values.mutable_data(), std::size_t(values.size())});
    return values;
  });
  module.def("slice_rows", slice_rows);
  module.def("take_rows", take_rows);
  module.def("copy_rows", [](const py::object& view) { return OwnedColumn{column_of(view).copy()}; });
  module.def("join_rows", join_rows);
  module.def("blank_like", [](const py::object& view, Index rows) {
    static constexpr std::uint8_t kZeros[32] = {};
    static constexpr std::uint8_t kMissing = 1;
    Column column(column_of(view).encoding());
    if (column.encoding().type == Type::bit) column = Column(Encoding{.type = Type::boolean});
    column.append({.data = reinterpret_cast<const std::byte*>(kZeros), .rows = rows, .mask = &kMissing});
    return OwnedColumn{std::move(column)};
  });
  module.def("recode", [](const py::object& view, const py::array_t<std::int32_t, py::array::c_style>& table) {
    const Column column = column_of(view);
    py::array_t<std::int32_t> codes(column.rows());
    unlocked([&, out = codes.mutable_data(), new_codes = std::span(table.data(), table.size())] {
      recode(column, new_codes, out);
    });
    OwnedColumn recoded{Column({.type = Type::int32, .null_value = -1}), {codes}};
    recoded.column.append(chunk_of(codes));
    return recoded;
  });
  py::class_<OwnedColumn>(module, "Column")
      .def(py::init([](const std::optional<py::dtype>& dtype, double divisor, std::optional<std::int64_t> null_value) {
             Encoding encoding = dtype ? encoding_of(*dtype) : Encoding{.type = Type::bit};
             encoding.divisor = divisor;
             encoding.null_value = null_value;
             return OwnedColumn{Column(encoding)};
           }),
           "dtype"_a, "divisor"_a = 1.0, "null_value"_a = py::none())
      .def("append", append, "values"_a, "rows"_a, "bit_offset"_a = 0, "validity"_a = py::none(), "mask"_a = py::none())
      .def_property_readonly("divisor", [](const OwnedColumn& self) { return self.column.encoding().divisor; })
      .def("__len__", [](const OwnedColumn& self) { return self.column.rows(); });
}

}  // namespace covary::bindings
