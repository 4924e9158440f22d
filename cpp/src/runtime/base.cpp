#include "covary/base.hpp"

#include "covary/interrupt.hpp"
#include "runtime/buffer.hpp"

namespace covary {

Matrix::Matrix(Index row_count, Index column_count) : rows(row_count), columns(column_count) {
  values.reserve(rows * columns);
  advise_huge_pages(values.data(), rows * columns * sizeof(double));
  constexpr Index kBetweenPolls = 1 << 22;  // new pages can take a millisecond a megabyte
  for (Index filled = kBetweenPolls; filled < rows * columns; filled += kBetweenPolls) {
    values.resize(filled);
    Interruptible::poll();
  }
  values.resize(rows * columns);
}

}  // namespace covary
