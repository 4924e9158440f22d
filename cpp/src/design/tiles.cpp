#include "design/tiles.hpp"

#include <cmath>

#include "covary/interrupt.hpp"
#include "covary/linear_model.hpp"
#include "design/origins.hpp"
#include "design/row_faults.hpp"

namespace covary {
namespace {

void clear_padding(const Tile& tile, Index count) {
  if (count == tile.rows) return;
  for (Index k = 0; k < tile.columns; ++k) std::fill(tile.column(k) + count, tile.column(k) + tile.rows, 0.0);
}

/// Whether `next` is the column `distance` places to the right of `column` in one row-major array.
bool lies_beside(const Column& column, const Column& next, Index distance) {
  const Type type = column.encoding().type;
  if (!column.is_plain() || !next.is_plain() || type != next.encoding().type) return false;
  const Chunk left = column.piece_at(0, column.rows());
  const Chunk right = next.piece_at(0, next.rows());
  return left.rows == column.rows() && right.rows == left.rows && left.stride == right.stride &&
         right.data == left.data + distance * size_of(type);
}

}  // namespace

Index tile_rows(const Design& design) {
  // A tile of up to 40 slots takes at most 40 KB. Every size is a multiple of kHashedRows.
  const Index slots = design.slot_count();
  return slots <= 6 ? kMostTileRows : slots <= 24 ? 192 : slots <= 40 ? 128 : 64;
}

Index long_tile_rows(const Design& design) {
  const Index slots = design.slot_count();
  return slots <= 24 ? tile_rows(design) : slots <= 128 ? 256 : 384;
}

TileReader::TileReader(const Design& design, const Batch& batch, const Axes& axes, Index capacity, Index spare_columns)
    : design_(design), batch_(batch), scalings_(design.slot_count()), values_(design.slot_count()) {
  design.check(batch);
  for (Index j = 0; j < std::min(design.width(), std::ssize(axes)); ++j) {
    const Axis& axis = axes[j];
    scalings_[j] = {axis.origin, axis.scale, -(axis.shift * axis.scale)};
  }
  if (design.terms())
    for (const Terms::Centrable& number : design.terms()->centrable())
      scalings_[design.slot(design.inputs()[number.input])].origin = origin_in(axes, number);
  for (Index k = 0; const Index step : design.inputs()) {
    const Index column = design.slot(step);
    if (batch.columns[k++].is_wide_integer() || scalings_[column].origin == 0) continue;
    if (design.is_operand(step))
      late_origins_.push_back(column);
    else
      scalings_[column] = {0, axes[column].scale, -axes[column].offset()};
  }
  // An odd number of cache lines between columns spreads them over the cache's sets.
  constexpr Index kLineValues = kCacheLine / sizeof(double);
  const Index stride = padded(capacity) + kLineValues;
  const Index size = stride * (design.slot_count() + spare_columns);
  storage_.reset(new double[size + kLineValues]);
  void* start = storage_.get();
  std::size_t room = (size + kLineValues) * sizeof(double);
  tile_ = {static_cast<double*>(std::align(kCacheLine, size * sizeof(double), start, room)), stride, 0, design.width(),
           &ahead_};
  if (batch.rows() > 0) find_runs();
}

void TileReader::find_runs() {
  const std::vector<Index>& steps = design_.inputs();
  runs_.reserve(steps.size());
  for (Index k = 0; k < std::ssize(steps); ++k) {
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    if (last && !last->doubles && design_.slot(steps[k]) == design_.slot(steps[k - 1]) + 1 &&
        lies_beside(batch_.columns[last->first_input], batch_.columns[k], last->inputs))
      ++last->inputs;
    else
      runs_.push_back({k, 1, batch_.columns[k].doubles(0, batch_.rows())});
  }
}

void TileReader::expect(Index first, Index count) {
  ahead_ = {};
  if (count <= 0) return;
  spans_.clear();
  const auto add = [&](const void* start, Index bytes, Index step) {
    spans_.push_back({std::uintptr_t(start), std::uintptr_t(start) + bytes, std::uintptr_t(step)});
  };
  for (const Run& run : runs_) {
    if (run.doubles) {
      add(run.doubles + first, count * Index(sizeof(double)), kCacheLine);
      continue;
    }
    const Column& column = batch_.columns[run.first_input];
    const Chunk rows = column.piece_at(first, count);
    const Index row_bytes = run.inputs * size_of(column.encoding().type);
    if (rows.stride > row_bytes + kCacheLine)
      for (Index skip = 0; skip < row_bytes; skip += kCacheLine)
        add(rows.data + skip, rows.rows * rows.stride, rows.stride);
    else if (rows.stride > 0)
      add(rows.data, rows.rows * rows.stride, kCacheLine);
  }
  spans_.emplace_back();
  ahead_ = {spans_.front(), spans_.data() + 1};
}

RowMajor TileReader::fill(const Tile& slots, Index first, Index count) {
  const Kernels& kernel = kernels();
  const bool has_steps = design_.steps().size() > design_.inputs().size();
  RowMajor leading;
  for (Index k = design_.has_weights() ? 0 : 1; k < slots.columns; ++k) values_[k] = slots.column(k);
  for (const auto [first_input, inputs, doubles] : runs_) {
    const Index slot = design_.slot(design_.inputs()[first_input]);
    const Column* columns = &batch_.columns[first_input];
    if (doubles && count == slots.rows) {
      values_[slot] = doubles + first;
    } else if (inputs > 1) {
      const Chunk rows = columns->piece_at(first, count);
      const RowMajor run{rows.data, rows.stride, inputs, columns->encoding().type};
      if (slot == 1 && count == slots.rows && !has_steps)
        leading = run;
      else
        kernel.transpose(run, count, slots.column(slot), slots.stride);
    } else {
      columns->load(first, count, slots.column(slot), scalings_[slot].origin);
    }
  }
  clear_padding(slots, count);
  if (!has_steps) return leading;
  for (const Index k : late_origins_) {
    const double origin = scalings_[k].origin;
    std::transform(values_[k], values_[k] + slots.rows, slots.column(k), [=](double value) { return value - origin; });
    values_[k] = slots.column(k);
  }
  const auto values = [&](Index step) { return step < 0 ? nullptr : values_[design_.slot(step)]; };
  for (Index k = 0; const Step& step : design_.steps())
    kernel.apply(step, values(step.left), values(step.right), count, slots.column(design_.slot(k++)));
  clear_padding(slots, count);
  return leading;
}

const Tile& TileReader::read(Index first, Index count) {
  constexpr Index kWorkBetweenPolls = 10'000'000;  // operations: a few milliseconds
  work_since_poll_ += count * design_.slot_count() * (16 + design_.width());
  if (work_since_poll_ > kWorkBetweenPolls) {
    work_since_poll_ = 0;
    Interruptible::poll();
  }
  faults_.clear();
  tile_.rows = padded(count);
  Tile slots = tile_;
  slots.columns = design_.slot_count();
  const RowMajor leading = fill(slots, first, count);
  const auto [checksum, farthest, all_usable] =
      kernels().standardise(slots, values_.data(), leading, scalings_.data(), batch_.first_row + first);
  clear_padding(slots, count);
  has_gaps_ = design_.keeps_incomplete() &&
              std::any_of(slot(kWeightColumn), slot(kWeightColumn) + count, [](double weight) { return weight < 0; });
  if (has_gaps_) std::fill_n(slot(kWeightColumn), count, 1.0);
  const bool are_counts = !design_.has_frequencies() || mark_fractions(count);
  dropped_ = all_usable && are_counts ? 0 : drop_unusable(first, count);
  seen_.merge({count - dropped_, dropped_, checksum, farthest});
  if (design_.has_absorbed()) find_levels();
  if (design_.has_groups()) read_codes(design_.groups().step, design_.groups().count, groups_);
  return tile_;
}

bool TileReader::mark_fractions(Index count) {
  double* weights = slot(kWeightColumn);
  const double unit = 1 / scalings_[0].scale;
  bool are_whole = true;
  for (Index i = 0; i < count; ++i) {
    if (!(weights[i] > 0) || is_whole(weights[i] * unit)) [[likely]]
      continue;
    weights[i] = -weights[i];
    are_whole = false;
  }
  return are_whole;
}

std::int32_t TileReader::group_of(Index row) const {
  return design_.groups().group_of(slot(design_.slot(design_.groups().step))[row]);
}

void TileReader::read_codes(Index step, Index code_count, std::vector<std::int32_t>& codes) const {
  codes.resize(tile_.rows);
  if (!kernels().read_codes(slot(design_.slot(step)), slot(kWeightColumn), tile_.rows, double(code_count),
                            codes.data()))
    throw ChangedDataError(kChangedRows);
}

void TileReader::find_levels() {
  const AbsorbedFactor& factor = design_.absorbed();
  if (factor.level_of_code.empty()) return read_codes(factor.step, factor.level_count, levels_);
  read_codes(factor.step, std::ssize(factor.level_of_code), levels_);
  std::int32_t signs = 0;  // negative once any code has no level
  for (std::int32_t& entry : levels_) {
    if (entry < 0) continue;
    entry = factor.level_of_code[entry];
    signs |= entry;
  }
  if (signs < 0) throw ChangedDataError(kChangedRows);
}

Index TileReader::drop_unusable(Index first, Index count) {
  double* weights = slot(kWeightColumn);
  Index dropped = 0;
  for (Index i = 0; i < count; ++i) {
    if (weights[i] > 0) [[likely]]
      continue;
    const bool missing =
        std::ranges::any_of(design_.inputs(), [&](Index step) { return std::isnan(slot(design_.slot(step))[i]); });
    if (!missing && weights[i] != 0 && design_.has_groups()) {
      faults_.push_back(i);
    } else if (missing ? design_.refuses_missing() : weights[i] != 0) {
      const std::optional<double> weight = weight_of_sound_row(design_, batch_, first + i);
      if (weight) {  // only working units overflowed, which the sums will show
        weights[i] = *weight * scalings_[0].scale;
        continue;
      }
    }
    for (Index j = 0; j < tile_.columns; ++j) slot(j)[i] = 0;
    ++dropped;
  }
  return dropped;
}

}  // namespace covary
