#include "rolling/windows.hpp"

#include <cmath>

#include "data/keys.hpp"
#include "design/pass.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

constexpr double kNanosecondsPerDay = 864e11;

/// 64-bit integers are compared exactly.
struct Ticks {
  using Time = std::uint64_t;
  Time span;

  explicit Ticks(const Clock& clock) {
    // A decimal span may round up as it becomes ticks: 0.07 * 100 is over 7.
    const double divisor = clock.times.encoding().divisor;
    const double ticks = std::ceil(clock.span * divisor * (divisor == 1 ? 1 : 1 - 2 * kEpsilon));
    span = clock.nanoseconds ? (clock.nanoseconds - 1) / Time(kNanosecondsPerDay / divisor) + 1
           : ticks < 0x1p64  ? Time(ticks)
                             : ~Time{};
  }
  static void load(const Column& column, Index first, Index count, Time* out) {
    load_integer_keys(column, first, count, out);
  }
  /// The earliest time in the window that ends at this one.
  Time earliest(Time time) const { return time - std::min(time, span - 1); }
};

/// A gap that differs from the span only by rounding equals it, so 0.3 holds three rows that are 0.1 apart.
class Reals {
 public:
  using Time = double;

  explicit Reals(const Clock& clock) : span_(clock.span) {
    const Type type = clock.times.encoding().type;
    const double epsilon = type == Type::float32 ? 0x1p-23 : type == Type::float16 ? 0x1p-10 : kEpsilon;
    rounding_ = std::max(epsilon, 2 * kEpsilon);
    whole_limit_ = 2 / epsilon;
    // Times that count up from far below zero still have the rounding of their start as they pass it.
    double first;
    clock.times.load(0, 1, &first);
    inherited_ = std::min(rounding_ * std::max(0.0, -first), std::sqrt(epsilon) * span_);
  }
  static void load(const Column& column, Index first, Index count, Time* out) { column.load(first, count, out); }
  Time earliest(Time time) const {
    const double edge = time - span_;
    const double size = std::max(std::abs(time), span_);
    const double most = size < whole_limit_ ? 0.25 : kInfinity;  // whole numbers are exact
    const double slack = std::min(most, std::max(rounding_ * size, inherited_));
    return std::min(time, edge + std::max(slack, 0.51 * kEpsilon * std::abs(edge)));  // at least the next double
  }

 private:
  double span_, rounding_, whole_limit_, inherited_;
};

template <class Scale>
class Timeline {
 public:
  using Time = typename Scale::Time;

  explicit Timeline(const Clock& clock) : clock_(clock), scale_(clock) {}

  void check() const {
    const Blocks blocks(clock_.times.rows(), kPiece, 128 * kPiece);
    parallel_for(blocks.count(), double(blocks.rows), [&](Index block) {
      for (Index first = blocks.first(block), end = blocks.end(block); first < end; first += kPiece)
        check_piece(first, std::min(kPiece, end - first));
    });
  }

  bool holds(Index end, Index row) const { return at(row) >= scale_.earliest(at(end)); }

  /// Two cursors pass over the times, one at the windows' ends and one at their starts.
  void find_starts(Index first, Index end, Index* starts) const {
    Time ends[kPiece], behind[kPiece];
    Index start = first;
    for (auto step = Index(std::bit_floor(std::size_t(first))); step > 0; step /= 2)
      if (start >= step && holds(first, start - step)) start -= step;
    Index loaded_first = start, loaded_end = start;
    for (Index from = first; from < end; from += kPiece) {
      const Index count = std::min(kPiece, end - from);
      Scale::load(clock_.times, from, count, ends);
      for (Index i = 0; i < count; ++i) {
        const Time earliest = scale_.earliest(ends[i]);
        for (Index passed = kLook; passed == kLook; start += passed) {
          if (start + kLook > loaded_end) {
            const Index size = std::min(kPiece, end - start);
            Scale::load(clock_.times, start, size, behind);
            std::fill(behind + size, behind + kPiece, std::numeric_limits<Time>::max());
            loaded_first = start;
            loaded_end = start + kPiece;
          }
          passed = 0;  // counting several at once leaves no branch for uneven times to upset
          for (Index k = 0; k < kLook; ++k) passed += behind[start - loaded_first + k] < earliest;
        }
        starts[from - first + i] = start;
      }
    }
  }

 private:
  static constexpr Index kPiece = 512;
  static constexpr Index kLook = 4;

  Time at(Index row) const {
    Time time;
    Scale::load(clock_.times, row, 1, &time);
    return time;
  }

  void check_piece(Index first, Index count) const {
    double values[kPiece];
    Time times[kPiece + 1];
    clock_.times.load(first, count, values);
    Scale::load(clock_.times, first, count, times + 1);
    times[0] = first ? at(first - 1) : times[1];
    for (Index i = 0; i < count; ++i) {
      if (std::isfinite(values[i]) && times[i] <= times[i + 1]) [[likely]]
        continue;
      const std::string name = quoted(clock_.name);
      const std::string where = " in " + row_text(first + i);
      const Culprit culprit{.row = first + i, .column = clock_.name};
      if (std::isfinite(values[i]))
        throw DataError(name + " goes back" + where + ". Sort the rows by it, earliest first.", culprit);
      throw DataError(name + (std::isnan(values[i]) ? " is missing" : " is infinite") + where +
                          ", so the row has no place in a window. Drop such rows, or fill in their times.",
                      culprit);
    }
  }

  const Clock& clock_;
  Scale scale_;
};

template <class Work>
auto on_timeline(const Clock& clock, Work work) {
  return clock.times.is_wide_integer() ? work(Timeline<Ticks>(clock)) : work(Timeline<Reals>(clock));
}

}  // namespace

WindowPlan::WindowPlan(const Window& window, Index rows, Index longest, Index lanes)
    : clock_(window.clock ? &*window.clock : nullptr), window_rows_(window.rows < rows ? window.rows : 0) {
  const Index share = divide_up(rows, lanes);  // few rows are still spread over every lane
  if (clock_) {
    // A window of more than two blocks means one of more than a block where a block begins.
    block_ = longest / 2;
    on_timeline(*clock_, [&](const auto& times) {
      times.check();
      for (Index row = 2 * block_; row < rows && !has_middles_; row += block_)
        has_middles_ = times.holds(row, row - block_);
    });
  } else if (window_rows_ == 0) {
    block_ = std::clamp<Index>(share, 16, longest);
    has_middles_ = rows > block_;
  } else if (window_rows_ <= longest) {
    period_ = window_rows_;
    block_ = period_ * divide_up(std::clamp<Index>(share, 1, 128), period_);
  } else {
    block_ = window_rows_ / divide_up(window_rows_, longest);  // so that a window is about a whole number of blocks
    has_middles_ = true;
  }
}

void WindowPlan::divide(Index first, Index end, std::vector<Run>& runs, std::vector<Index>& starts) const {
  runs.clear();
  if (clock_) {
    starts.resize(end - first);
    on_timeline(*clock_, [&](const auto& times) { times.find_starts(first, end, starts.data()); });
    return divide_by_starts(first, starts, runs);
  }
  for (Index row = first; row < end; row += block_) {
    Run& run = runs.emplace_back(Run{0, 0, row, row, std::min(end, row + block_)});
    if (window_rows_ == 0) continue;
    run.tail_first = row - window_rows_ + 1;
    run.tail_end = period_ ? row : row - (window_rows_ / block_ - 1) * block_;
  }
}

/// A run ends when its tail is used up or it is about a block long. Either way its cost is in proportion to how far
/// the windows' starts or ends have moved, so the total is linear however uneven the times are.
void WindowPlan::divide_by_starts(Index first, const std::vector<Index>& starts, std::vector<Run>& runs) const {
  const Index end = first + std::ssize(starts);
  for (Index row = first; row < end; row = runs.back().end) {
    const Index start = starts[row - first];
    const bool is_long = has_middles_ && row - start > 2 * block_;
    const Index head = is_long ? row / block_ * block_ : row;
    const Index last_start = is_long ? std::min(head, start + 2 * block_) : row;
    const Index limit = std::min(end, head + (is_long ? 1 : 2) * block_);
    Index stop = row + 1;
    while (stop < limit && starts[stop - first] <= last_start) ++stop;
    runs.push_back({start, is_long ? divide_up(starts[stop - 1 - first], block_) * block_ : row, head, row, stop});
  }
}

}  // namespace covary
