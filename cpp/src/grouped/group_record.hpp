// One group's least-squares state, updated a row at a time by Gentleman's square-root-free Givens rotations.
//
// R is held as a unit triangle U and the squares D of its diagonal. Each column is shifted by the group's first row,
// and has a scale of its own that falls when a far larger value comes, so no group's units depend on another's.
#pragma once

#include "design/scaling.hpp"

namespace covary {

/// The scale of a column that has been 0 so far. Any other value will lower it.
inline constexpr double kScaleOfZeros = 0x1p1000;

/// A view of a record: three counts, a shift per column after the constant, a scale per column, and the rows of U with
/// D on the diagonal. `Fixed` is the width, where it is known when compiling, or 0.
template <Index Fixed = 0>
class GroupRecord {
 public:
  static constexpr Index size(Index width) { return 2 + 2 * width + width * (width + 1) / 2; }

  GroupRecord(double* values, Index width) : values_(values), width_(width) {}

  Index width() const { return Fixed ? Fixed : width_; }
  double& used() const { return values_[0]; }
  double& dropped() const { return values_[1]; }
  double& log_weights() const { return values_[2]; }
  double& shift(Index j) const { return values_[2 + j]; }
  double& scale(Index j) const { return values_[2 + width() + j]; }
  /// Entry j of it is U(i, j), or D(i) where j is i.
  double* row(Index i) const { return values_ + 2 + 2 * width() + i * (2 * width() - i - 1) / 2; }

  /// Takes the centre and units from the first row: its root weight, then its values.
  [[gnu::noinline]] void begin(const double* first) const {
    scale(0) = first[0] == 1 ? 1 : scale_for(first[0]);
    for (Index j = 1; j < width(); ++j) {
      shift(j) = first[j];
      scale(j) = first[j] == 0 ? kScaleOfZeros : scale_for(std::abs(first[0] * first[j]));
    }
  }

  /// Adds a weighted row of shifted values, which it destroys.
  [[gnu::always_inline]] void add(double* x) const {
    double size = 0;
    for (Index j = 0; j < width(); ++j) size += std::abs(x[j] * scale(j));
    if (size > kMostSize) [[unlikely]]
      GroupRecord<>(values_, width()).make_room({x, x + width()});
    for (Index j = 0; j < width(); ++j) x[j] *= scale(j);
    rotate(x);
  }

  /// Writes row i of R, in the data's units.
  void write_row(Index i, double* out) const {
    const double root = std::sqrt(row(i)[i]);
    for (Index j = 0; j < width(); ++j) out[j] = j < i ? 0 : root * (j == i ? 1 : row(i)[j]) / scale(j);
  }

  /// Lowers the scales to suit this row, and takes the rows of R in again.
  [[gnu::noinline]] void make_room(const std::vector<double>& x) const {
    const Index count = width();
    std::vector<double> rows(count * count);
    for (Index i = 0; i < count; ++i) write_row(i, &rows[i * count]);
    std::fill(row(0), values_ + size(count), 0.0);
    for (Index j = 0; j < count; ++j)
      if (std::abs(x[j] * scale(j)) > kMostSize / double(2 * count)) scale(j) = scale_for(std::abs(x[j]));
    for (Index i = 0; i < count; ++i) {
      for (Index j = i; j < count; ++j) rows[i * count + j] *= scale(j);
      rotate(&rows[i * count]);
    }
  }

 private:
  /// A scaled row may be this large before squares are at risk.
  static constexpr double kMostSize = 0x1p100;
  /// A sum of squares below this is nothing, or rounding residue, and its inverse could overflow.
  static constexpr double kLeastSquares = 1e-200;

  [[gnu::always_inline]] void rotate(double* __restrict x) const {
    const Index count = width();
    double weight = 1;
#pragma GCC unroll 8
    for (Index i = 0; i < count; ++i) {
      double* __restrict u = row(i);
      const double lead = x[i];
      const double pull = weight * lead;
      const double before = u[i];
      const double after = before + pull * lead;
      if (after < kLeastSquares) continue;
      const double inverse = 1 / after;
      const double keep = before * inverse;
      const double take = pull * inverse;
      u[i] = after;
      weight *= keep;
      for (Index j = i + 1; j < width(); ++j) {
        const double value = x[j];
        x[j] = value - lead * u[j];
        u[j] = keep * u[j] + take * value;
      }
    }
  }

  double* values_;
  Index width_;
};

}  // namespace covary
