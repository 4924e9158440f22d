#include "covary/rolling.hpp"

#include <cmath>

#include "covary/interrupt.hpp"
#include "design/origins.hpp"
#include "design/pass.hpp"
#include "design/precision.hpp"
#include "design/scaling.hpp"
#include "rolling/row_ranges.hpp"
#include "rolling/windows.hpp"
#include "runtime/buffer.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

/// Each window is shifted and scaled by the kernels. These only keep sums clear of the very ends of a double's range.
Axes headroom(const Design& design, const Batch& batch) {
  Axes axes(design.width());
  on_sample([&] { axes = choose_axes(design, batch); });
  if (design.has_weights()) axes[0].scale = axes[0].scale < 0x1p-800 ? 0x1p-64 : 0x1p64;
  for (Index j = 1; j < design.width(); ++j) {
    constexpr double kTiny = 1e-200;  // scaling such a column down could make it subnormal
    const bool is_tiny = std::max(std::abs(axes[j].origin + axes[j].shift), 1 / axes[j].scale) < kTiny;
    const bool interacts = design.is_operand(design.step_of(j));  // otherwise each window has an origin
    axes[j] = {interacts ? axes[j].origin : 0, 0, is_tiny ? 0x1p128 : 0x1p-32, axes[j].inner_origin};
  }
  return axes;
}

/// Memory for the kernels, which grows to what they need.
class Scratch {
 public:
  double* of(Index count) {
    if (count > size_) storage_ = allocate<std::byte>((size_ = count + count / 4) * sizeof(double) + kCacheLine);
    return reinterpret_cast<double*>(storage_.get() + -std::uintptr_t(storage_.get()) % kCacheLine);
  }

 private:
  Buffer<std::byte> storage_;
  Index size_ = 0;
};

/// What one task reads and works with.
struct Workspace {
  RowRangeReader tails, heads;
  Scratch scratch = {};
};

class Roller {
 public:
  Roller(const Design& design, const Batch& batch, const Window& window, bool is_correlation, double* out)
      : design_(design.for_some_rows()),
        batch_(batch),
        width_(design.width() - 1),
        tries_sums_(is_correlation && design.input_of(1) >= 0 && design.input_of(2) >= 0),
        axes_(headroom(design, batch)),
        cofactors_(cofactors_of(design, axes_)),
        precision_(is_correlation ? std::vector<Precision>() : storage_precision(design, batch)),
        plan_(window, batch.rows(),
              width_ <= 8    ? 1024
              : width_ <= 32 ? 512
                             : 256,
              kernel_.lanes),
        rolling_{.layout = {width_},
                 .is_correlation = is_correlation,
                 .has_intercept = design.has_intercept(),
                 .min_rows = window.min_rows,
                 .design = &design_,
                 .axes = axes_.data(),
                 .precision = precision_.data(),
                 .cofactors = cofactors_,
                 .block = plan_.block(),
                 .period = plan_.period(),
                 .leaves = batch.rows() / plan_.block(),
                 .tree = nullptr,
                 .out = out,
                 .out_stride = batch.rows()} {}

  void roll() {
    if (tries_sums_ && design_.refuses_missing())
      reduce_tiles(design_, batch_, axes_, {}, [] { return NoSums{}; }, [](const TileRows&, NoSums&) {});
    if (plan_.has_middles()) plant_tree();
    const double width = double(width_);
    const double row_cost = tries_sums_ ? 3 : 10 * width + 0.1 * width * width * width;
    in_parallel(batch_.rows(), row_cost, [&](Index first, Index end, Workspace& space) {
      std::vector<Run> runs;
      std::vector<Index> starts;
      const Index step = 16 * kernel_.lanes * plan_.block();  // so that the list stays small
      for (; first < end; first += step) {
        plan_.divide(first, std::min(end, first + step), runs, starts);
        for (std::span<const Run> left = runs; !left.empty();) {
          if (!tries_sums_) Interruptible::poll();
          const std::span<const Run> some = left.first(read_together(left));
          fit(some, starts.empty() ? nullptr : &starts[some.front().first - first], space);
          left = left.subspan(some.size());
        }
      }
    });
  }

 private:
  template <class Work>
  void in_parallel(Index rows, double row_cost, Work work) const {
    constexpr double kTaskNanoseconds = 200'000;
    const Index bundle = kernel_.lanes * plan_.block();
    const Blocks tasks(rows, bundle, std::max(bundle, Index(kTaskNanoseconds / row_cost)));
    parallel_for(tasks.count(), row_cost * double(rows), [&](Index task) {
      Workspace space{{design_, batch_, axes_}, {design_, batch_, axes_}};
      work(tasks.first(task), tasks.end(task), space);
    });
  }

  void plant_tree() {
    const Index block = plan_.block();
    const Index size = rolling_.layout.size();
    tree_.resize(2 * rolling_.leaves * size);
    rolling_.tree = tree_.data();
    const Index room = kernel_.room(rolling_, 0, block);
    in_parallel(rolling_.leaves * block, tries_sums_ ? 1 : 4.0 * double(width_),
                [&](Index first, Index end, Workspace& space) {
                  for (; first < end; first += kernel_.lanes * block) {
                    const Index stop = std::min(end, first + kernel_.lanes * block);
                    if (tries_sums_ && summarise_by_sums(space.heads.read_pair(first, stop))) continue;
                    kernel_.summarise(rolling_, space.heads.read(first, stop), space.scratch.of(room));
                  }
                });
    kernel_.grow_tree(rolling_, Scratch().of(room));
  }

  /// A correlation's leaves, from sums about one of their rows. Returns false where those would not be accurate.
  bool summarise_by_sums(const RowRange& rows) const {
    if (rows.has_remainders) return false;
    const Index block = plan_.block();
    const StateLayout layout = rolling_.layout;
    for (Index first = rows.first; first < rows.end; first += block) {
      const double* x = rows.columns[RowRange::kValues] + (first - rows.first);
      const double* y = rows.columns[RowRange::kValues + 1] + (first - rows.first);
      Index anchor = 0;
      while (anchor < block && (std::isnan(x[anchor]) || std::isnan(y[anchor]))) ++anchor;
      if (anchor == block) continue;
      const PairSums sums = kernels().pair_sums(x, y, block, {.shift = x[anchor]}, {.shift = y[anchor]});
      const double x_mean = sums.x / sums.n, y_mean = sums.y / sums.n;
      const double xx = sums.xx - sums.x * x_mean, yy = sums.yy - sums.y * y_mean;
      const auto is_sound = [](double centred, double raw) {
        return centred > raw / kMostCancellation + kLeastSum && raw < 1 / kLeastSum;
      };
      if (!is_sound(xx, sums.xx) || !is_sound(yy, sums.yy)) return false;
      const double length = std::sqrt(xx);
      const double along = (sums.xy - sums.x * y_mean) / length;
      const double across = std::sqrt(std::max(0.0, yy - along * along));
      const double a = axes_[1].scale;
      const double b = axes_[2].scale;
      // In the order of StateLayout: four counts and weights, two anchors, two offsets, then the triangle.
      const double state[] = {sums.n,     sums.n,     sums.n,     1,         x[anchor] * a, y[anchor] * b,
                              x_mean * a, y_mean * b, length * a, along * b, across * b};
      std::ranges::copy(state, rolling_.tree + (rolling_.leaves + first / block) * layout.size());
    }
    return true;
  }

  /// How many runs to read the rows of at once: whole bundles, unless their tails lie far apart.
  std::size_t read_together(std::span<const Run> runs) const {
    const Index enough = 4096 / width_;
    for (std::size_t count = 1; count < runs.size(); ++count) {
      const Run& first = runs[0];
      const Run& last = runs[count - 1];
      const Run& next = runs[count];
      if (next.tail_first > last.tail_end + plan_.block()) return count;
      if (count % kernel_.lanes == 0 && std::max(last.end - first.head, last.tail_end - first.tail_first) >= enough)
        return count;
    }
    return runs.size();
  }

  void fit(std::span<const Run> list, const Index* starts, Workspace& space) const {
    const Index tail_first = std::max<Index>(0, list.front().tail_first);
    const Index end = list.back().end;
    Index tail_end = 0;
    Index head = end;
    Index tail_rows = 0;
    Index head_rows = 0;
    for (const Run& run : list) {
      tail_end = std::max(tail_end, run.tail_end);
      head = std::min(head, run.head);
      tail_rows = std::max(tail_rows, run.tail_end - run.tail_first);
      head_rows = std::max(head_rows, run.end - run.head);
    }
    const auto read = [&](auto how) {
      if (tail_end >= head) {
        const RowRange rows = (space.heads.*how)(std::min(tail_first, head), end);
        return RunGroup{list, rows, rows, starts};
      }
      return RunGroup{list, (space.tails.*how)(tail_first, tail_end), (space.heads.*how)(head, end), starts};
    };
    double* scratch = space.scratch.of(kernel_.room(rolling_, tail_rows, head_rows));
    if (tries_sums_ && kernel_.correlate(rolling_, read(&RowRangeReader::read_pair), scratch)) return;
    kernel_.fit(rolling_, read(&RowRangeReader::read), scratch);
  }

  const RollingKernels& kernel_ = kernels().rolling;
  const Design design_;
  const Batch& batch_;
  Index width_;
  bool tries_sums_;
  Axes axes_;
  std::vector<Cofactor> cofactors_;
  std::vector<Precision> precision_;
  WindowPlan plan_;
  std::vector<double> tree_;
  Rolling rolling_;
};

void roll(const Design& design, const Batch& batch, const Window& window, bool is_correlation, double* out) {
  design.check(batch);
  if (!design.has_response() || window.rows < 0 || (is_correlation && design.predictors() != 1))
    throw std::invalid_argument("A rolling fit needs a response and a window.");
  if (window.clock && window.clock->times.rows() != batch.rows())
    throw DataError(quoted(window.clock->name) + " has " + rows_text(window.clock->times.rows()) + ", but " +
                        quoted(design.response_name()) + " has " + std::to_string(batch.rows()) +
                        ". Give one time for each row.",
                    {.column = window.clock->name});
  if (batch.rows() > 0) Roller(design, batch, window, is_correlation, out).roll();
}

}  // namespace

void rolling_correlation(const Design& design, const Batch& batch, const Window& window, double* out) {
  roll(design, batch, window, true, out);
}

void rolling_least_squares(const Design& design, const Batch& batch, const Window& window, double* out) {
  roll(design, batch, window, false, out);
}

}  // namespace covary
