#include "covary/groups.hpp"

#include <atomic>
#include <numeric>

#include "data/keys.hpp"
#include "design/origins.hpp"
#include "design/pass.hpp"
#include "design/precision.hpp"
#include "design/row_faults.hpp"
#include "grouped/group_products.hpp"
#include "linear/least_squares_columns.hpp"
#include "runtime/buffer.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

GroupRecord<> record_of(const GroupedLeastSquares& state, Index group) {
  return {const_cast<double*>(state.records.column(group)), std::ssize(state.origins)};
}

template <Index Fixed>
void add_rows(const TileRows& rows, const double* logs, Matrix& records) {
  constexpr Index kAhead = 12;
  const Index width = Fixed ? Fixed : rows.tile.columns;
  const Index size = GroupRecord<>::size(width);
  const Index stride = rows.tile.stride;
  const std::int32_t* groups = rows.reader.groups();
  const double* values = rows.tile.data;
  double* const first = records.values.data();
  double x[Fixed ? Fixed : kMaxPredictors + 2];
  for (Index i = -kAhead; i < rows.count; ++i) {
    if (i + kAhead < rows.count) prefetch_record(first + std::max(groups[i + kAhead], 0) * size, size);
    if (i < 0) continue;
    if (groups[i] < 0) {
      if (const Index group = rows.reader.group_of(i); group >= 0)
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
  return "The values in " + row_text(batch.position(row)) + " are too large to add.";
}

/// How one state's columns become another's.
struct ColumnMap {
  std::span<const Index> columns;  ///< The first's column for each of the second's, or -1.
  std::vector<double> moves;       ///< What each gains from a change of origin.
  std::vector<Cofactor> gains;     ///< What each interaction gains: `sign` times its partner.
};

void add_record(GroupRecord<> from, const ColumnMap& map, GroupRecord<> to, double* scratch) {
  to.dropped() += from.dropped();
  if (from.used() == 0) return;
  const Index width = to.width();
  double* x = scratch;
  double* moves = scratch + width;
  double* source_row = scratch + 2 * width;
  const std::span<const Index> columns = map.columns;
  const auto shift = [&](Index j) { return columns[j] < 0 ? 0 : from.shift(columns[j]); };
  std::ranges::copy(map.moves, moves);
  for (const auto& [j, partner, gain] : map.gains) moves[j] += partner ? gain * shift(partner) : gain;
  if (to.used() == 0)
    for (Index j = 0; j < width; ++j) {
      if (j > 0) to.shift(j) = shift(j) + moves[j];
      to.scale(j) = columns[j] < 0 ? kScaleOfZeros : from.scale(columns[j]);
    }
  to.used() += from.used();
  to.log_weights() += from.log_weights();
  for (Index i = 0; i < from.width(); ++i) {
    if (from.row(i)[i] == 0) continue;
    from.write_row(i, source_row);
    for (Index j = 0; j < width; ++j) x[j] = columns[j] < 0 ? 0 : source_row[columns[j]];
    for (const auto& [j, partner, gain] : map.gains) x[j] += partner ? gain * x[partner] : 0;
    for (Index j = 1; i == 0 && j < width; ++j) x[j] += x[0] * ((moves[j] - to.shift(j)) + shift(j));
    to.add(x);
  }
}

void add_records(const GroupedLeastSquares& from, std::span<const Index> columns, std::span<const Index> places,
                 GroupedLeastSquares& to) {
  const Index width = std::ssize(to.origins);
  const Index groups = from.records.columns;
  const auto origins_of = [&](Index j) { return columns[j] < 0 ? Axis{} : from.origins[columns[j]]; };
  ColumnMap map{columns, std::vector<double>(width), {}};
  for (Index j = 0; j < width; ++j) map.moves[j] = origins_of(j).origin - to.origins[j].origin;
  for (const auto& [j, partner, sign] : to.cofactors)
    if (const double move = origins_of(j).inner_origin - to.origins[j].inner_origin; move != 0)
      map.gains.push_back({j, partner, sign * move});
  const Blocks blocks(groups, 1, 1024);
  parallel_for(blocks.count(), 5.0 * double(groups * width * width), [&](Index block) {
    std::vector<double> scratch(2 * width + from.origins.size());
    for (Index group = blocks.first(block); group < blocks.end(block); ++group)
      add_record(record_of(from, group), map, record_of(to, places.empty() ? group : places[group]), scratch.data());
  });
}

/// Null if there are none.
const double* logs_of_weights(const Design& design, const TileRows& rows) {
  if (!design.has_weights()) return nullptr;
  kernels().apply({Operation::log, ""}, rows.tile.data, nullptr, rows.count, rows.reader.spare());
  return rows.reader.spare();
}

template <class Sums>
struct WithFaults {
  Sums sums;
  std::map<Index, std::string> faults = {};

  void merge(WithFaults&& other) {
    sums.merge(other.sums);
    faults.merge(other.faults);
  }
};

/// Calls `add(TileRows, logs, Sums&)`, where `logs` are those of any weights. A merge costs as much as `merge_rows` per
/// group.
template <class MakeSums, class Add>
auto reduce_groups(const Design& design, const Batch& batch, const Axes& axes, Index merge_rows, MakeSums make_sums,
                   Add add) {
  // With more groups than make merges cheap, two blocks still beat one.
  const Index merge = merge_rows * design.groups().count;
  const Index fewest = std::min(50 * merge, std::max(batch.rows() / 2, merge));
  const auto empty = [&] { return WithFaults<decltype(make_sums())>{make_sums()}; };
  return reduce_tiles(design, batch, axes, {.quadratic = true, .spare = 8, .fewest_rows = fewest}, empty,
                      [&](const TileRows& rows, auto& part) {
                        for (const Index i : rows.reader.faults())
                          if (const Index group = rows.reader.group_of(i); group >= 0 && !part.faults.contains(group))
                            part.faults[group] = fault_of(design, batch, rows.first - batch.first_row + i);
                        add(rows, logs_of_weights(design, rows), part.sums);
                      });
}

/// `blank` has the origins and precision, and no groups.
GroupedLeastSquares rotated(const Design& design, const Batch& batch, const Axes& axes,
                            const GroupedLeastSquares& blank) {
  const Index width = design.width();
  constexpr std::array kByWidth{add_rows<0>, add_rows<0>, add_rows<2>, add_rows<3>,
                                add_rows<4>, add_rows<5>, add_rows<6>, add_rows<7>};
  auto [total, rows] = reduce_groups(
      design, batch, axes, 2 * width,
      [&] {
        return GroupedLeastSquares{blank.origins,
                                   blank.cofactors,
                                   blank.precision,
                                   Matrix(GroupRecord<>::size(width), design.groups().count),
                                   {}};
      },
      [&](const TileRows& tile, const double* logs, GroupedLeastSquares& state) {
        kByWidth[width < std::ssize(kByWidth) ? width : 0](tile, logs, state.records);
      });
  total.sums.faults = std::move(total.faults);
  total.sums.checksum = rows.checksum;
  return std::move(total.sums);
}

struct RowList {
  std::vector<Index> rows;

  void merge(const RowList& other) { rows.insert(rows.end(), other.rows.begin(), other.rows.end()); }
};

/// The rows of the marked groups; or nothing, if they are so many that all rows had better be read again.
std::optional<std::vector<Index>> rows_of(const Design& design, const Batch& batch,
                                          const std::vector<char>& is_marked) {
  constexpr Index kCopyCost = 8;  // copying a row out costs about as much as reading this many in place
  if (kCopyCost * std::ranges::count(is_marked, 1) > std::ssize(is_marked)) return std::nullopt;
  const GroupKey& key = design.groups();
  const Column& codes = batch.columns[design.input_at(key.step)];
  const Blocks blocks(batch.rows(), kLoadRows, kFewestLoadedRows);
  std::atomic<Index> found = 0;
  RowList list = parallel_reduce(blocks.count(), double(batch.rows()), [&](Index block) {
    RowList part;
    double values[kLoadRows];
    for (Index first = blocks.first(block), end = blocks.end(block); first < end && kCopyCost * found <= batch.rows();
         first += kLoadRows) {
      const Index count = std::min(kLoadRows, end - first);
      const Index before = std::ssize(part.rows);
      codes.load(first, count, values);
      for (Index i = 0; i < count; ++i)
        if (const Index group = key.group_of(values[i]); group >= 0 && is_marked[group]) part.rows.push_back(first + i);
      if (std::ssize(part.rows) > before) found += std::ssize(part.rows) - before;
    }
    return part;
  });
  return kCopyCost * found > batch.rows() ? std::nullopt : std::optional(std::move(list.rows));
}

}  // namespace

GroupedLeastSquares GroupedLeastSquares::of(const Design& design, const Batch& batch) {
  if (!design.has_response() || !design.has_groups())
    throw std::invalid_argument("Grouped least squares needs a response and groups.");
  design.check(batch);
  const Index width = design.width();
  const Index groups = design.groups().count;
  const Axes axes = covary::origins(design, batch);
  GroupedLeastSquares state{axes, cofactors_of(design, axes), storage_precision(design, batch), {}, {}};
  // With few rows in each group, cross-products would mostly be refused.
  if (batch.rows() < 3 * width * groups || groups == 0) return rotated(design, batch, axes, state);

  auto total = reduce_groups(
      design, batch, axes, width, [&] { return GroupProducts(width, groups); },
      [](const TileRows& rows, const double* logs, GroupProducts& part) { part.add(rows, logs); });
  auto& products = total.sums;
  state.checksum = total.rows.checksum;
  state.records = Matrix(GroupRecord<>::size(width), groups);
  state.faults = std::move(products.faults);
  std::vector<char> is_doubtful(groups);
  const Blocks blocks(groups, 1, 1024);
  parallel_for(blocks.count(), 5.0 * double(groups * width * width), [&](Index block) {
    std::vector<double> scratch;
    for (Index group = blocks.first(block); group < blocks.end(block); ++group)
      is_doubtful[group] = !products.sums.write(group, record_of(state, group), scratch);
  });
  if (std::ranges::count(is_doubtful, 1) == 0) return state;
  const std::optional<std::vector<Index>> rows = rows_of(design, batch, is_doubtful);
  if (!rows) return rotated(design, batch, axes, state);
  Batch few;
  for (const Column& column : batch.columns) few.columns.push_back(column.take(*rows));
  TileReader reader(design, few, axes, tile_rows(design));
  for (Index first = 0; first < few.rows(); first += tile_rows(design)) {
    const Index count = std::min(tile_rows(design), few.rows() - first);
    const TileRows tile{reader.read(first, count), reader, first, count};
    add_rows<0>(tile, logs_of_weights(design, tile), state.records);
  }
  return state;
}

std::uint64_t checksum_of_groups(const Design& design, const Batch& batch) {
  design.check(batch);
  return count_rows(design, source_of({&batch, 1}), origins(design, batch)).checksum;
}

void GroupedLeastSquares::merge(const GroupedLeastSquares& other, std::span<const Index> places) {
  const Index width = std::ssize(origins);
  const Index groups = other.records.columns;
  if (this == &other || other.origins.size() != origins.size() ||
      (!places.empty() && (std::ssize(places) != groups || std::ranges::min(places) < 0)))
    throw std::invalid_argument("The states do not match.");
  bool is_empty = true;
  for (Index group = 0; is_empty && group < records.columns; ++group) is_empty = record_of(*this, group).used() == 0;
  if (is_empty) origins = other.origins;
  // An interaction that had no origin here may still have values, which are not to be moved.
  Axes adopted = origins;
  const Index known = std::ssize(cofactors);
  adopt_origins(adopted, cofactors, other.origins, other.cofactors);
  for (const Cofactor& added : std::span(cofactors).subspan(known))
    if (is_empty || precision[added.column].stored == 0) origins[added.column] = adopted[added.column];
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
  GroupedLeastSquares state{{},
                            renumbered(cofactors, columns, std::ssize(origins)),
                            {},
                            Matrix(GroupRecord<>::size(std::ssize(columns)), records.columns),
                            faults};
  for (const Index j : columns) {
    state.origins.push_back(j < 0 ? Axis{} : origins[j]);
    state.precision.push_back(j < 0 ? Precision{.stored = 0} : precision[j]);
  }
  add_records(*this, columns, {}, state);
  return state;
}

}  // namespace covary
