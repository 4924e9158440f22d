// Which of a design's categorical terms are nested in the clusters: each of their cells lies within one cluster.
#pragma once

#include "covary/linear_model.hpp"
#include "data/dictionary.hpp"
#include "design/tiles.hpp"

namespace covary {

class Nesting {
 public:
  /// Takes the rows that the reader holds. `clusters` is negative in those that are left out.
  void add(const Design& design, const TileReader& reader, const std::int32_t* clusters, Index count);
  void merge(const Nesting& other);
  auto fields() { return std::tie(cells_, homes_, crosses_); }

  /// Sets the model's `nested`, given its `are_levels_nested`. Returns how many of its coefficients the nested terms
  /// have beyond a constant.
  Index mark_nested(const Design& design, LinearModel& model) const;

 private:
  /// A cell's term, and the first cluster that it was seen in.
  struct Home {
    std::int32_t term, cluster;
  };
  void place(Number cell, Home home);

  Dictionary<Number> cells_;
  std::vector<Home> homes_;
  std::vector<std::uint8_t> crosses_;  ///< By term.
};

/// Adds to the model's `nested` the columns that are fitted within each cluster without being a factor's levels, such
/// as a trend for each, or indicators that were passed as numbers. Their scores add up to 0 in every cluster.
/// `scores` has a column for each cluster, and a row for each model column.
void mark_fitted_within(const Matrix& scores, Index clusters, LinearModel& model);

}  // namespace covary
