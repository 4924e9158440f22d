#include "linalg/dense.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Householder>
#include <utility>

#include "covary/interrupt.hpp"
#include "runtime/parallel.hpp"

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
    const double inverse = 1 / a(j, j);
    const double root = std::sqrt(a(j, j));
    for (Index k = j + 1; k < a.rows; ++k)
      for (Index i = k; i < a.rows; ++i) a(i, k) -= a(i, j) * (a(k, j) * inverse);
    for (Index i = j; i < a.rows; ++i) a(i, j) *= inverse * root;
  }
  return true;
}

/// Large products go in panels of this many columns, so that threads can share them and Ctrl-C can come between them.
constexpr Index kPanel = 64;

/// Calls `work(first, count)` on each panel of some columns. `products` is the count of multiplications in all.
template <class Work>
void for_each_panel(Index columns, Index panel, double products, Work work) {
  parallel_for((columns + panel - 1) / panel, 0.2 * products,
               [&](Index k) { work(k * panel, std::min(panel, columns - k * panel)); });
}

/// Adds `sign` times a a' to the lower triangle of `square`, and to a little of what is above it.
template <class Factor>
void add_square(Eigen::Ref<Eigen::MatrixXd> square, const Factor& a, double sign) {
  const Index size = a.rows();
  if (size <= 4 * kPanel) return void(square.selfadjointView<Eigen::Lower>().rankUpdate(a, sign));
  for_each_panel(size, kPanel, double(size * size * a.cols()) / 2, [&](Index first, Index count) {
    for (Index top = first; top < size; top += 16 * kPanel) {
      const Index height = std::min(16 * kPanel, size - top);
      Interruptible::poll();
      square.block(top, first, height, count).noalias() +=
          sign * a.middleRows(top, height) * a.middleRows(first, count).transpose();
    }
  });
}

/// Right-looking: factorises a corner, solves for the rows under it, and takes their square from the rest.
bool blocked_cholesky(Matrix& a) {
  for (Index first = 0, size; first < a.rows; first += size) {
    size = a.rows - first <= 8 * kPanel ? a.rows - first : 2 * kPanel;
    Eigen::Ref<Eigen::MatrixXd> corner = view(a).block(first, first, size, size);
    if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(corner).info() != Eigen::Success) return false;
    const Index rest = a.rows - first - size;
    if (rest == 0) break;
    Eigen::Ref<Eigen::MatrixXd> below = view(a).block(first + size, first, rest, size);
    corner.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(below);
    add_square(view(a).bottomRightCorner(rest, rest), below, -1);
  }
  return true;
}

}  // namespace

bool cholesky(Matrix& a) {
  if (!(a.rows <= kTiny ? tiny_cholesky(a) : blocked_cholesky(a))) return false;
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
  // Narrow panels also skip the zeros below the diagonal.
  for_each_panel(size, kPanel / 2, double(size * size * size) / 6, [&](Index first, Index count) {
    const Index end = first + count;
    view(r).topLeftCorner(end, end).triangularView<Eigen::Upper>().solveInPlace(
        view(inverse).block(0, first, end, count));
  });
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
  for_each_panel(b.columns, kPanel, double(a.rows * a.columns * b.columns), [&](Index first, Index count) {
    const Index most = std::max<Index>(16 * kPanel, 100'000'000 / (1 + a.columns * count));
    for (Index top = 0; top < a.rows; top += most) {
      const Index height = std::min(most, a.rows - top);
      if (top > 0) Interruptible::poll();
      view(result).block(top, first, height, count).noalias() =
          view(a).middleRows(top, height) * view(b).middleCols(first, count);
    }
  });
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
  add_square(view(square), view(a), 1);
  view(square).triangularView<Eigen::StrictlyUpper>() = view(square).transpose();
  return square;
}

std::vector<double> squared_row_norms(const Matrix& a) {
  std::vector<double> squares(a.rows);
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i) squares[i] += a(i, j) * a(i, j);
  return squares;
}

void add_to(std::vector<double>& total, const std::vector<double>& part) {
  Vector(total.data(), std::ssize(part)) += ConstVector(part.data(), std::ssize(part));
}

double dot(const double* a, const double* b, Index size) { return ConstVector(a, size).dot(ConstVector(b, size)); }

double norm(const double* values, Index size) { return ConstVector(values, size).norm(); }

}  // namespace covary
