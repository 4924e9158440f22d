#include <cmath>
#include <map>

#include "covary/logistic.hpp"
#include "postfit/fitted_rows.hpp"
#include "ranks/sorting.hpp"

namespace covary {
namespace {

/// Weighted counts over a range of rows in order of their links.
struct Ordering {
  double events = 0, others = 0, concordant = 0;

  void merge(const Ordering& later) {
    concordant += later.concordant + others * later.events;
    events += later.events;
    others += later.others;
  }
};

struct Runs {
  std::map<Index, Ordering> by_start;

  void merge(const Runs& other) { by_start.insert(other.by_start.begin(), other.by_start.end()); }
};

}  // namespace

double area_under_curve(const GlmFit& fit, const Design& design, const Source& source) {
  const Index rows = fit.rows.used + fit.rows.dropped;
  const Buffer<double> links = allocate<double>(rows), signed_weights = allocate<double>(rows);
  reduce_fitted(
      fit.model, design, source, fit.rows, {.spare = 0}, [] { return NoSums{}; },
      [&](const FittedRows& tile, const TileReader&, NoSums&) {
        for (Index i = 0; i < tile.count; ++i) {
          links[tile.first + i] = tile.prior[i] > 0 ? tile.link[i] : kNaN;
          signed_weights[tile.first + i] = tile.prior[i] * (2 * tile.response[i] - 1);
        }
      });
  SharedTotal<Runs> runs;
  RowSorter(rows).sort(Column(std::span(links.get(), rows)), nullptr, nullptr, [&](const SortedRun& run) {
    Ordering ordering;
    for_each_tie(run.rows, [&](Index first, Index end) {
      Ordering tie;
      for (Index i = first; i < end; ++i) {
        const double weight = signed_weights[run.rows[i].tag];
        tie.events += (std::abs(weight) + weight) / 2;
        tie.others += (std::abs(weight) - weight) / 2;
      }
      tie.concordant = tie.events * tie.others / 2;
      ordering.merge(tie);
    });
    if (!run.rows.empty()) runs.merge({{{run.before, ordering}}});
  });
  Ordering all;
  for (const auto& [start, ordering] : runs.value().by_start) all.merge(ordering);
  return all.concordant / (all.events * all.others);
}

}  // namespace covary
