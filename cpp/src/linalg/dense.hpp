// Algebra on matrices the size of a model. Only dense.cpp sees Eigen.
#pragma once

#include "covary/base.hpp"

namespace covary {

/// Replaces a symmetric matrix, given by its lower triangle, with the upper R for which R'R is that matrix.
/// Returns false if it is not positive definite.
bool cholesky(Matrix& a);

/// The inverse of the leading `size` rows and columns of an upper triangle.
Matrix invert_upper(const Matrix& r, Index size);

/// Solves R x = b in place, with the leading `size` rows and columns of R.
void solve_upper(const Matrix& r, Index size, double* b);

/// Reflects rows `top` to `bottom` so that `column` is zero below the first of them. Later columns follow.
void zero_below(Matrix& a, Index top, Index bottom, Index column);

Matrix product(const Matrix& a, const Matrix& b);
Matrix transposed(const Matrix& a);
void scale_by(Matrix& a, double factor);

/// a a'.
Matrix outer_square(const Matrix& a);

std::vector<double> squared_row_norms(const Matrix& a);

/// Adds `part` to the start of `total`.
void add_to(std::vector<double>& total, const std::vector<double>& part);

double dot(const double* a, const double* b, Index size);
double norm(const double* values, Index size);

}  // namespace covary
