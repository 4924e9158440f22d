#include "covary/ranks.hpp"

#include "covary/moments.hpp"
#include "parallel.hpp"
#include "sorting.hpp"

namespace covary {
namespace {

__extension__ using Wide = __int128;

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

}  // namespace

void centred_ranks(const Column& values, const Column* partner, std::int32_t* out) {
  RowSorter sorter(values.rows());
  std::fill_n(out, values.rows(), 0);
  write_ranks(sorter, values, partner, out);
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
  const RankSums& sums = total.value();
  const Wide n = moments.n, untied = (n * n * n - n) / 3;
  const bool has_ties = sums.xx != untied || sums.yy != untied;
  const double rho = correlation_of(double(sums.xx), double(sums.xy), double(sums.yy));
  return {moments.n, moments.dropped, rho, (has_ties ? double(untied) * (1 - rho) : double(untied - sums.xy)) / 2,
          has_ties};
}

}  // namespace covary
