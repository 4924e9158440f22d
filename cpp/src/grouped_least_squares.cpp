#include "covary/groups.hpp"

#include <numeric>

#include "group_record.hpp"
#include "least_squares_columns.hpp"
#include "precision.hpp"
#include "row_faults.hpp"
#include "sweep.hpp"

namespace covary {
namespace {

GroupRecord<> record_of(const GroupedLeastSquares& state, Index group) {
  return {const_cast<double*>(state.records.column(group)), std::ssize(state.origins)};
}

template <Index Fixed>
void add_rows(const TileRows& rows, const double* logs, Matrix& records) {
  constexpr Index kAhead = 12;
  const Index width = Fixed ? Fixed : rows.tile.columns, size = GroupRecord<>::size(width), stride = rows.tile.stride;
  const std::int32_t* groups = rows.reader.strata();
  const double* values = rows.tile.data;
  double* const first = records.values.data();
  double x[Fixed ? Fixed : kMaxPredictors + 2];
  for (Index i = -kAhead; i < rows.count; ++i) {
    for (Index at = 0; i + kAhead < rows.count && at < std::min<Index>(size + 7, 48); at += 8)
      __builtin_prefetch(first + std::max(groups[i + kAhead], 0) * size + std::min(at, size - 1), 1);
    if (i < 0) continue;
    if (groups[i] < 0) {
      if (const Index group = rows.reader.stratum_of(i); group >= 0)
        ++GroupRecord<>(first + group * size, width).dropped();
      continue;
    }
    const GroupRecord<Fixed> record(first + groups[i] * size, width);
    const double root = logs ? std::sqrt(values[i]) : 1;
    if (record.used() == 0) [[unlikely]] {
      double row[Fixed ? Fixed : kMaxPredictors + 2];
      for (Index j = 0; j < width; ++j) row[j] = j ? values[j * stride + i] : root;
      record.begin(row);
    }
    ++record.used();
    if (logs) record.log_weights() += logs[i];
    x[0] = root;
    for (Index j = 1; j < width; ++j) x[j] = root * (values[j * stride + i] - record.shift(j));
    record.add(x);
  }
}

std::string fault_of(const Design& design, const Batch& batch, Index row) {
  try {
    weight_of_sound_row(design, batch, row);
  } catch (const DataError& error) {
    return error.what();
  }
  return "The values in row " + std::to_string(batch.position(row)) + " (counting from 0) are too large to add.";
}

/// Adds a record to one of other columns. `columns` gives the first's column for each of the second's, or -1.
void add_record(GroupRecord<> from, std::span<const Index> columns, std::span<const double> moves, GroupRecord<> to,
                double* scratch) {
  to.dropped() += from.dropped();
  if (from.used() == 0) return;
  const Index width = to.width();
  double *x = scratch, *own = scratch + width;
  const auto shift = [&](Index j) { return columns[j] < 0 ? 0 : from.shift(columns[j]); };
  if (to.used() == 0)
    for (Index j = 0; j < width; ++j) {
      if (j > 0) to.shift(j) = shift(j) + moves[j];
      to.scale(j) = columns[j] < 0 ? 0x1p1000 : from.scale(columns[j]);
    }
  to.used() += from.used(), to.log_weights() += from.log_weights();
  for (Index i = 0; i < from.width(); ++i) {
    if (from.row(i)[i] == 0) continue;
    from.write_row(i, own);
    for (Index j = 0; j < width; ++j) x[j] = columns[j] < 0 ? 0 : own[columns[j]];
    for (Index j = 1; i == 0 && j < width; ++j) x[j] += x[0] * ((moves[j] - to.shift(j)) + shift(j));
    to.add(x);
  }
}

void add_records(const GroupedLeastSquares& from, std::span<const Index> columns, std::span<const Index> places,
                 GroupedLeastSquares& to) {
  const Index width = std::ssize(to.origins), groups = from.records.columns;
  std::vector<double> moves(width);
  for (Index j = 0; j < width; ++j) moves[j] = (columns[j] < 0 ? 0 : from.origins[columns[j]]) - to.origins[j];
  const Blocks blocks(groups, 1, 1024);
  parallel_for(blocks.count(), 5.0 * double(groups * width * width), [&](Index block) {
    std::vector<double> scratch(width + from.origins.size());
    for (Index group = blocks.first(block); group < blocks.end(block); ++group)
      add_record(record_of(from, group), columns, moves, record_of(to, places.empty() ? group : places[group]),
                 scratch.data());
  });
}

}  // namespace

GroupedLeastSquares GroupedLeastSquares::of(const Design& design, const Batch& batch) {
  if (design.width() != design.predictors() + 2 || !design.strata().are_groups)
    throw std::invalid_argument("Grouped least squares needs a response and groups.");
  design.check(batch);
  const Index width = design.width(), groups = design.strata().count;
  const Axes axes = covary::origins(design, batch);
  GroupedLeastSquares blank{{}, storage_precision(design, batch), {}, {}};
  for (const Axis& axis : axes) blank.origins.push_back(axis.origin);
  const auto empty = [&] {
    return GroupedLeastSquares{blank.origins, blank.precision, Matrix(GroupRecord<>::size(width), groups), {}};
  };
  constexpr std::array kByWidth{add_rows<0>, add_rows<0>, add_rows<2>, add_rows<3>,
                                add_rows<4>, add_rows<5>, add_rows<6>, add_rows<7>};
  const auto add = [&](const TileRows& rows, GroupedLeastSquares& state) {
    for (const Index i : rows.reader.faults())
      if (const Index group = rows.reader.stratum_of(i); group >= 0 && !state.faults.contains(group))
        state.faults[group] = fault_of(design, batch, rows.first - batch.first_row + i);
    double* logs = design.has_weights() ? rows.reader.spare() : nullptr;
    if (logs) kernels().apply({Operation::log, ""}, rows.tile.data, nullptr, rows.count, logs);
    if (groups > 0) kByWidth[width < std::ssize(kByWidth) ? width : 0](rows, logs, state.records);
  };
  // A merge costs as much as several rows per group. With more groups than that allows, two blocks still beat one.
  const Index fewest = std::min(100 * width * groups, std::max(batch.rows() / 2, 2 * width * groups));
  return reduce_tiles(design, batch, axes, {.quadratic = true, .spare = 8, .fewest_rows = fewest}, empty, add).sums;
}

void GroupedLeastSquares::merge(const GroupedLeastSquares& other, std::span<const Index> places) {
  const Index width = std::ssize(origins), groups = other.records.columns;
  if (this == &other || other.origins.size() != origins.size() ||
      (!places.empty() && (std::ssize(places) != groups || std::ranges::min(places) < 0)))
    throw std::invalid_argument("The states do not match.");
  bool is_empty = true;
  for (Index group = 0; is_empty && group < records.columns; ++group) is_empty = record_of(*this, group).used() == 0;
  if (is_empty) origins = other.origins;
  records.columns = std::max(records.columns, places.empty() ? groups : std::ranges::max(places) + 1);
  records.values.resize(records.rows * records.columns);
  std::vector<Index> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  add_records(other, columns, places, *this);
  keep_coarser(precision, other.precision);
  for (const auto& [group, fault] : other.faults) faults.emplace(places.empty() ? group : places[group], fault);
}

GroupedLeastSquares GroupedLeastSquares::with_predictors(std::span<const Index> predictors) const {
  const std::vector<Index> columns = columns_with(predictors, std::ssize(origins));
  GroupedLeastSquares state{{}, {}, Matrix(GroupRecord<>::size(std::ssize(columns)), records.columns), faults};
  for (const Index j : columns) {
    state.origins.push_back(j < 0 ? 0 : origins[j]);
    state.precision.push_back(j < 0 ? Precision{.stored = 0} : precision[j]);
  }
  add_records(*this, columns, {}, state);
  return state;
}

}  // namespace covary
