#include "rolling/row_ranges.hpp"

#include "data/keys.hpp"

namespace covary {

RowRangeReader::RowRangeReader(const Design& design, const Batch& batch, const Axes& axes)
    : design_(design),
      batch_(batch),
      axes_(axes),
      columns_(RowRange::kValues + 2 * (design.width() - 1)),
      buffers_(columns_.size()) {}

double* RowRangeReader::buffer(Index column, Index count) {
  std::vector<double>& values = buffers_[column];
  if (std::ssize(values) < padded(count)) values.resize(padded(count));
  columns_[column] = values.data();
  return values.data();
}

/// A fresh fit takes an origin from 64-bit integers before it rounds them. No one origin suits every window, so
/// here each value keeps what rounding took from it.
bool RowRangeReader::add_remainders(Index j, Index first, Index count, double scale) {
  const Index input = design_.input_of(j);
  const Index at = RowRange::kValues + j - 1;
  const Index remainder = at + design_.width() - 1;
  columns_[remainder] = nullptr;
  if (input < 0 || !batch_.columns[input].is_wide_integer() || axes_[j].origin != 0) return false;
  const Column& column = batch_.columns[input];
  const double* values = columns_[at];
  if (column.encoding().divisor == 1 && !kernels().rolling.has_as_large(values, count, 0x1p53 * scale)) return false;
  integers_.resize(padded(count));
  load_integer_keys(column, first, count, integers_.data());
  kernels().rolling.remainders(integers_.data(), column.encoding(), scale, values, count, buffer(remainder, count));
  return true;
}

void RowRangeReader::mark_zero_weights(Index first, Index count) {
  double* flags = buffer(RowRange::kExcused, count);
  batch_.columns[design_.input_of(kWeightColumn)].load(first, count, flags);
  for (Index i = 0; i < count; ++i) flags[i] = flags[i] == 0;
}

RowRange RowRangeReader::read(Index first, Index end) {
  const Index count = end - first;
  RowRange rows{first, end, columns_.data()};
  if (count == 0) return rows;
  if (count > capacity_) tiles_.emplace(design_, batch_, axes_, capacity_ = count + count / 2, 0);
  const Tile& tile = tiles_->read(first, count);
  columns_[RowRange::kWeight] = tile.column(0);
  if (design_.has_weights() && design_.input_of(kWeightColumn) >= 0) mark_zero_weights(first, count);
  for (Index j = 1; j < tile.columns; ++j) {
    columns_[RowRange::kValues + j - 1] = tile.column(j);
    rows.has_remainders |= add_remainders(j, first, count, axes_[j].scale);
  }
  return rows;
}

RowRange RowRangeReader::read_pair(Index first, Index end) {
  const Index count = end - first;
  RowRange rows{first, end, columns_.data()};
  for (Index j = 1; j <= 2 && count > 0; ++j) {
    const Column& column = batch_.columns[design_.input_of(j)];
    const Index at = RowRange::kValues + j - 1;
    if (!(columns_[at] = column.doubles(first, count))) column.load(first, count, buffer(at, count));
    rows.has_remainders |= add_remainders(j, first, count, 1);
    const Chunk last = column.piece_at(end - 1, 1);
    rows.next[j - 1] = last.data;
    rows.next_stride[j - 1] = last.stride;
  }
  return rows;
}

}  // namespace covary
