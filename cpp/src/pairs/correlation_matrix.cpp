#include "covary/correlation_matrix.hpp"

#include <cmath>

#include "covary/moments.hpp"
#include "covary/ranks.hpp"
#include "design/pass.hpp"
#include "pairs/pair_sums.hpp"
#include "runtime/buffer.hpp"

namespace covary {
namespace {

void mirror(Matrix& lower) {
  constexpr Index kSide = 16;
  parallel_for((lower.rows + kSide - 1) / kSide, double(lower.values.size()), [&](Index band) {
    for (Index j = 0, top = band * kSide, bottom = std::min(lower.rows, top + kSide); j < bottom; ++j)
      for (Index i = std::max(top, j + 1); i < bottom; ++i) lower(j, i) = lower(i, j);
  });
}

std::pair<double, double> estimate_and_count(const Moments& moments, bool is_diagonal) {
  const bool is_defined = moments.n >= 3 && moments.sxx > 0 && moments.syy > 0;
  return {!is_defined ? kNaN : is_diagonal ? 1 : moments.correlation(), double(moments.n)};
}

/// Fills the lower triangles from one pass. Any pair whose sums cancelled or left their range is done again alone.
class Pearson {
 public:
  Pearson(const Batch& batch, const std::vector<std::string>& names, bool pairwise)
      : batch_(batch),
        names_(names),
        design_(Design::of_inputs(names, std::ssize(names), false, {.keep_incomplete = pairwise})),
        sums_(design_, batch) {
    if (!design_.keeps_incomplete() && sums_.of(0, 0).n < double(batch_.rows())) marks_ = rows_in_use(design_, batch_);
    for (Index j = 0; j < std::ssize(names); ++j) mean_squares_.push_back(sums_.of(j, j).xx / sums_.of(j, j).n);
  }

  /// For i >= j.
  Moments moments(Index i, Index j) const {
    const auto [n, x, y, xx, xy, yy] = sums_.of(i, j);
    const double sxx = xx - x * x / n, syy = yy - y * y / n;
    if (is_sound(sxx, std::max(xx, n * mean_squares_[i])) && is_sound(syy, std::max(yy, n * mean_squares_[j])))
      return {.n = std::int64_t(n),
              .x_axis = sums_.axis(i),
              .y_axis = sums_.axis(j),
              .x_mean = x / n,
              .y_mean = y / n,
              .sxx = sxx,
              .sxy = xy - x * y / n,
              .syy = syy};
    if (n == 0 && i != j) return {};
    Batch two{{batch_.columns[i], batch_.columns[j]}, batch_.first_row};
    std::vector<std::string> names{names_[i], names_[j]};
    if (!marks_.empty()) {
      two.columns.emplace_back(marks_);
      names.emplace_back();
    }
    return moments_of(Design::of_inputs(names, 1, true), source_of({&two, 1}));
  }

  CorrelationMatrix matrix() {
    const Index columns = std::ssize(names_);
    const Index counts = sums_.has_gaps() ? columns : 1;
    CorrelationMatrix result{{}, Matrix(counts, counts), {}, {}};
    std::vector<double> scales(columns, kNaN);  // 1 / root of each centred sum, where all pairs share it
    std::vector<double> diagonal(columns);
    for (Index j = 0; j < columns; ++j) {
      const PairSums alone = sums_.of(j, j);
      const double centred = alone.xx - alone.x * alone.x / alone.n;
      if (counts == 1 && alone.n >= 3 && is_sound(centred, alone.xx)) scales[j] = 1 / std::sqrt(centred);
      std::tie(diagonal[j], result.n(j % counts, j % counts)) = pair(j, j);
    }
    // Each estimate takes the place of its pair's product, which nothing else needs.
    parallel_for(columns, double(columns * columns) * (counts == 1 ? 1 : 5), [&](Index j) {
      double* const products = sums_.products(j);
      const double mean = sums_.sum(j) / result.n(0, 0);
      const double scale = scales[j];
      for (Index i = j + 1; i < columns; ++i) {
        double estimate = (products[i] - sums_.sum(i) * mean) * scales[i] * scale;
        constexpr double kNearlyOne = 1 - 1e-14;  // rounding could take it past 1
        if (!(std::abs(estimate) < kNearlyOne)) {
          const bool is_lost = std::isnan(diagonal[i] + diagonal[j]);
          double n = 0;
          std::tie(estimate, n) = is_lost ? std::pair(kNaN, sums_.of(i, j).n) : pair(i, j);
          if (counts > 1) result.n(i, j) = n;
        }
        products[i] = estimate;
      }
    });
    result.estimate = sums_.take_products();
    for (Index j = 0; j < columns; ++j) result.estimate(j, j) = diagonal[j];
    return result;
  }

 private:
  static bool is_sound(double centred, double magnitude) {
    constexpr double kMostSquares = 1e100;  // the product of two such sums is still a double
    constexpr double kMostShrinkage = 64;   // centring may cancel six bits
    return centred > 1 / kMostSquares && centred < kMostSquares && kMostShrinkage * centred > magnitude;
  }

  std::pair<double, double> pair(Index i, Index j) const {
    if (const double n = sums_.of(i, j).n; n < 3 && i != j) return {kNaN, n};
    return estimate_and_count(moments(i, j), i == j);
  }

  const Batch& batch_;
  const std::vector<std::string>& names_;
  Design design_;
  AllPairSums sums_;
  std::vector<double> marks_, mean_squares_;
};

/// Throws on an infinite value, which ranks alone would hide.
void require_finite(const Batch& batch, const std::vector<std::string>& names) {
  const Design design = Design::of_inputs(names, std::ssize(names), false, {.keep_incomplete = true});
  const auto look = [&](const TileRows& rows, NoSums&) {
    for (Index j = 0; rows.reader.has_gaps() && j < std::ssize(names); ++j) {
      const double* values = rows.tile.column(j + 1);
      if (std::none_of(values, values + rows.count, [](double value) { return std::isinf(value); })) continue;
      rows_in_use(Design::of_inputs({names[j]}, 1, false), Batch{{batch.columns[j]}});
    }
  };
  reduce_tiles(design, batch, Axes(design.width()), {}, [] { return NoSums{}; }, look);
}

CorrelationMatrix rank_matrix(const Batch& batch, const std::vector<std::string>& names, bool is_kendall,
                              bool pairwise) {
  const Index rows = batch.rows();
  const Index columns = std::ssize(names);
  std::vector<double> marks;
  if (pairwise)
    require_finite(batch, names);
  else
    marks = rows_in_use(Design::of_inputs(names, columns, false), batch);
  const Column partner(marks);
  const Buffer<std::int32_t> ranks = allocate<std::int32_t>(rows * columns);
  std::vector<TiePattern> ties = centred_ranks(batch, pairwise || rows == 0 ? nullptr : &partner, ranks.get());
  const auto ranks_of = [&](Index j) { return std::span<const std::int32_t>(ranks.get() + j * rows, rows); };
  Batch ranked;
  for (Index j = 0; j < columns; ++j)
    ranked.columns.emplace_back(Encoding{.type = Type::int32, .null_value = kNoRank})
        .append({.data = std::as_bytes(ranks_of(j)).data(), .rows = rows, .stride = sizeof(std::int32_t)});

  CorrelationMatrix result = Pearson(ranked, names, pairwise).matrix();
  const bool has_ties = std::ranges::any_of(ties, [](const TiePattern& column) { return !column.ties.empty(); });
  if (has_ties && !is_kendall) result.ties = std::move(ties);
  // Pearson's r of the ranks is Spearman's only where the pair has all the rows that each column was ranked on.
  const auto needs_ranking = [&](Index i, Index j) {
    const double n = result.rows_of(i, j);
    return !std::isnan(result.estimate(i, j)) &&
           (is_kendall || n <= kMostExactSpearmanRows || n < std::max(result.rows_of(i, i), result.rows_of(j, j)));
  };
  bool any = false;
  for (Index j = 0; j < columns; ++j)
    for (Index i = j + 1; i < columns; ++i) any = any || needs_ranking(i, j);
  if (!any) return result;
  result.statistic = result.is_untied = Matrix(columns, columns);
  if (has_ties) result.least_p = Matrix(columns, columns);
  parallel_for(columns, (is_kendall ? 20 : 2) * double(rows * columns * columns), [&](Index j) {
    for (Index i = j + 1; i < columns; ++i) {
      if (!needs_ranking(i, j)) continue;
      const RankCorrelation pair =
          is_kendall ? kendall_of(ranked.columns[i], ranked.columns[j], result.rows_of(i, j) < double(rows))
                     : spearman_of_ranks(ranks_of(i), ranks_of(j));
      result.estimate(i, j) = pair.estimate;
      result.statistic(i, j) = pair.statistic;
      result.is_untied(i, j) = !pair.has_ties;
      if (pair.has_ties) result.least_p(i, j) = pair.least_p.two_sided;
    }
  });
  return result;
}

}  // namespace

CorrelationMatrix correlation_matrix(const Batch& batch, const std::vector<std::string>& names,
                                     CorrelationMethod method, bool pairwise) {
  if (names.size() < 2) throw DataError("A correlation matrix needs at least two columns.");
  CorrelationMatrix result = method == CorrelationMethod::pearson
                                 ? Pearson(batch, names, pairwise).matrix()
                                 : rank_matrix(batch, names, method == CorrelationMethod::kendall, pairwise);
  for (Matrix* matrix : {&result.estimate, &result.n, &result.statistic, &result.is_untied, &result.least_p})
    mirror(*matrix);
  return result;
}

CorrelationMatrix pearson_matrix(const Source& source, const std::vector<std::string>& names, bool pairwise) {
  const Index columns = std::ssize(names);
  std::vector<std::vector<Moments>> totals;  // of each column, with itself and those after it
  for (Index j = 0; j < columns; ++j) totals.emplace_back(columns - j);
  source([&](const Batch& batch) {
    if (batch.rows() == 0) return;
    const Pearson pearson(batch, names, pairwise);
    parallel_for(columns, 50.0 * double(columns * columns), [&](Index j) {
      for (Index i = j; i < columns; ++i) totals[j][i - j].merge(pearson.moments(i, j));
    });
  });
  CorrelationMatrix result{Matrix(columns, columns), Matrix(columns, columns), {}, {}};
  for (Index j = 0; j < columns; ++j)
    for (Index i = j; i < columns; ++i)
      std::tie(result.estimate(i, j), result.n(i, j)) = estimate_and_count(totals[j][i - j], i == j);
  mirror(result.estimate);
  mirror(result.n);
  return result;
}

}  // namespace covary
