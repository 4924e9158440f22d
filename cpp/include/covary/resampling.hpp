// The one mechanism behind bootstrap and permutation inference. A draw is a weight per row, or an order of one
// column. It depends on the seed and its own number alone, so draws can be made in any order on any thread.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "covary/base.hpp"

namespace covary {

/// What is independent, and so is drawn: rows, unless one of the vectors is filled.
struct Units {
  Index rows = 0;
  std::vector<std::int32_t> clusters = {};  ///< Per row, numbered from 0 without gaps.
  std::vector<double> frequencies = {};     ///< Per row, how many individuals it stands for.
};

class Bootstrap {
 public:
  /// Given how often each row was drawn, padded with zeros, writes the estimates; or returns false.
  using Estimator = std::function<bool(const double* counts, double* estimates)>;
  /// The same for the first `draws` columns of counts at once. It writes NaN for a draw that cannot be fitted.
  using GroupEstimator = std::function<void(const Matrix& counts, Index draws, double* estimates)>;

  /// `make_estimator` is called by each thread, so an estimator may keep scratch of its own.
  Bootstrap(Units units, Index outputs, double nanoseconds_each, std::function<Estimator()> make_estimator);
  Bootstrap(Units units, Index outputs, double nanoseconds_each, Index group,
            std::function<GroupEstimator()> make_estimator);

  Index outputs() const { return outputs_; }
  /// Writes a row of estimates per draw, NaN where it could not be fitted.
  void draw(std::uint64_t seed, Index first, Index count, double* out) const;

  /// How many individuals each sample of the jackknife speaks for. Past 1,000 units it leaves out groups of them.
  std::vector<double> jackknife_weights() const;
  void jackknife(Index first, Index count, double* out) const;

 private:
  template <class Fill>
  void run(Index first, Index count, double* out, Fill fill) const;

  Units units_;
  Index unit_count_, outputs_, group_;
  double cost_;
  std::function<GroupEstimator()> make_estimator_;
};

class Permutations {
 public:
  /// Of the values in some order, padded with zeros. It lies within [-1, 1].
  using Statistic = std::function<double(const double* values)>;

  Permutations(std::vector<double> values, double nanoseconds_each, std::function<Statistic()> make_statistic);

  Index rows() const { return rows_; }
  double observed() const { return make_statistic_()(values_.data()); }
  /// Writes a statistic per draw. With no seed, the draws numbered below rows! are each ordering once.
  void draw(std::optional<std::uint64_t> seed, Index first, Index count, double* out) const;

 private:
  Index rows_;
  std::vector<double> values_;
  double cost_;
  std::function<Statistic()> make_statistic_;
};

}  // namespace covary
