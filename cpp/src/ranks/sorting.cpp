#include "ranks/sorting.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "covary/interrupt.hpp"
#include "covary/ranks.hpp"
#include "data/keys.hpp"
#include "design/pass.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

constexpr Index kInsertionLimit = 24;

constexpr auto is_before = [](const KeyedRow& a, const KeyedRow& b) { return a.key < b.key; };

void insertion_sort(const KeyedRow* from, KeyedRow* to, Index count) {
  for (Index i = 0; i < count; ++i) {
    const KeyedRow item = from[i];
    Index j = i;
    for (; j > 0 && to[j - 1].key > item.key; --j) to[j] = to[j - 1];
    to[j] = item;
  }
}

/// Spreads the rows over about as many bins as there are rows, by the bits in which their keys differ.
/// Crowded bins are sorted the same way, and one insertion sort finishes the rest.
void radix_sort(KeyedRow* rows, KeyedRow* scratch, Index count, std::vector<std::uint32_t>& bins, std::size_t base) {
  if (count <= kInsertionLimit) return insertion_sort(rows, rows, count);
  if (std::is_sorted(rows, rows + count, is_before)) return;
  std::uint64_t low = ~0ull;
  std::uint64_t high = 0;
  for (Index i = 0; i < count; ++i) {
    low = std::min(low, +rows[i].key);
    high = std::max(high, +rows[i].key);
  }
  const int bits = count > 1 << 16 ? 8 : int(std::bit_width(std::uint64_t(count))) + 1;
  const int shift = std::max(0, int(std::bit_width(high - low)) - bits);
  const std::size_t used = ((high - low) >> shift) + 1;
  if (bins.size() < base + used) bins.resize(base + used);
  std::uint32_t* ends = &bins[base];
  std::fill_n(ends, used, 0);
  for (Index i = 0; i < count; ++i) ++ends[(rows[i].key - low) >> shift];
  std::uint32_t seen = 0, fullest = 0;
  for (std::size_t bin = 0; bin < used; ++bin) {
    const std::uint32_t size = ends[bin];
    ends[bin] = seen;
    seen += size;
    fullest = std::max(fullest, size);
  }
  for (Index i = 0; i < count; ++i) scratch[ends[(rows[i].key - low) >> shift]++] = rows[i];
  if (fullest > kInsertionLimit && shift > 0)
    for (std::size_t bin = 0, start = 0; bin < used; start = bins[base + bin++])
      if (const Index size = bins[base + bin] - start; size > kInsertionLimit)
        radix_sort(scratch + start, rows + start, size, bins, base + used);
  insertion_sort(scratch, rows, count);
}

/// Calls `take(key, row)` on each complete row of a range.
template <class Take>
void for_each_key(const Column& values, const Column* partner, Index first, Index end, Take take) {
  std::uint64_t keys[kLoadRows];
  double numbers[kLoadRows], others[kLoadRows];
  for (; first < end; first += kLoadRows) {
    const Index count = std::min(kLoadRows, end - first);
    load_keys(values, first, count, keys, numbers);
    if (partner) partner->load(first, count, others);
    const double* other = partner ? others : numbers;
    for (Index i = 0; i < count; ++i)
      if (!std::isunordered(numbers[i], other[i])) take(keys[i], first + i);
  }
}

/// Maps keys to buckets of about equal size, whatever their distribution. Equal cells of the key range are
/// divided again in proportion to their share of a sample, which makes the map piecewise linear.
class Partition {
 public:
  Partition(const Column& values, const Column* partner) {
    constexpr Index kStops = 2048;
    constexpr Index kRowsPerStop = 4;
    constexpr Index kFewestRows = 256;
    constexpr Index kCachedRows = 16384;
    // More buckets than this would scatter over more lines than the cache holds.
    const Index rows = values.rows();
    const Index wanted = std::min(rows / kFewestRows, std::clamp<Index>(rows / kCachedRows, 512, 2048));
    std::vector<std::uint64_t> sample;
    for (Index stop = 0, stops = std::min(kStops, 4 * wanted); stop < stops; ++stop) {
      const Index first = stop * (rows - kRowsPerStop) / stops;
      for_each_key(values, partner, first, first + kRowsPerStop,
                   [&](std::uint64_t key, auto) { sample.push_back(key); });
    }
    if (sample.empty()) return;
    // Trimming keeps a few outliers from stretching the range until one cell holds everything.
    const auto trimmed = [&](std::size_t position) {
      std::nth_element(sample.begin(), sample.begin() + position, sample.end());
      return sample[position];
    };
    low_ = trimmed(sample.size() / 128);
    high_ = trimmed(sample.size() - 1 - sample.size() / 128);
    shift_ =
        std::max(0, int(std::bit_width(high_ - low_)) - std::min(kCellBits, int(std::bit_width(sample.size())) + 4));
    starts_.assign(((high_ - low_) >> shift_) + 2, 0);
    for (const std::uint64_t key : sample) ++starts_[((clamp(key, low_, high_) - low_) >> shift_) + 1];
    for (std::uint64_t seen = 0; std::uint32_t& start : starts_)
      start = std::uint32_t(((seen += start) * wanted << kFractionBits) / sample.size());
    buckets_ = wanted + 1;
  }

  Index buckets() const { return buckets_; }

  /// The function from key to bucket. It holds copies, which stay in registers.
  auto map() const {
    return [low = low_, high = high_, shift = Index{shift_}, starts = starts_.data()](std::uint64_t key) {
      const std::uint64_t along = clamp(key, low, high) - low;
      const std::uint64_t cell = along >> shift;
      const std::uint64_t within = along << 1 << (63 - shift) >> 32;  // a fraction of the cell, of 2^32
      return (starts[cell] + ((starts[cell + 1] - starts[cell]) * within >> 32)) >> kFractionBits;
    };
  }

 private:
  static constexpr int kCellBits = 12;
  static constexpr int kFractionBits = 16;

  static std::uint64_t clamp(std::uint64_t key, std::uint64_t low, std::uint64_t high) {
    key = key < low ? low : key;
    return key > high ? high : key;
  }

  std::uint64_t low_ = 0, high_ = 0;
  int shift_ = 0;
  Index buckets_ = 1;
  std::vector<std::uint32_t> starts_{0, 0};  ///< The bucket, in fixed point, at which each cell starts.
};

}  // namespace

void sort_by_key(std::span<KeyedRow> rows) {
  if (std::ssize(rows) <= kInsertionLimit) return insertion_sort(rows.data(), rows.data(), std::ssize(rows));
  std::vector<std::uint32_t> bins;
  radix_sort(rows.data(), allocate<KeyedRow>(std::ssize(rows)).get(), std::ssize(rows), bins, 0);
}

RowSorter::RowSorter(Index rows) {
  if (rows > kMaxRankedRows)
    throw DataError("Ranks are limited to " + rows_text(kMaxRankedRows) + ", and the data has " + rows_text(rows) +
                    ".");
  items_ = allocate<KeyedRow>(rows);
  bucket_of_ = allocate<std::uint16_t>(rows);
}

std::vector<Index> RowSorter::distribute(const Column& values, const Column* partner, const std::int32_t* tags) {
  const Index rows = values.rows();
  KeyedRow* const items = items_.get();
  const auto keyed = [tags](std::uint64_t key, Index row) {
    return KeyedRow{key, tags ? tags[row] : std::int32_t(row)};
  };
  // A short column is one bucket. One that proves to be in order is only cut into runs, for threads to share.
  constexpr Index kShortColumn = 512;
  constexpr Index kSortedRunRows = 8192;
  Index count = 0;
  bool is_in_order = true;
  for (Index first = 0, end = 0; first < rows && is_in_order; first = end) {
    end = std::min(rows, rows <= kShortColumn ? rows : first + std::clamp<Index>(first, 16, 4 * kLoadRows));
    const Index before = count;
    for_each_key(values, partner, first, end, [&](std::uint64_t key, Index row) { items[count++] = keyed(key, row); });
    is_in_order =
        rows <= kShortColumn || std::is_sorted(items + std::max<Index>(0, before - 1), items + count, is_before);
    if (end % (1 << 20) == 0) Interruptible::poll();
  }
  if (is_in_order) {
    std::vector<Index> starts{0};
    for (Index last = kSortedRunRows - 1; last < count - 1; last = starts.back() + kSortedRunRows - 1)
      starts.push_back(std::upper_bound(items + last, items + count, items[last], is_before) - items);
    starts.push_back(count);
    return starts;
  }
  const Partition partition(values, partner);
  const Index buckets = partition.buckets();
  const Blocks blocks(rows, kLoadRows, std::max<Index>(16384, rows / 16));
  const Index bins = buckets + 1;  // the last counts the rows left out
  std::vector<std::uint32_t> places(blocks.count() * bins);
  std::uint16_t* const bucket_of = bucket_of_.get();
  parallel_for(blocks.count(), 3 * double(rows), [&](Index block) {
    const Index first = blocks.first(block);
    const Index end = blocks.end(block);
    std::fill(bucket_of + first, bucket_of + end, buckets);
    for_each_key(values, partner, first, end, [bucket_of, map = partition.map()](std::uint64_t key, Index row) {
      bucket_of[row] = std::uint16_t(map(key));
    });
    std::uint32_t* counts = &places[block * bins];
    for (Index row = first; row < end; ++row) ++counts[bucket_of[row]];
  });
  std::vector<Index> starts(buckets + 1);
  for (Index bucket = 0, seen = 0; bucket < buckets; starts[++bucket] = seen)
    for (Index block = 0; block < blocks.count(); ++block)
      seen += std::exchange(places[block * bins + bucket], std::uint32_t(seen));
  parallel_for(blocks.count(), 3 * double(rows), [&](Index block) {
    for_each_key(values, partner, blocks.first(block), blocks.end(block),
                 [=, place = &places[block * bins]](std::uint64_t key, Index row) {
                   KeyedRow* to = items + place[bucket_of[row]]++;
                   __builtin_prefetch(to + 8, 1);
                   *to = keyed(key, row);
                 });
  });
  return starts;
}

void RowSorter::sort(const Column& values, const Column* partner, const std::int32_t* tags,
                     const std::function<void(const SortedRun&)>& visit) {
  const std::vector<Index> starts = distribute(values, partner, tags);
  const Blocks groups(std::ssize(starts) - 1, 1, 2);
  parallel_for(groups.count(), 10 * double(values.rows()), [&](Index group) {
    Index largest = 0;
    for (Index bucket = groups.first(group); bucket < groups.end(group); ++bucket)
      largest = std::max(largest, starts[bucket + 1] - starts[bucket]);
    const Buffer<KeyedRow> scratch = allocate<KeyedRow>(largest);
    std::vector<std::uint32_t> bins;
    for (Index bucket = groups.first(group); bucket < groups.end(group); ++bucket) {
      const std::span<KeyedRow> run(&items_[starts[bucket]], starts[bucket + 1] - starts[bucket]);
      radix_sort(run.data(), scratch.get(), std::ssize(run), bins, 0);
      visit({run, starts[bucket], starts.back()});
    }
  });
}

}  // namespace covary
