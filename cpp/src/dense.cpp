#include "dense.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Householder>
#include <utility>

namespace covary {
namespace {

using Vector = Eigen::Map<Eigen::VectorXd>;
using ConstVector = Eigen::Map<const Eigen::VectorXd>;

Eigen::Map<Eigen::MatrixXd> view(Matrix& a) { return {a.values.data(), a.rows, a.columns}; }
Eigen::Map<const Eigen::MatrixXd> view(const Matrix& a) { return {a.values.data(), a.rows, a.columns}; }

/// Up to this size, Eigen's set-up costs several times the arithmetic.
constexpr Index kTiny = 16;

bool tiny_cholesky(Matrix& a) {
  for (Index j = 0; j < a.rows; ++j) {
    if (!(a(j, j) > 0)) return false;
    const double inverse = 1 / a(j, j), root = std::sqrt(a(j, j));
    for (Index k = j + 1; k < a.rows; ++k)
      for (Index i = k; i < a.rows; ++i) a(i, k) -= a(i, j) * (a(k, j) * inverse);
    for (Index i = j; i < a.rows; ++i) a(i, j) *= inverse * root;
  }
  return true;
}

}  // namespace

bool cholesky(Matrix& a) {
  auto all = view(a);
  if (!(a.rows <= kTiny ? tiny_cholesky(a) : Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(all).info() == Eigen::Success))
    return false;
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = j + 1; i < a.rows; ++i) a(j, i) = std::exchange(a(i, j), 0.0);
  return true;
}

Matrix invert_upper(const Matrix& r, Index size) {
  Matrix inverse(size, size);
  view(inverse).setIdentity();
  if (size <= kTiny) {
    for (Index j = 0; j < size; ++j) solve_upper(r, j + 1, inverse.column(j));
    return inverse;
  }
  constexpr Index kPanel = 32;  // panels skip the zeros below the diagonal
  for (Index first = 0; first < size; first += kPanel) {
    const Index end = std::min(size, first + kPanel);
    view(r).topLeftCorner(end, end).triangularView<Eigen::Upper>().solveInPlace(
        view(inverse).block(0, first, end, end - first));
  }
  return inverse;
}

void solve_upper(const Matrix& r, Index size, double* b) {
  if (size > kTiny)
    return view(r).topLeftCorner(size, size).triangularView<Eigen::Upper>().solveInPlace(Vector(b, size));
  for (Index j = size - 1; j >= 0; --j) {
    if (b[j] == 0) continue;
    b[j] /= r(j, j);
    for (Index i = 0; i < j; ++i) b[i] -= b[j] * r(i, j);
  }
}

void zero_below(Matrix& a, Index top, Index bottom, Index column) {
  const Index height = bottom - top + 1;
  if (height < 2) return;
  auto all = view(a);
  auto target = all.col(column).segment(top, height);
  double tau = 0, head = 0;
  target.makeHouseholderInPlace(tau, head);
  std::vector<double> workspace(a.columns);
  all.block(top, column + 1, height, a.columns - column - 1)
      .applyHouseholderOnTheLeft(target.tail(height - 1), tau, workspace.data());
  target.setZero();
  target[0] = head;
}

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows, b.columns);
  view(result).noalias() = view(a) * view(b);
  return result;
}

Matrix transposed(const Matrix& a) {
  Matrix result(a.columns, a.rows);
  view(result) = view(a).transpose();
  return result;
}

void scale_by(Matrix& a, double factor) { view(a) *= factor; }

Matrix outer_square(const Matrix& a) {
  Matrix square(a.rows, a.rows);
  if (a.columns == 0) return square;
  view(square).selfadjointView<Eigen::Lower>().rankUpdate(view(a));
  view(square).triangularView<Eigen::StrictlyUpper>() = view(square).transpose();
  return square;
}

std::vector<double> squared_row_norms(const Matrix& a) {
  std::vector<double> squares(a.rows);
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i) squares[i] += a(i, j) * a(i, j);
  return squares;
}

double dot(const double* a, const double* b, Index size) { return ConstVector(a, size).dot(ConstVector(b, size)); }

double norm(const double* values, Index size) { return ConstVector(values, size).norm(); }

}  // namespace covary
