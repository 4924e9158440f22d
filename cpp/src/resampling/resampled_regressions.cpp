// Resampled regressions. The rows are first rotated into an orthonormal basis of the model's columns, beside the
// residual. A draw's cross-products are then close to the identity, so Cholesky loses nothing however ill conditioned
// the design; a draw for which that fails is given to the ordinary fit.
#include <cmath>
#include <memory>
#include <numeric>

#include "covary/least_squares.hpp"
#include "covary/logistic.hpp"
#include "covary/resampled_fits.hpp"
#include "design/pass.hpp"
#include "design/row_faults.hpp"
#include "linalg/dense.hpp"
#include "resampling/sample.hpp"

namespace covary {
namespace {

struct Regression {
  Regression(const LinearModel& fitted, const Design& design, const Source& source)
      : model(fitted), weight_kind(design.weight_kind()) {
    if (!model.has_intercept)
      for (Axis& axis : model.axes) axis.shift = 0;
    if (!model.family->estimates_dispersion || weight_kind == WeightKind::frequency)
      model.axes[0].scale /= model.unit_weight;
    sample = sample_of(design, source, model.axes);
    root = Matrix(rank(), rank());
    for (Index k = 0; k < rank(); ++k)
      for (Index i = 0; i <= k; ++i) root(i, k) = model.root(model.kept[i], k);
    for (const Index j : model.kept) {
      coefficients.push_back(model.coefficients[j]);
      offsets.push_back(model.axes[j].offset());
      units.push_back(model.axes[j].scale / model.response_axis().scale);
    }
  }

  Index rank() const { return std::ssize(model.kept); }
  Index place_of(Index column) const { return std::ranges::lower_bound(model.kept, column) - model.kept.begin(); }
  Index response() const { return sample.values.columns - 1; }

  /// The sample's columns that a refit takes.
  std::vector<Index> columns() const {
    std::vector<Index> taken(model.kept.begin() + model.has_intercept, model.kept.end());
    taken.push_back(response());
    return taken;
  }

  /// Fills `rotated`. Rows are multiplied by the roots of their weights.
  void rotate() {
    Matrix rotation(sample.values.columns, rank() + 1);
    for (Index k = 0; k < rank(); ++k) {
      for (Index i = 0; i <= k; ++i) rotation(model.kept[i], k) = root(i, k);
      rotation(model.kept[k], rank()) = -coefficients[k];
    }
    rotation(response(), rank()) = 1;
    rotated = rotate_rows(sample.values, rotation, true);
  }

  /// Puts back the origins of interactions, in coefficients of the kept columns. Each has a run of `count`.
  void restore_interactions(double* values, Index count) const {
    for (const Cofactor& cofactor : model.cofactors) {
      if (!std::ranges::binary_search(model.kept, cofactor.column)) continue;
      const double* interaction = values + place_of(cofactor.column) * count;
      const double gain = model.gain_of(cofactor);
      double* partner = values + place_of(cofactor.partner) * count;
      for (Index k = 0; k < count; ++k) partner[k] += gain * interaction[k];
    }
  }

  /// From the coefficients of the sample's kept columns to the data's units, in place. Each has a run of `Draws`.
  template <Index Draws>
  void to_data_units(double* estimates) const {
    for (Index k = 1; model.has_intercept && k < rank(); ++k) {
      const double* slopes = estimates + k * Draws;
      const double offset = offsets[k];
      for (Index draw = 0; draw < Draws; ++draw) estimates[draw] -= slopes[draw] * offset;
    }
    restore_interactions(estimates, Draws);
    for (Index k = model.has_intercept; k < rank(); ++k) {
      const double unit = units[k];
      for (Index draw = 0; draw < Draws; ++draw) estimates[k * Draws + draw] *= unit;
    }
    const Axis y = model.response_axis();
    for (Index draw = 0; model.has_intercept && draw < Draws; ++draw)
      estimates[draw] = (estimates[draw] + y.offset()) / y.scale;
  }

  /// Takes a refit's estimates, unless it lost a column.
  bool report(const LinearModel& refit, double* out) const {
    if (std::ssize(refit.kept) < rank()) return false;
    std::ranges::copy(refit.estimates(), out);
    to_data_units<1>(out);
    return true;
  }

  std::span<double> weights() { return {sample.values.column(0), std::size_t(sample.rows)}; }

  LinearModel model;
  WeightKind weight_kind;
  Sample sample;
  Matrix root;                         ///< Over the kept columns: upper triangular.
  std::vector<double> coefficients;    ///< Of the kept columns.
  std::vector<double> offsets, units;  ///< Each kept column's offset, and the data's units of its coefficient.
  Matrix rotated;                      ///< The orthonormal basis, then the residual.
};

/// Solves a group of draws side by side, from the weighted products of the rotated columns.
class LinearEstimator {
 public:
  /// As many draws as keep their counts in cache.
  static Index group_for(Index rows) { return std::clamp<Index>(8192 / rows, 1, kRowGroup); }

  explicit LinearEstimator(const Regression& fit)
      : fit_(fit), width_(fit.rank() + 1), rows_(fit.sample, fit.columns(), false, fit.model.has_intercept) {
    if (width_ > kMostDrawnColumns) return;
    products_ = Matrix(kRowGroup, width_ * (width_ + 1) / 2);
    square_ = Matrix(width_, width_);
    changes_ = estimates_ = Matrix(kRowGroup, width_);
    std::fill_n(changes_.column(fit.rank()), kRowGroup, 1.0);
    from_basis_ = Matrix(width_, fit.rank());
    for (Index i = 0; i < fit.rank(); ++i) {
      for (Index k = i; k < fit.rank(); ++k) from_basis_(k, i) = fit.root(i, k);
      from_basis_(fit.rank(), i) = fit.coefficients[i];
    }
    const Index rows = fit.sample.rows;
    if (rows * products_.columns > 4096 || group_for(rows) < kRowGroup) return;
    by_row_ = Matrix(kRowGroup, rows);
    row_products_ = Matrix(rows, products_.columns);
    for_each_product([&](Index i, Index j, Index place) {
      for (Index row = 0; row < rows; ++row) row_products_(row, place) = fit.rotated(row, i) * fit.rotated(row, j);
    });
  }

  void operator()(const Matrix& counts, Index draws, double* out) {
    const bool is_narrow = products_.columns > 0;
    if (is_narrow) {
      sum_products(counts, draws);
      solve(draws);
    }
    for (Index draw = 0; draw < draws; ++draw, out += width_) {
      if (is_narrow && solved(width_ - 1, width_ - 1)[draw] > 0)
        for (Index k = 0; k < width_; ++k) out[k] = estimates_(draw, k);
      else if (!refit(counts.column(draw), out))
        std::fill_n(out, width_, kNaN);
    }
  }

 private:
  template <class Visit>
  void for_each_product(Visit visit) const {
    for (Index j = 0, place = 0; j < width_; ++j)
      for (Index i = j; i < width_; ++i) visit(i, j, place++);
  }

  /// With few rows, summing across a vector's lanes would take most of the time, so the lanes are draws here too.
  void sum_products(const Matrix& counts, Index draws) {
    constexpr Index kRows = 1024;
    const Kernels& kernel = kernels();
    if (by_row_.columns > 0) {
      kernel.transpose({counts.column(0), counts.rows * 8, by_row_.columns}, kRowGroup, by_row_.column(0), kRowGroup);
      return kernel.multiply(tile_of(by_row_, 0, by_row_.columns), row_products_, products_.column(0));
    }
    for (Index draw = 0; draw < draws; ++draw) {
      std::ranges::fill(square_.values, 0.0);
      Tile tile = tile_of(fit_.rotated, 0, width_);
      for (Index first = 0; first < counts.rows; first += kRows, tile.data += kRows) {
        tile.rows = std::min(kRows, counts.rows - first);
        kernel.weighted_gram(tile, counts.column(draw) + first, square_.column(0));
      }
      for_each_product([&](Index i, Index j, Index place) { products_(draw, place) = square_(i, j); });
    }
  }

  const double* solved(Index i, Index j) const { return products_.column(packed_place(i, j, width_)); }

  /// Fills `estimates_`. Its last column is the partial correlation of the last predictor.
  void solve(Index draws) {
    Tile lanes = tile_of(products_, 0, products_.columns);
    lanes.rows = draws;
    kernels().solve_draws(lanes, width_);
    const Index rank = width_ - 1;
    for (Index k = 0; k < rank; ++k) std::copy_n(solved(rank, k), kRowGroup, changes_.column(k));
    kernels().multiply(tile_of(changes_, 0, width_), from_basis_, estimates_.column(0));
    const double* last = estimates_.column(rank - 1);
    const double* last_squares = solved(rank - 1, rank - 1);
    const double* left = solved(rank, rank);
    const double pivot = 1 / fit_.root(rank - 1, rank - 1);
    double* const correlation = estimates_.column(rank);
    for (Index draw = 0; draw < draws; ++draw) {
      const double effect = last[draw] * pivot;
      const double explained = effect * effect * last_squares[draw];
      correlation[draw] = std::copysign(std::sqrt(explained / (explained + left[draw])), last[draw]);
    }
    fit_.to_data_units<kRowGroup>(estimates_.column(0));
  }

  bool refit(const double* counts, double* out) {
    rows_.take(counts, true);
    return on_sample([&] {
      const LeastSquaresFit drawn = fit_least_squares(rows_.design(), rows_.source());
      out[width_ - 1] = drawn.partial_correlation();
      return fit_.report(drawn.model, out);
    });
  }

  const Regression& fit_;
  Index width_;
  DrawnRows rows_;
  Matrix products_;  ///< A packed triangle for each draw.
  Matrix square_;    ///< Scratch for one draw's products.
  /// Draws are solved in the orthonormal basis; `from_basis_` maps their changes back to the model's terms.
  Matrix changes_, from_basis_, estimates_;
  Matrix by_row_;        ///< With few rows: the counts, transposed.
  Matrix row_products_;  ///< With few rows: the packed triangle of each.
};

/// Each row as many times as its weight, under the linear model that has the same columns.
Regression expanded(Regression counted) {
  constexpr double kMostValues = 2e8;  // 1.6 GB for each copy
  const std::span<const double> weights = counted.weights();
  const bool is_plain = std::ranges::all_of(weights, [](double weight) { return weight == 1; });
  if (!is_plain && (counted.weight_kind == WeightKind::sampling || !std::ranges::all_of(weights, is_whole)))
    throw DataError(std::string("A permutation test shuffles individuals, so the weights of a ") +
                        counted.model.family->adjective +
                        " fit must be whole numbers that count them. Use the fit's own tests, with robust errors.",
                    {.option = "weights"});
  if (std::reduce(weights.begin(), weights.end()) * double(counted.rank() + 1) > kMostValues)
    throw DataError(
        "The weights stand for too many individuals to shuffle. With so many, the fit's own tests are sound.",
        {.option = "weights"});
  DrawnRows individuals(counted.sample, counted.columns(), true, counted.model.has_intercept);
  individuals.take(weights.data());
  const Design& design = individuals.design();
  const LinearModel linear = fit_least_squares(design, individuals.source()).model;
  if (std::ssize(linear.kept) < counted.rank()) throw DataError("The predictors are too nearly collinear to test.");
  Regression fit(linear, design, individuals.source());
  // The new columns are the old working ones, which have no origins. With an origin of -1, `gain_of` gives back the
  // sign, so the old gain is stored there.
  for (const Cofactor& cofactor : counted.model.cofactors) {
    if (!std::ranges::binary_search(counted.model.kept, cofactor.column)) continue;
    const Index column = counted.place_of(cofactor.column);
    fit.model.cofactors.push_back({column, counted.place_of(cofactor.partner), counted.model.gain_of(cofactor)});
    fit.model.axes[column].inner_origin = -1;
  }
  return fit;
}

/// `tested` are places among the kept columns.
Permutations permute_residuals(Regression fit, const std::vector<Index>& tested) {
  fit.rotate();
  const Index rank = fit.rank();
  const Index count = std::ssize(tested);
  const Index n = fit.sample.rows;
  // Reflect the basis so that its first columns span what the tested terms add to the others.
  Matrix turn(rank, count + rank);
  Matrix terms = transposed(fit.root);
  fit.restore_interactions(terms.values.data(), rank);
  for (Index k = 0; k < rank; ++k) {
    for (Index t = 0; t < count; ++t) turn(k, t) = terms(k, tested[t]);
    turn(k, count + k) = 1;
  }
  for (Index t = 0; t < count; ++t) zero_below(turn, t, rank - 1, t);
  std::vector<double> effects = fit.coefficients;
  solve_upper(fit.root, rank, effects.data());
  Matrix change(rank + 1, rank + 1);  // its last column gives the residual without the tested terms
  for (Index k = 0; k < rank; ++k)
    for (Index t = 0; t < rank; ++t) change(k, t) = turn(t, count + k) * (t < count && turn(t, t) < 0 ? -1 : 1);
  for (Index t = 0; t < count; ++t) {
    const double effect = dot(change.column(t), effects.data(), rank);
    for (Index k = 0; k < rank; ++k) change(k, rank) += effect * change(k, t);
  }
  change(rank, rank) = 1;
  Matrix basis = rotate_rows(fit.rotated, change, false);
  std::vector<double> residuals(basis.column(rank), basis.column(rank) + n);
  const double total = dot(residuals.data(), residuals.data(), n);
  return {std::move(residuals), 30 + 0.1 * double(n * rank),
          [basis = std::move(basis), rank, count, total]() -> Permutations::Statistic {
            return [columns = tile_of(basis, 0, rank), scores = std::vector<double>(rank), count,
                    total](const double* shuffled) mutable {
              std::ranges::fill(scores, 0.0);
              kernels().project_columns(columns, 0, shuffled, scores.data());
              double tested_squares = 0;
              for (Index k = 0; k < count; ++k) tested_squares += scores[k] * scores[k];
              double left = total;  // by the terms that are not tested
              for (Index k = count; k < std::ssize(scores); ++k) left -= scores[k] * scores[k];
              constexpr double kLeastShareLeft = 1e-12;  // less is the rounding of those subtractions
              const double size = left > kLeastShareLeft * total ? std::sqrt(std::min(1.0, tested_squares / left)) : 0;
              return count == 1 ? std::copysign(size, scores[0]) : size;
            };
          }};
}

}  // namespace

Bootstrap bootstrap_regression(const LinearModel& model, const Design& design, const Source& source, bool is_firth) {
  const auto fit = std::make_shared<Regression>(model, design, source);
  const Sample& sample = fit->sample;
  const Index rank = fit->rank();
  Units units{sample.rows, sample.clusters};
  const double cost = double(sample.rows * (rank + 2)) * (0.2 + 0.03 * double(rank)) + 100;
  if (!design.has_clusters() && design.has_frequencies()) {
    units.frequencies.assign(fit->weights().begin(), fit->weights().end());
    std::ranges::fill(fit->weights(), 1.0);  // a draw counts each row's cases itself
  }
  if (model.family->is_least_squares()) {
    fit->rotate();
    return {std::move(units), rank + 1, cost, LinearEstimator::group_for(sample.rows),
            [fit] { return LinearEstimator(*fit); }};
  }
  return {std::move(units), rank, 10'000 + 30 * cost, [=]() -> Bootstrap::Estimator {
            return [&, rows = DrawnRows(fit->sample, fit->columns(), false, fit->model.has_intercept)](
                       const double* counts, double* out) mutable {
              rows.take(counts, true);
              return on_sample([&] {
                const GlmFit refit = is_firth ? fit_firth(rows.design(), rows.source())
                                              : fit_glm(*fit->model.family, rows.design(), rows.source());
                return fit->report(refit.model, out);
              });
            };
          }};
}

Permutations permute_regression(const LinearModel& model, const Design& design, const Source& source,
                                std::span<const Index> tested) {
  std::vector<Index> places;
  for (const Index j : tested) {
    const auto found = std::ranges::find(model.kept, j);
    if (found == model.kept.end()) throw std::invalid_argument("An aliased column cannot be tested.");
    places.push_back(found - model.kept.begin());
  }
  Regression fit(model, design, source);
  const Family& family = *model.family;
  if (family.is_least_squares() && !design.has_frequencies()) return permute_residuals(std::move(fit), places);
  if (!family.is_least_squares() && !model.has_intercept)
    throw DataError(std::string("A permutation test of a ") + family.adjective + " fit needs its intercept.",
                    {.option = "intercept"});
  return permute_residuals(expanded(std::move(fit)), places);
}

}  // namespace covary
