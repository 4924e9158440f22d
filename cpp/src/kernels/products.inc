// Sums of products whose cost is linear in the number of columns.
void combine(const Tile& tile, Index first, const double* coefficients, double constant, double* out) {
  constexpr int kVectors = kRowGroup / kLanes < 8 ? kRowGroup / kLanes : 8;
  const auto [data, stride, rows, columns, lookahead] = tile;
  Lookahead ahead = *lookahead;
  for (Index i = 0; i < rows; i += kVectors * kLanes) {
    Vec total[kVectors];
    COVARY_UNROLL
    for (int u = 0; u < kVectors; ++u) total[u] = splat(constant);
    for (Index j = first; j < columns; ++j) {
      const Vec coefficient = splat(coefficients[j]);
      prefetch(ahead);
      COVARY_UNROLL
      for (int u = 0; u < kVectors; ++u)
        total[u] = fma(load(data + j * stride + i + u * kLanes), coefficient, total[u]);
    }
    COVARY_UNROLL
    for (int u = 0; u < kVectors; ++u) store(out + i + u * kLanes, total[u]);
  }
  *lookahead = ahead;
}

/// Adds the products of `values` with `Count` adjacent columns to `sums`.
template <int Count>
COVARY_INLINE void project_some(const double* columns, Index stride, Index rows, const double* values, double* sums,
                                Lookahead& ahead) {
  Vec total[Count][2] = {};
  for (Index i = 0; i < rows; i += 2 * kLanes) {
    const Vec first = load(values + i);
    const Vec second = load(values + i + kLanes);
    prefetch(ahead);
    COVARY_UNROLL
    for (int j = 0; j < Count; ++j) {
      total[j][0] = fma(load(columns + j * stride + i), first, total[j][0]);
      total[j][1] = fma(load(columns + j * stride + i + kLanes), second, total[j][1]);
    }
  }
  COVARY_UNROLL
  for (int j = 0; j < Count; ++j) sums[j] += sum(total[j][0] + total[j][1]);
}

void project_columns(const Tile& tile, Index first, const double* values, double* sums) {
  const auto [data, stride, rows, columns, lookahead] = tile;
  Lookahead ahead = *lookahead;
  Index j = first;
  for (; j + 4 <= columns; j += 4) project_some<4>(data + j * stride, stride, rows, values, sums + j, ahead);
  for (; j + 2 <= columns; j += 2) project_some<2>(data + j * stride, stride, rows, values, sums + j, ahead);
  if (j < columns) project_some<1>(data + j * stride, stride, rows, values, sums + j, ahead);
  *lookahead = ahead;
}

void project(const Tile& tile, const double* values, double* sums) {
  Vec first = {}, second = {};
  for (Index i = 0; i < tile.rows; i += 2 * kLanes) {
    first += load(values + i);
    second += load(values + i + kLanes);
  }
  sums[0] += sum(first + second);
  project_columns(tile, 1, values, sums);
}

/// `Count` columns of the product, over only those rows of the matrix in which one of them is not zero.
template <int Count>
COVARY_INLINE void multiply_some(const Tile& tile, const double* matrix, Index height, double* out, Lookahead& ahead) {
  const auto [data, stride, rows, columns, lookahead] = tile;
  Index first = columns;
  Index end = 0;
  for (int k = 0; k < Count; ++k) {
    Index top = 0;
    Index bottom = columns;
    while (top < bottom && matrix[k * height + top] == 0) ++top;
    while (top < bottom && matrix[k * height + bottom - 1] == 0) --bottom;
    first = top < first ? top : first;
    end = bottom > end ? bottom : end;
  }
  for (Index i = 0; i < rows; i += kTurn) {
    Vec total[Count][kWays] = {};
    for (Index j = first; j < end; ++j) {
      Vec factor[Count];
      prefetch(ahead);
      COVARY_UNROLL
      for (int k = 0; k < Count; ++k) factor[k] = splat(matrix[k * height + j]);
      COVARY_UNROLL
      for (int u = 0; u < kWays; ++u) {
        const Vec value = in_register(load(data + j * stride + i + u * kLanes));
        COVARY_UNROLL
        for (int k = 0; k < Count; ++k) total[k][u] = fma(value, factor[k], total[k][u]);
      }
    }
    COVARY_UNROLL
    for (int k = 0; k < Count; ++k) {
      COVARY_UNROLL
      for (int u = 0; u < kWays; ++u) store(out + k * stride + i + u * kLanes, total[k][u]);
    }
  }
}

void multiply(const Tile& tile, const Matrix& matrix, double* out) {
  Lookahead ahead = *tile.ahead;
  Index k = 0;
  for (; k + kGramDepth <= matrix.columns; k += kGramDepth)
    multiply_some<kGramDepth>(tile, matrix.column(k), matrix.rows, out + k * tile.stride, ahead);
  for (; k < matrix.columns; ++k) multiply_some<1>(tile, matrix.column(k), matrix.rows, out + k * tile.stride, ahead);
  *tile.ahead = ahead;
}

void row_squares(const Tile& tile, double* out) {
  for (Index i = 0; i < tile.rows; i += kTurn) {
    Vec total[kWays] = {};
    for (Index j = 0; j < tile.columns; ++j) {
      COVARY_UNROLL
      for (int u = 0; u < kWays; ++u) {
        const Vec value = load(tile.column(j) + i + u * kLanes);
        total[u] = fma(value, value, total[u]);
      }
    }
    COVARY_UNROLL
    for (int u = 0; u < kWays; ++u) store(out + i + u * kLanes, total[u]);
  }
}

void sum_rows(const double* table, Index width, std::span<const std::int32_t> listed, const double* totals,
              double* out) {
  for (Index j = 0; j < width; j += 2 * kLanes) {
    Vec sums[3][2] = {};
    for (const std::int32_t row : listed) {
      COVARY_UNROLL
      for (int u = 0; u < 2; ++u) {
        const Vec raw = load(table + row * width + j + u * kLanes);
        const Vec value = where(raw == raw, raw);
        sums[0][u] += where(raw == raw, splat(1));
        sums[1][u] += value;
        sums[2][u] = fma(value, value, sums[2][u]);
      }
    }
    COVARY_UNROLL
    for (int part = 0; part < 6; ++part) {
      const Index at = part / 2 * width + j + part % 2 * kLanes;
      const Vec found = sums[part / 2][part % 2];
      store(out + at, load(out + at) + (totals ? load(totals + at) - found : found));
    }
  }
}
