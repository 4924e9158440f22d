#include "ranks/slopes.hpp"

#include <cmath>

#include "data/keys.hpp"
#include "kernels/kernels.hpp"
#include "ranks/inversions.hpp"
#include "ranks/selection.hpp"
#include "ranks/sorting.hpp"
#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace covary {
namespace {

/// The rows in order of `first`, then of `second`, then of position.
std::vector<std::uint32_t> order_by(const std::vector<double>& first, const std::vector<double>& second) {
  std::vector<std::uint32_t> order(first.size());
  RowSorter(std::ssize(first)).sort(Column(first), nullptr, nullptr, [&](const SortedRun& run) {
    for_each_tie(run.rows, [&](Index start, Index end) {
      if (end - start == 1) return;
      for (Index i = start; i < end; ++i) run.rows[i].key = key_of(second[run.rows[i].tag]);
      sort_by_key(run.rows.subspan(start, end - start));
    });
    for (Index i = 0; i < std::ssize(run.rows); ++i) order[run.before + i] = run.rows[i].tag;
  });
  return order;
}

/// Merge-sorts distinct values, numbering their inversions as it meets them. Calls `report(larger, smaller)` on one
/// inversion in each interval of `spacing`, at a random place in it.
template <class Report>
void sample_inversions(std::vector<std::uint32_t> values, std::int64_t spacing, Report report) {
  const Index size = std::ssize(values);
  std::vector<std::uint32_t> merged(size);
  Random random(0, std::uint64_t(spacing));
  std::int64_t seen = 0, interval = 0;
  const auto pick = [&] { return spacing * interval++ + std::int64_t(Wide(random()) * spacing >> 64); };
  std::int64_t next = pick();
  for (Index width = 1; width < size; width *= 2, values.swap(merged)) {
    const std::uint32_t* from = values.data();
    std::uint32_t* to = merged.data();
    for (Index start = 0; start < size; start += 2 * width) {
      if (start % (1 << 20) == 0 && size > 1 << 16) Interruptible::poll();
      const Index middle = std::min(start + width, size);
      const Index end = std::min(middle + width, size);
      Index left = start;
      Index right = middle;
      if (middle < end && from[middle - 1] > from[middle]) {
        while (left < middle && right < end) {
          const std::uint32_t a = from[left];
          const std::uint32_t b = from[right];
          const Index is_inverted = b < a;
          *to++ = std::min(a, b);
          seen += -is_inverted & (middle - left);
          for (; next < seen; next = pick()) report(from[middle - (seen - next)], b);
          right += is_inverted;
          left += 1 - is_inverted;
        }
      }
      while (left < middle) *to++ = from[left++];
      while (right < end) *to++ = from[right++];
    }
  }
}

/// Insertion-sorts values with few inversions, and calls `report(larger, smaller)` on every one.
template <class Report>
void list_inversions(std::vector<std::uint32_t> values, Report report) {
  for (Index i = 1; i < std::ssize(values); ++i) {
    if (i % (1 << 18) == 0) Interruptible::poll();
    const std::uint32_t value = values[i];
    Index j = i;
    for (; j > 0 && values[j - 1] > value; --j) report(values[j] = values[j - 1], value);
    values[j] = value;
  }
}

/// Thresholds either side of a slope as computed, between which lies the true slope.
double just_below(double slope) { return slope - std::max(3 * kEpsilon * std::abs(slope), kLeastSlopeGap); }
double just_above(double slope) { return -just_below(-slope); }

double nth(std::vector<double>& values, double place) {
  return select_nth(values, Index(std::clamp(place, 0.0, double(values.size() - 1))));
}

}  // namespace

PairwiseSlopes::PairwiseSlopes(const Points& points) {
  const std::int64_t n = points.size();
  points_.x.reserve(n);
  points_.y.reserve(n);
  for (const std::uint32_t row : order_by(points.x, points.y)) {
    points_.x.push_back(points.x[row]);
    points_.y.push_back(points.y[row]);
  }
  for (std::int64_t i = 1, same_x = 0, same_point = 0; i < n; ++i) {
    same_x = points_.x[i] == points_.x[i - 1] ? same_x + 1 : 0;
    same_point = same_x && points_.y[i] == points_.y[i - 1] ? same_point + 1 : 0;
    finite_ += i - same_x;
    vertical_ += same_x - same_point;
  }
}

PairwiseSlopes::Cut PairwiseSlopes::cut_at(double slope) const {
  const Index n = points_.size();
  std::vector<double> high(n), low(n);
  if (std::isinf(slope)) {
    for (Index i = 0; i < n; ++i) high[i] = slope > 0 ? -points_.x[i] : points_.x[i];
    return {slope, slope > 0 ? finite_ : 0, order_by(high, low)};
  }
  kernels().exact_residuals(points_.x.data(), points_.y.data(), n, slope, high.data(), low.data());
  Cut cut{slope, 0, order_by(high, low)};
  std::vector<std::uint32_t> sequence = cut.order;
  cut.below = count_inversions(sequence, std::uint32_t(n));
  return cut;
}

std::vector<double> PairwiseSlopes::sample(const Cut& low, const Cut& high, std::int64_t most) const {
  const Index n = points_.size();
  const std::int64_t spacing = (high.below - low.below + most - 1) / most;
  std::vector<double> slopes;
  slopes.reserve((high.below - low.below) / spacing + 1);
  const auto add = [&](Index i, Index j) {
    if (points_.x[i] != points_.x[j])
      slopes.push_back((points_.y[i] - points_.y[j]) / (points_.x[i] - points_.x[j]) + 0.0);
  };
  if (spacing > 1 && high.below - low.below == finite_ && 4 * finite_ > n * n) {  // most pairs will do
    for (Random random(0, 0); std::int64_t(slopes.size()) < finite_ / spacing;) {
      if (slopes.size() % (1 << 20) == 0) Interruptible::poll();
      const std::uint64_t word = random();
      add(Index((word >> 32) * n >> 32), Index((word & 0xffffffff) * n >> 32));
    }
    return slopes;
  }
  std::vector<std::uint32_t> place(n), sequence(n);
  for (Index i = 0; i < n; ++i) place[high.order[i]] = std::uint32_t(i);
  for (Index i = 0; i < n; ++i) sequence[i] = place[low.order[i]];
  const auto report = [&](std::uint32_t a, std::uint32_t b) { add(high.order[a], high.order[b]); };
  if (spacing == 1)
    list_inversions(std::move(sequence), report);
  else
    sample_inversions(std::move(sequence), spacing, report);
  return slopes;
}

void PairwiseSlopes::narrow(const Cut& low, const Cut& high, std::span<const Wanted> wanted, int depth) const {
  const std::int64_t count = high.below - low.below;
  const std::int64_t n = points_.size();
  const bool can_list = count <= std::max<std::int64_t>(6 * n, 4096);
  std::vector<double> slopes = sample(low, high, can_list ? count : std::max<std::int64_t>(n, 1024));
  constexpr int kMostDepth = 200;  // a few levels are usual; more means that the bracket has stopped narrowing
  if (slopes.empty() || depth > kMostDepth)
    throw DataError("The pairwise slopes are too extreme in size to be ordered.");
  const double size = double(slopes.size());
  const double share = can_list ? 1 : size / double(count);
  const bool is_one_value =
      std::isfinite(high.slope - low.slope) && just_below(just_below(high.slope)) <= just_above(just_above(low.slope));
  if (can_list || is_one_value) {
    for (const Wanted& each : wanted) *each.slope = nth(slopes, double(each.position - low.below) * share);
    return;
  }

  // Cut three standard errors either side of each position. A value that repeats is cut on both sides of itself.
  std::vector<double> thresholds;
  const auto cut_beside = [&](double place, bool is_upper) {
    const double slope = nth(slopes, place);
    const double lower = just_below(slope);
    const double upper = just_above(slope);
    const bool repeats = depth > 4 || std::ranges::count_if(slopes, [&](double other) {
                                        return other >= lower && other <= upper;
                                      }) > 1 + std::sqrt(size) / 4;
    if (repeats || !is_upper) thresholds.push_back(lower);
    if (repeats || is_upper) thresholds.push_back(upper);
  };
  const double margin = 1.5 * std::sqrt(size);
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    const auto place = [&](std::size_t index) { return double(wanted[index].position - low.below) * share; };
    if (k == 0 || place(k) - place(k - 1) > 2 * margin) cut_beside(place(k) - margin, false);
    if (k + 1 == wanted.size() || place(k + 1) - place(k) > 2 * margin) cut_beside(place(k) + margin, true);
  }
  slopes = {};
  std::erase_if(thresholds, [&](double slope) { return !(slope > low.slope && slope < high.slope); });
  std::ranges::sort(thresholds);
  thresholds.erase(std::unique(thresholds.begin(), thresholds.end()), thresholds.end());

  std::vector<Cut> inner(thresholds.size());
  parallel_for(std::ssize(inner), 30 * double(n) * double(inner.size()),
               [&](Index k) { inner[k] = cut_at(thresholds[k]); });
  struct Part {
    const Cut *low, *high;
    std::span<const Wanted> wanted;
  };
  std::vector<Part> parts;
  for (std::size_t k = 0; k <= inner.size(); ++k) {
    const Cut* from = k ? &inner[k - 1] : &low;
    const Cut* to = k < inner.size() ? &inner[k] : &high;
    const std::size_t within = std::ranges::lower_bound(wanted, to->below, {}, &Wanted::position) - wanted.begin();
    if (within > 0) parts.push_back({from, to, wanted.first(within)});
    wanted = wanted.subspan(within);
  }
  parallel_for(std::ssize(parts), 100 * double(n),
               [&](Index k) { narrow(*parts[k].low, *parts[k].high, parts[k].wanted, depth + 1); });
}

std::vector<double> PairwiseSlopes::select(std::span<const std::int64_t> positions) const {
  std::vector<double> slopes(positions.size());
  std::vector<Wanted> wanted;
  for (std::size_t k = 0; k < positions.size(); ++k) wanted.push_back({positions[k], &slopes[k]});
  std::ranges::sort(wanted, {}, &Wanted::position);
  if (!wanted.empty()) narrow(cut_at(-kInfinity), cut_at(kInfinity), wanted, 0);
  return slopes;
}

}  // namespace covary
