// Which columns are aliased. Every route to a fit asks here, or shows that no column is anywhere near it.
//
// Columns are judged in turn, each against those kept before it. No single tolerance would do: column j is aliased if
// what they leave of it is negligible beside its spread, or is no more than the rounding with which it and they were
// stored. A timestamp times an indicator gets its spread from the offset but its information from the rest, so the
// spread of a product is what its marginal terms leave of it.
//
// They are judged in the model's order, as in R, except that no figure goes to a term that a factor makes meaningless:
// factors come before numbers, and a level comes after any larger factor that determines it.
#pragma once

#include "covary/linear_model.hpp"
#include "design/terms.hpp"

namespace covary {

class AliasingRule {
 public:
  /// `r` is the R of the design's columns, with nothing partialled out. The arguments must outlive the rule.
  AliasingRule(const Matrix& r, const Design& design, const Axes& axes, std::span<const Precision> precision);

  /// The most that may be left of column j if it is aliased. `combination` regresses it on the kept columns, which
  /// leave the length `left`.
  double limit(Index j, double left, std::span<const Index> kept, const double* combination);

  /// The part of that limit which is rounding, in storage and in the arithmetic.
  double rounding(Index j, std::span<const Index> kept, const double* combination) const;

  /// Whether a model has the columns that it would have in any order: all but the constant ones, by a wide margin.
  bool is_clear(const LinearModel& model) const;

  /// The order in which to judge the predictors, given the model that their written order led to.
  std::vector<Index> judging_order(const LinearModel& model) const;

 private:
  struct Size {
    double centred = 0, uncentred = 0;
    double beyond_margins = kNaN;  ///< Of a product, once it is needed: what its marginal terms leave.
  };

  double spread_beyond_margins(Index j);
  std::vector<Index> marginal_columns(const Terms::Term& term) const;
  std::vector<Index> stand_in_baselines() const;
  std::vector<Index> determined_levels(const LinearModel& model) const;
  Index turn_of(const Terms::Term& term) const;
  Index cells_of(const Terms::Term& term) const;

  const Matrix& r_;
  const Design& design_;
  const Axes& axes_;
  std::span<const Precision> precision_;
  std::vector<Size> sizes_;
};

/// The condition that `is_clear` puts to each column, for a solver that has already inverted R. `variance` is the
/// column's diagonal entry there, and the others are its sums of squares.
bool is_clear_column(double variance, double centred, double uncentred, Index terms, const Precision& precision);

}  // namespace covary
