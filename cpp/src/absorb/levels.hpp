// A factor with many levels, fitted without its indicators.
//
// By Frisch, Waugh and Lovell, the other coefficients are those of the rows taken about their level's means. A level
// that has no coefficient (the baseline, or one that is aliased) is "pinned": its rows stay as they are, constant and
// all. Each other level's coefficient is its mean residual from the other terms.
#pragma once

#include "covary/least_squares.hpp"
#include "design/tiles.hpp"
#include "linalg/solver.hpp"

namespace covary {

/// A column per level: its weight, then its weighted mean of each other model column.
Matrix level_means_of(const Design& design, const Batch& batch, const Axes& axes);

/// Adds each row to its level's column of `sums`: its weight, from column 0, then its other values times that.
void add_to_levels(const Tile& tile, const std::int32_t* levels, Matrix& sums);
/// Divides those sums by their level's weight, which stays in row 0.
Matrix means_from_sums(Matrix sums);

/// Takes the tile's columns from 1 on about their level's means, in the rows whose level is not negative.
void centre_within(const Tile& tile, const std::int32_t* levels, const Matrix& means);

/// As `centre_within`, but pinned levels stay. Column 0, the constant, must be 0 or 1, and becomes 0 in the others.
/// Writes their levels to `free`, and -1 for the rest.
void partial_out(const Tile& tile, const std::int32_t* levels, const LevelEffects& effects, std::int32_t* free);

Solution solve_with_levels(const LeastSquares& state, const Design& design);

/// The variance of a level's mean response, plus twice its covariance with a combination of the other coefficients.
double level_variance(const LinearModel& model, Index level, const double* combination, Index stride, double sign);

}  // namespace covary
