// Knight's method: with the rows in order of x, and of y within ties, the discordant pairs are the inversions of y.
#include <cmath>

#include "covary/moments.hpp"
#include "covary/ranks.hpp"
#include "ranks/inversions.hpp"
#include "ranks/sorting.hpp"
#include "ranks/tie_recorder.hpp"
#include "runtime/parallel.hpp"

namespace covary {
namespace {

/// Sums over the groups of tied values, of size t.
struct Ties {
  std::int64_t rows = 0, pairs = 0;
  Wide triples = 0;  ///< t (t - 1) (t - 2).
  std::int64_t joint_pairs = 0;

  void add(std::int64_t size) {
    pairs += size * (size - 1) / 2;
    triples += Wide(size * (size - 1)) * (size - 2);
  }
  void merge(const Ties& other) {
    rows += other.rows;
    pairs += other.pairs;
    triples += other.triples;
    joint_pairs += other.joint_pairs;
  }
  /// The sum of t (t - 1) (2 t + 5).
  Wide spread() const { return 2 * triples + 18 * Wide(pairs); }
};

RankCorrelation count_pairs(const Column& x, const Column& y, bool has_gaps, bool with_least_p) {
  RowSorter sorter(x.rows());
  const Buffer<std::int32_t> y_ranks = allocate<std::int32_t>(x.rows());
  const Buffer<std::uint32_t> sequence = allocate<std::uint32_t>(x.rows());
  SharedTotal<Ties> x_total, y_total;
  TieRecorder x_recorder, y_recorder;
  const auto note_tie = [with_least_p](Index first, Index size, Ties& sums, std::vector<Tie>& found) {
    sums.add(size);
    if (with_least_p) add_tie(found, first, size);
  };
  sorter.sort(y, has_gaps ? &x : nullptr, nullptr, [&](const SortedRun& run) {
    Ties ties{.rows = std::ssize(run.rows)};
    std::vector<Tie> found;
    for_each_tie(run.rows, [&](Index first, Index end) {
      if (end - first > 1) note_tie(run.before + first, end - first, ties, found);
      for (Index i = first; i < end; ++i) y_ranks[run.rows[i].tag] = std::int32_t(run.before + first);
    });
    y_total.merge(ties);
    y_recorder.add_run(std::move(found));
  });
  sorter.sort(x, has_gaps ? &y : nullptr, y_ranks.get(), [&](const SortedRun& run) {
    Ties ties;
    std::vector<Tie> found;
    for_each_tie(run.rows, [&](Index first, Index end) {
      if (end - first == 1) return;
      note_tie(run.before + first, end - first, ties, found);
      const std::span<KeyedRow> group = run.rows.subspan(first, end - first);
      for (KeyedRow& row : group) row.key = row.tag;
      sort_by_key(group);
      for_each_tie(group, [&](Index a, Index b) { ties.joint_pairs += (b - a) * (b - a - 1) / 2; });
    });
    for (Index i = 0; i < std::ssize(run.rows); ++i) sequence[run.before + i] = run.rows[i].tag;
    x_total.merge(ties);
    x_recorder.add_run(std::move(found));
  });
  const Ties &in_x = x_total.value(), &in_y = y_total.value();
  const std::int64_t n = in_y.rows;
  if (n < 3) return {n, x.rows() - n, kNaN, kNaN};
  Ties all;
  all.add(n);
  const std::int64_t discordant = count_inversions({sequence.get(), std::size_t(n)}, std::uint32_t(n));
  const auto score = double(all.pairs - in_x.pairs - in_y.pairs + in_x.joint_pairs - 2 * discordant);
  const double variance = double(all.spread() - in_x.spread() - in_y.spread()) / 18 +
                          double(in_x.pairs) * double(in_y.pairs) / double(all.pairs) +
                          double(in_x.triples) * double(in_y.triples) / (9 * double(all.triples));
  return {.n = n,
          .dropped = x.rows() - n,
          .estimate = correlation_of(double(all.pairs - in_x.pairs), score, double(all.pairs - in_y.pairs)),
          .statistic = score / std::sqrt(variance),
          .has_ties = in_x.pairs + in_y.pairs > 0,
          .tie_spread = double(in_x.spread() + in_y.spread()),
          .least_p = least_p(x_recorder.take(n), y_recorder.take(n), RankScore::kendall, score)};
}

}  // namespace

RankCorrelation kendall_of(const Column& x, const Column& y, bool has_gaps) {
  return count_pairs(x, y, has_gaps, true);
}

double kendall_estimate(const Column& x, const Column& y) { return count_pairs(x, y, false, false).estimate; }

RankCorrelation kendall(const Design& design, const Batch& batch) {
  const Moments moments = moments_of(design, source_of({&batch, 1}));
  require_variation(moments, design, 3);
  return kendall_of(batch.columns.front(), batch.columns.back(), moments.dropped > 0);
}

}  // namespace covary
