#include "covary/ranks.hpp"

#include "covary/moments.hpp"
#include "design/pass.hpp"
#include "ranks/sorting.hpp"
#include "ranks/tie_recorder.hpp"

namespace covary {
namespace {

/// Exact sums of products of centred ranks.
struct RankSums {
  std::int64_t rows = 0;
  Wide xx = 0, xy = 0, yy = 0;

  void merge(const RankSums& other) {
    rows += other.rows;
    xx += other.xx;
    xy += other.xy;
    yy += other.yy;
  }
};

/// Calls `visit(i, rank)` on each row of a run, with 2 rank - (n + 1): an integer even for the mean rank of a tie.
template <class Visit>
void for_each_centred_rank(const SortedRun& run, TieRecorder& recorder, Visit visit) {
  std::vector<Tie> ties;
  for_each_tie(run.rows, [&, base = 2 * run.before - run.total](Index first, Index end) {
    if (end - first > 1) add_tie(ties, run.before + first, end - first);
    for (Index i = first; i < end; ++i) visit(i, base + first + end);
  });
  recorder.add_run(std::move(ties));
}

struct RankedColumn {
  Wide squares;  ///< The sum of the centred ranks' squares.
  TiePattern ties;
};

RankedColumn write_ranks(RowSorter& sorter, const Column& values, const Column* partner, std::int32_t* out) {
  SharedTotal<RankSums> total;
  TieRecorder ties;
  sorter.sort(values, partner, nullptr, [&](const SortedRun& run) {
    RankSums part{std::ssize(run.rows)};
    for_each_centred_rank(run, ties, [&, rows = run.rows](Index i, std::int64_t rank) {
      if (i + 16 < std::ssize(rows)) __builtin_prefetch(out + rows[i + 16].tag, 1);
      out[rows[i].tag] = std::int32_t(rank);
      part.xx += rank * rank;
    });
    total.merge(part);
  });
  return {total.value().xx, ties.take(total.value().rows)};
}

/// From the count of each distinct value, in order.
TiePattern ties_of_sizes(std::span<const std::int32_t> sizes) {
  TiePattern pattern;
  for (const std::int32_t size : sizes) {
    if (size > 1) add_tie(pattern.ties, pattern.rows, size);
    pattern.rows += size;
  }
  return pattern;
}

RankCorrelation correlate(const RankSums& sums, const TiePattern& x, const TiePattern& y, std::int64_t dropped) {
  const Wide n = x.rows;
  const Wide untied = (n * n * n - n) / 3;
  const bool has_ties = sums.xx != untied || sums.yy != untied;
  const double rho = correlation_of(double(sums.xx), double(sums.xy), double(sums.yy));
  return {.n = x.rows,
          .dropped = dropped,
          .estimate = rho,
          .statistic = (has_ties ? double(untied) * (1 - rho) : double(untied - sums.xy)) / 2,
          .has_ties = has_ties,
          .least_p = least_p(x, y, RankScore::spearman, double(sums.xy))};
}

}  // namespace

std::vector<TiePattern> centred_ranks(const Batch& batch, const Column* partner, std::int32_t* out) {
  const Index rows = batch.rows();
  const Index columns = std::ssize(batch.columns);
  // Long columns are sorted one at a time, each on all threads; short ones share the threads out.
  const Blocks groups(columns, 1, rows > 1 << 18 ? columns : std::max<Index>(1, columns / 32));
  std::vector<TiePattern> ties(columns);
  parallel_for(groups.count(), 20 * double(rows * columns), [&](Index group) {
    RowSorter sorter(rows);
    std::vector<double> adjacent(groups.count() > 1 ? rows : 0);
    for (Index j = groups.first(group); j < groups.end(group); ++j) {
      std::fill_n(out + j * rows, rows, kNoRank);
      const Column& column = batch.columns[j];
      const bool is_copied = !adjacent.empty() && !column.is_wide_integer();  // a sort reads its column twice
      if (is_copied) column.load(0, rows, adjacent.data());
      ties[j] = write_ranks(sorter, is_copied ? Column(adjacent) : column, partner, out + j * rows).ties;
    }
  });
  return ties;
}

std::vector<double> rows_in_use(const Design& design, const Batch& batch) {
  std::vector<double> marks(batch.rows());
  const auto mark = [&](const TileRows& rows, NoSums&) {
    for (Index i = 0; i < rows.count; ++i) marks[rows.first - batch.first_row + i] = rows.weights()[i] > 0 ? 0 : kNaN;
  };
  reduce_tiles(design, batch, Axes(design.width()), {}, [] { return NoSums{}; }, mark);
  return marks;
}

RankCorrelation spearman_of_ranks(std::span<const std::int32_t> x, std::span<const std::int32_t> y) {
  // A tie's place in its whole column indexes a count of its common rows, and then its rank among those.
  const Index rows = std::ssize(x);
  const auto place = [rows](std::int32_t rank) { return (rank + rows) >> 1; };
  std::vector<std::int32_t> x_ranks(rows), y_ranks(rows);
  std::int64_t n = 0;
  for (Index i = 0; i < rows; ++i)
    if (x[i] != kNoRank && y[i] != kNoRank) {
      ++x_ranks[place(x[i])];
      ++y_ranks[place(y[i])];
      ++n;
    }
  const TiePattern x_ties = ties_of_sizes(x_ranks), y_ties = ties_of_sizes(y_ranks);
  sizes_to_ranks(x_ranks, n);
  sizes_to_ranks(y_ranks, n);
  RankSums sums;
  for (Index i = 0; i < rows; ++i) {
    if (x[i] == kNoRank || y[i] == kNoRank) continue;
    const std::int64_t a = x_ranks[place(x[i])], b = y_ranks[place(y[i])];
    sums.merge({.xx = a * a, .xy = a * b, .yy = b * b});
  }
  return correlate(sums, x_ties, y_ties, rows - n);
}

RankCorrelation spearman(const Design& design, const Batch& batch) {
  const Moments moments = moments_of(design, source_of({&batch, 1}));
  require_variation(moments, design, 3);
  const Column& x = batch.columns.front();
  const Column& y = batch.columns.back();
  RowSorter sorter(batch.rows());
  const Buffer<std::int32_t> x_ranks = allocate<std::int32_t>(batch.rows());
  SharedTotal<RankSums> total;
  const RankedColumn ranked_x = write_ranks(sorter, x, moments.dropped ? &y : nullptr, x_ranks.get());
  total.merge({.xx = ranked_x.squares});
  TieRecorder y_ties;
  // Each row takes its rank in x through the sort of y, so the ranks in y are never stored.
  sorter.sort(y, moments.dropped ? &x : nullptr, x_ranks.get(), [&](const SortedRun& run) {
    RankSums part;
    for_each_centred_rank(run, y_ties, [&](Index i, std::int64_t rank) {
      part.merge({.xy = run.rows[i].tag * rank, .yy = rank * rank});
    });
    total.merge(part);
  });
  return correlate(total.value(), ranked_x.ties, y_ties.take(ranked_x.ties.rows), moments.dropped);
}

}  // namespace covary
