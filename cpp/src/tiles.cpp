#include "tiles.hpp"

#include <cmath>

#include "row_faults.hpp"

namespace covary {
namespace {

Index padded(Index rows) { return (rows + kRowGroup - 1) / kRowGroup * kRowGroup; }

/// Whether `next` is the column `distance` places to the right of `column` in one row-major array.
bool lies_beside(const Column& column, const Column& next, Index distance) {
  const Type type = column.encoding().type;
  const auto left = column.plain_slice(0, column.rows()), right = next.plain_slice(0, next.rows());
  return left && right && type == next.encoding().type && left->stride == right->stride &&
         right->data == left->data + distance * size_of(type);
}

}  // namespace

Index tile_rows(const Design& design) {
  const Index slots = design.slot_count();
  return slots <= 4 ? 512 : slots <= 12 ? 256 : slots <= 16 ? 192 : 128;
}

TileReader::TileReader(const Design& design, const Batch& batch, const Axes& axes, Index capacity)
    : design_(design), batch_(batch), axes_(design.slot_count()) {
  design.check(batch);
  std::copy_n(axes.begin(), std::min(design.width(), std::ssize(axes)), axes_.begin());
  // An odd number of cache lines between columns spreads them over the cache's sets.
  constexpr Index kLineValues = kCacheLine / sizeof(double);
  const Index stride = padded(capacity) + kLineValues, size = stride * (design.slot_count() + 1);
  storage_.reset(new double[size + kLineValues]);
  void* start = storage_.get();
  std::size_t room = (size + kLineValues) * sizeof(double);
  tile_ = {static_cast<double*>(std::align(kCacheLine, size * sizeof(double), start, room)), stride, 0,
           design.width(), &ahead_};
  if (batch.rows() > 0) find_runs();
}

void TileReader::find_runs() {
  const std::vector<Index>& steps = design_.inputs();
  runs_.reserve(steps.size());
  for (Index k = 0; k < std::ssize(steps); ++k) {
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    if (last && design_.slot(steps[k]) == design_.slot(steps[k - 1]) + 1 &&
        lies_beside(batch_.columns[last->first_input], batch_.columns[k], last->inputs))
      ++last->inputs;
    else
      runs_.push_back({k, 1});
  }
}

void TileReader::expect(Index first, Index count) {
  std::size_t used = 0;
  for (const Run& run : runs_) {
    const Column& column = batch_.columns[run.first_input];
    const std::optional<Chunk> rows = count > 0 ? column.slice(first, count) : std::nullopt;
    if (!rows || rows->stride <= 0) continue;
    const Index row_bytes = run.inputs * size_of(column.encoding().type);
    const bool dense = rows->stride <= row_bytes + kCacheLine;
    const Index pieces = dense ? 1 : count, lines = ((dense ? count * rows->stride : row_bytes) - 1) / kCacheLine + 1;
    if (lines_.size() < used + pieces * lines) lines_.resize(used + pieces * lines);
    const std::byte** out = lines_.data() + used;
    for (Index piece = 0; piece < pieces; ++piece, out += lines) {
      const std::byte* start = rows->data + piece * rows->stride;
      for (Index line = 0; line < lines; ++line) out[line] = start + line * kCacheLine;
    }
    used += pieces * lines;
  }
  ahead_ = {lines_.data(), lines_.data() + used};
}

void TileReader::fill(Index first, Index count) {
  const Kernels& kernel = kernels();
  tile_.rows = padded(count);
  if (!design_.has_weights()) std::fill_n(slot(0), count, 1.0);
  for (const auto [first_input, inputs] : runs_) {
    const Index first_slot = design_.slot(design_.inputs()[first_input]);
    const Column* columns = &batch_.columns[first_input];
    if (inputs >= kernel.lanes)
      kernel.transpose(*columns->slice(first, count), columns->encoding().type, inputs, slot(first_slot),
                       tile_.stride);
    else
      for (Index k = 0; k < inputs; ++k) columns[k].load(first, count, slot(first_slot + k), axes_[first_slot + k].origin);
  }
  clear_padding(count);
  if (design_.steps().size() == design_.inputs().size()) return;
  const auto values = [&](Index step) { return step < 0 ? nullptr : slot(design_.slot(step)); };
  for (Index k = 0; const Step& step : design_.steps())
    kernel.apply(step, values(step.left), values(step.right), count, values(k++));
  clear_padding(count);
}

void TileReader::clear_padding(Index count) {
  if (count == tile_.rows) return;
  for (Index k = 0; k < design_.slot_count(); ++k) std::fill(slot(k) + count, slot(k) + tile_.rows, 0.0);
}

const Tile& TileReader::read(Index first, Index count) {
  fill(first, count);
  Tile every_slot = tile_;
  every_slot.columns = design_.slot_count();
  const Inspection inspection = kernels().standardise(every_slot, axes_.data());
  clear_padding(count);
  const Index dropped = inspection.all_usable ? 0 : drop_unusable(first, count);
  seen_.merge({count - dropped, dropped, inspection.checksum * (2 * std::uint64_t(batch_.first_row + first) + 1)});
  return tile_;
}

Index TileReader::drop_unusable(Index first, Index count) {
  double* weights = slot(0);
  Index dropped = 0;
  for (Index i = 0; i < count; ++i) {
    if (weights[i] > 0) [[likely]]
      continue;
    const bool missing =
        std::ranges::any_of(design_.inputs(), [&](Index step) { return std::isnan(slot(design_.slot(step))[i]); });
    if (missing ? design_.refuses_missing() : weights[i] != 0) {
      const std::optional<double> weight = weight_of_sound_row(design_, batch_, first + i);
      if (weight) {  // only working units overflowed, which the sums will show
        weights[i] = *weight * axes_[0].scale;
        continue;
      }
    }
    for (Index j = 0; j < tile_.columns; ++j) slot(j)[i] = 0;
    ++dropped;
  }
  return dropped;
}

}  // namespace covary
