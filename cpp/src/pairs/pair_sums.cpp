#include "pairs/pair_sums.hpp"

#include <cmath>
#include <numeric>

#include "design/pass.hpp"
#include "design/scaling.hpp"
#include "linalg/dense.hpp"
#include "linalg/qr_reduction.hpp"

namespace covary {
namespace {

struct Sums {
  Products products;
  Matrix by_partner = {};  ///< Per partner: counts, sums and squares, each padded to whole vectors.
  std::vector<double> by_rows = {};

  Index columns() const { return products.matrix.rows - 1; }
  Index padded() const { return (columns() + 15) / 16 * 16; }

  /// Until the first gap, a column has the same sums with every partner.
  void expect_gaps() {
    if (by_partner.rows > 0) return;
    by_partner = Matrix(3 * padded(), columns());
    const Matrix& gram = products.matrix;
    for (Index i = 0; i < columns(); ++i) {
      by_partner(i, 0) = gram(0, 0);
      by_partner(padded() + i, 0) = gram(i + 1, 0);
      by_partner(2 * padded() + i, 0) = gram(i + 1, i + 1);
    }
    for (Index j = 1; j < columns(); ++j) std::copy_n(by_partner.column(0), by_partner.rows, by_partner.column(j));
  }

  void add_gaps(const Tile& tile, Index count) {
    const Kernels& kernel = kernels();
    by_rows.resize(tile.rows * padded());
    kernel.transpose({tile.column(1), tile.stride * Index(sizeof(double)), tile.rows}, columns(), by_rows.data(),
                     padded());
    std::vector<std::int32_t> listed(count + 1);
    std::iota(listed.begin(), listed.end(), 0);
    std::vector<double> totals(3 * padded());
    kernel.sum_rows(by_rows.data(), padded(), std::span(listed).first(count), nullptr, totals.data());
    for (Index j = 0; j < columns(); ++j) {
      double* values = tile.column(j + 1);
      const bool mostly_present = 2 * totals[j] >= double(count);
      std::size_t found = 0;
      for (Index i = 0; i < count; ++i) {
        listed[found] = std::int32_t(i);
        found += std::isnan(values[i]) == mostly_present;
      }
      for (Index i = 0; i < count; ++i) values[i] = std::isnan(values[i]) ? 0 : values[i];
      kernel.sum_rows(by_rows.data(), padded(), {listed.data(), found}, mostly_present ? totals.data() : nullptr,
                      by_partner.column(j));
    }
  }

  void merge(Sums other) {
    if (by_partner.rows + other.by_partner.rows > 0) {
      expect_gaps();
      other.expect_gaps();
    }
    add_to(by_partner.values, other.by_partner.values);
    products.merge(other.products);
  }
};

}  // namespace

AllPairSums::AllPairSums(const Design& design, const Batch& batch) : axes_(choose_axes(design, batch)) {
  const auto add = [](const TileRows& rows, Sums& sums) {
    if (rows.reader.has_gaps()) sums.expect_gaps();
    if (sums.by_partner.rows > 0) sums.add_gaps(rows.tile, rows.count);
    add_gram(rows.tile, sums.products.matrix);
  };
  const auto empty = [&] { return Sums{{Matrix(design.width(), design.width())}}; };
  Sums sums = reduce_tiles(design, batch, axes_, {.quadratic = true}, empty, add).sums;
  products_ = std::move(sums.products.matrix);
  by_partner_ = std::move(sums.by_partner);
}

Matrix AllPairSums::take_products() {
  Matrix square = std::move(products_);
  const Index size = square.rows - 1;
  for (Index j = 0; j < size; ++j) {
    const double* column = square.column(j + 1) + 1;
    std::copy(column + j, column + size, square.values.data() + j * size + j);
  }
  square.rows = square.columns = size;
  square.values.resize(size * size);
  return square;
}

PairSums AllPairSums::of(Index i, Index j) const {
  const Matrix& gram = products_;
  const double xy = gram(i + 1, j + 1);
  if (by_partner_.rows == 0)
    return {gram(0, 0), gram(i + 1, 0), gram(j + 1, 0), gram(i + 1, i + 1), xy, gram(j + 1, j + 1)};
  const Index run = by_partner_.rows / 3;
  return {by_partner_(i, j),          by_partner_(run + i, j), by_partner_(run + j, i), by_partner_(2 * run + i, j), xy,
          by_partner_(2 * run + j, i)};
}

}  // namespace covary
