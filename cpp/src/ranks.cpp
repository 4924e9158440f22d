#include "covary/ranks.hpp"

#include "buffer.hpp"
#include "covary/moments.hpp"
#include "messages.hpp"
#include "sorting.hpp"
#include "sweep.hpp"

namespace covary {
namespace {

__extension__ using Wide = __int128;

/// Exact sums of products of centred ranks.
struct RankSums {
  Wide xx = 0, xy = 0, yy = 0;

  void merge(const RankSums& other) { xx += other.xx, xy += other.xy, yy += other.yy; }
};

}  // namespace

void centred_ranks(const Column& values, const Column* partner, std::int32_t* out) {
  if (values.rows() > kMaxRankedRows)
    throw DataError("Ranks are limited to " + rows_text(kMaxRankedRows) + ", and the data has " + rows_text(values.rows()) + ".");
  const Blocks blocks(values.rows(), 1, 1 << 19);
  parallel_for(blocks.count(), double(values.rows()),
               [&](Index block) { std::fill(out + blocks.first(block), out + blocks.end(block), 0); });
  visit_sorted(values, partner, [out](const SortedRun& run) {
    const auto [rows, before, total] = run;
    const Index count = std::ssize(rows);
    for (Index first = 0, end = 0; first < count; first = end) {
      while (++end < count && rows[end].key == rows[first].key) continue;
      const auto rank = std::int32_t(2 * before + first + end - total);
      for (Index i = first; i < end; ++i) {
        if (i + 16 < count) __builtin_prefetch(out + rows[i + 16].row, 1);
        out[rows[i].row] = rank;
      }
    }
  });
}

RankCorrelation spearman(const Design& design, const Batch& batch) {
  const Moments moments = moments_of(design, source_of({&batch, 1}));
  require_variation(moments, design, 3);
  const Column &x = batch.columns.front(), &y = batch.columns.back();
  const Buffer<std::int32_t> x_ranks = allocate<std::int32_t>(batch.rows()), y_ranks = allocate<std::int32_t>(batch.rows());
  centred_ranks(x, moments.dropped ? &y : nullptr, x_ranks.get());
  centred_ranks(y, moments.dropped ? &x : nullptr, y_ranks.get());

  const Blocks blocks(batch.rows(), 1, 65536);
  const RankSums sums = parallel_reduce(blocks.count(), 2 * double(batch.rows()), [&](Index block) {
    RankSums part;
    for (Index i = blocks.first(block), end = blocks.end(block); i < end; ++i) {
      const std::int64_t a = x_ranks[i], b = y_ranks[i];
      part.merge({a * a, a * b, b * b});
    }
    return part;
  });
  const Wide n = moments.n, untied = (n * n * n - n) / 3;
  const bool has_ties = sums.xx != untied || sums.yy != untied;
  const double rho = correlation_of(double(sums.xx), double(sums.xy), double(sums.yy));
  return {moments.n, moments.dropped, rho, (has_ties ? double(untied) * (1 - rho) : double(untied - sums.xy)) / 2, has_ties};
}

}  // namespace covary
