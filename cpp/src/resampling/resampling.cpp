#include "covary/resampling.hpp"

#include <cmath>
#include <numeric>

#include "design/pass.hpp"
#include "runtime/binomial.hpp"
#include "runtime/random.hpp"

namespace covary {
namespace {

constexpr Index kMostJackknives = 1000;

void require_indexable(Index rows) {
  if (rows > std::numeric_limits<std::int32_t>::max()) throw DataError("Resampling is limited to 2,147,483,647 rows.");
}

/// Shares the draws among the threads; `work(from, to)` sets up once for many.
void share_draws(Index first, Index count, double cost, const std::function<void(Index, Index)>& work) {
  const Index workers = workers_for(count, cost * double(count));
  const Index tasks = workers == 1 ? 1 : std::min(count, 2 * workers);
  parallel_for(tasks, cost * double(count),
               [&](Index task) { work(first + count * task / tasks, first + count * (task + 1) / tasks); });
}

/// Adds how often each unit comes up in as many draws as there are units. A byte is enough: the chance of 256 is
/// 1e-507.
void count_draws(Random& random, std::span<std::uint8_t> counts) {
  const Index units = std::ssize(counts);
  std::uint8_t* const tally = counts.data();
  random.below<0>(units, units, [tally](Index, Index unit) { ++tally[unit]; });
}

/// A multinomial draw, as a binomial per row on what the earlier rows left.
void draw_individuals(Random& random, const std::vector<double>& frequencies, double* counts) {
  double pool = std::accumulate(frequencies.begin(), frequencies.end(), 0.0);
  double left = pool;
  for (const double frequency : frequencies) {
    const double drawn = frequency >= pool ? left : draw_binomial(random, left, frequency / pool);
    *counts++ = drawn;
    left -= drawn;
    pool -= frequency;
  }
}

}  // namespace

Bootstrap::Bootstrap(Units units, Index outputs, double nanoseconds_each, std::function<Estimator()> make_estimator)
    : Bootstrap(std::move(units), outputs, nanoseconds_each, 1, [outputs, make = std::move(make_estimator)] {
        return [outputs, estimate = make()](const Matrix& counts, Index, double* out) {
          if (!estimate(counts.column(0), out)) std::fill_n(out, outputs, kNaN);
        };
      }) {}

Bootstrap::Bootstrap(Units units, Index outputs, double nanoseconds_each, Index group,
                     std::function<GroupEstimator()> make_estimator)
    : units_(std::move(units)),
      unit_count_(units_.clusters.empty() ? units_.rows : std::ranges::max(units_.clusters) + 1),
      outputs_(outputs),
      group_(group),
      cost_(nanoseconds_each + 2 * double(units_.rows)),
      make_estimator_(std::move(make_estimator)) {
  require_indexable(units_.rows);
}

template <class Fill>
void Bootstrap::run(Index first, Index count, double* out, Fill fill) const {
  share_draws(first, count, cost_, [&](Index from, Index to) {
    const GroupEstimator estimate = make_estimator_();
    const Index stride = padded(unit_count_);
    std::vector<std::uint8_t> by_unit(stride * group_);
    Matrix group(padded(units_.rows), group_);
    for (Index start = from; start < to; start += group_) {
      const Index draws = std::min(group_, to - start);
      std::ranges::fill(by_unit, 0);
      for (Index k = 0; k < draws; ++k) {
        const std::span unit_counts = std::span(by_unit).subspan(k * stride, unit_count_);
        double* const counts = group.column(k);
        fill(start + k, unit_counts, counts);
        for (Index i = 0, rows = std::ssize(units_.clusters); i < rows; ++i)
          counts[i] = unit_counts[units_.clusters[i]];
      }
      if (units_.clusters.empty() && units_.frequencies.empty())
        kernels().convert({std::as_bytes(std::span(by_unit)).data(), draws * stride, 1}, {Type::uint8}, 0,
                          group.column(0));
      estimate(group, draws, out + (start - first) * outputs_);
    }
  });
}

void Bootstrap::draw(std::uint64_t seed, Index first, Index count, double* out) const {
  run(first, count, out, [&](Index draw, std::span<std::uint8_t> by_unit, double* counts) {
    Random random(seed, draw);
    if (units_.frequencies.empty())
      count_draws(random, by_unit);
    else
      draw_individuals(random, units_.frequencies, counts);
  });
}

std::vector<double> Bootstrap::jackknife_weights() const {
  if (unit_count_ <= kMostJackknives && !units_.frequencies.empty()) return units_.frequencies;
  return std::vector<double>(std::min(unit_count_, kMostJackknives), 1);
}

void Bootstrap::jackknife(Index first, Index count, double* out) const {
  run(first, count, out, [&](Index sample, std::span<std::uint8_t> by_unit, double* counts) {
    for (Index unit = 0; unit < unit_count_; ++unit) {
      // Each run of 1,000 units is dealt to the groups from a random start, so no pattern in the rows matters.
      const std::uint64_t start = unit < kMostJackknives ? 0 : Random(0, unit / kMostJackknives)() >> 1;
      by_unit[unit] = Index((start + unit) % kMostJackknives) != sample;
      if (!units_.frequencies.empty()) counts[unit] = units_.frequencies[unit] - (by_unit[unit] ? 0 : 1);
    }
  });
}

Permutations::Permutations(std::vector<double> values, double nanoseconds_each,
                           std::function<Statistic()> make_statistic)
    : rows_(std::ssize(values)),
      values_(std::move(values)),
      cost_(nanoseconds_each + 2 * double(rows_)),
      make_statistic_(std::move(make_statistic)) {
  require_indexable(rows_);
  values_.resize(padded(rows_));
}

// Fisher and Yates's shuffle, inside out: value i goes to a place at most i. To enumerate, those places are the
// digits of the draw's number in the factorial base.
void Permutations::draw(std::optional<std::uint64_t> seed, Index first, Index count, double* out) const {
  share_draws(first, count, cost_, [&](Index from, Index to) {
    const Statistic statistic = make_statistic_();
    // A vector cannot be loaded from values stored just before, so short shuffles are made several at a time.
    Matrix orders(std::ssize(values_), std::clamp<Index>(1024 / rows_, 1, 8));
    const double* const values = values_.data();
    for (Index start = from; start < to; start += orders.columns) {
      const Index draws = std::min(orders.columns, to - start);
      for (Index draw = start; draw < start + draws; ++draw) {
        const auto insert = [shuffled = orders.column(draw - start), values](Index i, Index place) {
          shuffled[i] = shuffled[place];
          shuffled[place] = values[i];
        };
        if (seed)
          Random(*seed, draw).below<1>(1, rows_, insert);
        else
          for (Index i = 0, digits = draw; i < rows_; digits /= ++i) insert(i, digits % (i + 1));
      }
      for (Index k = 0; k < draws; ++k) out[start + k - first] = statistic(orders.column(k));
    }
  });
}

}  // namespace covary
