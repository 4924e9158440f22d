#include "covary/ranks.hpp"

#include "covary/moments.hpp"
#include "sorting.hpp"
#include "sweep.hpp"

namespace covary {
namespace {

/// Exact sums of products of centred ranks.
struct RankSums {
  Wide xx = 0, xy = 0, yy = 0;

  void merge(const RankSums& other) { xx += other.xx, xy += other.xy, yy += other.yy; }
};

/// Returns the sum of the ranks' squares.
Wide write_ranks(RowSorter& sorter, const Column& values, const Column* partner, std::int32_t* out) {
  SharedTotal<RankSums> total;
  sorter.sort(values, partner, nullptr, [&](const SortedRun& run) {
    RankSums part;
    for_each_centred_rank(run, [&, rows = run.rows](Index i, std::int64_t rank) {
      if (i + 16 < std::ssize(rows)) __builtin_prefetch(out + rows[i + 16].tag, 1);
      out[rows[i].tag] = std::int32_t(rank);
      part.xx += rank * rank;
    });
    total.merge(part);
  });
  return total.value().xx;
}

RankCorrelation correlate(const RankSums& sums, std::int64_t count, std::int64_t dropped) {
  const Wide n = count, untied = (n * n * n - n) / 3;
  const bool has_ties = sums.xx != untied || sums.yy != untied;
  const double rho = correlation_of(double(sums.xx), double(sums.xy), double(sums.yy));
  return {count, dropped, rho, (has_ties ? double(untied) * (1 - rho) : double(untied - sums.xy)) / 2, has_ties};
}

}  // namespace

void centred_ranks(const Batch& batch, const Column* partner, std::int32_t* out) {
  const Index rows = batch.rows(), columns = std::ssize(batch.columns);
  // Long columns are sorted one at a time, each on all threads; short ones share the threads out.
  const Blocks groups(columns, 1, rows > 1 << 18 ? columns : std::max<Index>(1, columns / 32));
  parallel_for(groups.count(), 20 * double(rows * columns), [&](Index group) {
    RowSorter sorter(rows);
    std::vector<double> adjacent(groups.count() > 1 ? rows : 0);
    for (Index j = groups.first(group); j < groups.end(group); ++j) {
      std::fill_n(out + j * rows, rows, kNoRank);
      const Column& column = batch.columns[j];
      const bool is_copied = !adjacent.empty() && !column.is_wide_integer();  // a sort reads its column twice
      if (is_copied) column.load(0, rows, adjacent.data());
      write_ranks(sorter, is_copied ? Column(adjacent) : column, partner, out + j * rows);
    }
  });
}

std::vector<double> rows_in_use(const Design& design, const Batch& batch) {
  std::vector<double> marks(batch.rows());
  const auto mark = [&](const TileRows& rows, NoSums&) {
    for (Index i = 0; i < rows.count; ++i)
      marks[rows.first - batch.first_row + i] = rows.tile.column(0)[i] > 0 ? 0 : kNaN;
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
    if (x[i] != kNoRank && y[i] != kNoRank) ++x_ranks[place(x[i])], ++y_ranks[place(y[i])], ++n;
  sizes_to_ranks(x_ranks, n);
  sizes_to_ranks(y_ranks, n);
  RankSums sums;
  for (Index i = 0; i < rows; ++i) {
    if (x[i] == kNoRank || y[i] == kNoRank) continue;
    const std::int64_t a = x_ranks[place(x[i])], b = y_ranks[place(y[i])];
    sums.merge({a * a, a * b, b * b});
  }
  return correlate(sums, n, rows - n);
}

RankCorrelation spearman(const Design& design, const Batch& batch) {
  const Moments moments = moments_of(design, source_of({&batch, 1}));
  require_variation(moments, design, 3);
  const Column &x = batch.columns.front(), &y = batch.columns.back();
  RowSorter sorter(batch.rows());
  const Buffer<std::int32_t> x_ranks = allocate<std::int32_t>(batch.rows());
  SharedTotal<RankSums> total;
  total.merge({.xx = write_ranks(sorter, x, moments.dropped ? &y : nullptr, x_ranks.get())});
  // Each row takes its rank in x through the sort of y, so the ranks in y are never stored.
  sorter.sort(y, moments.dropped ? &x : nullptr, x_ranks.get(), [&](const SortedRun& run) {
    RankSums part;
    for_each_centred_rank(run,
                          [&](Index i, std::int64_t rank) { part.merge({0, run.rows[i].tag * rank, rank * rank}); });
    total.merge(part);
  });
  return correlate(total.value(), moments.n, moments.dropped);
}

}  // namespace covary
