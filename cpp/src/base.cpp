#include "covary/base.hpp"

#include "buffer.hpp"

namespace covary {

Matrix::Matrix(Index row_count, Index column_count) : rows(row_count), columns(column_count) {
  values.reserve(rows * columns);
  advise_huge_pages(values.data(), rows * columns * sizeof(double));
  values.resize(rows * columns);
}

}  // namespace covary
