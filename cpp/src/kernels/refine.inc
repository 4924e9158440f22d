// Residuals and gradient in twice the working precision: Ogita, Rump and Oishi's compensated dot product.
struct Compensated {
  Vec high = {}, low = {};

  COVARY_INLINE void add(Vec value) {
    const Vec total = high + value;
    const Vec taken = total - high;
    low += (high - (total - taken)) + (value - taken);
    high = total;
  }
  COVARY_INLINE void add_product(Vec a, Vec b) {
    const Vec product = a * b;
    low += exact_fma(a, b, -product);
    add(product);
  }
};

/// Adds the products of a column (of ones, if null) with the residuals to `total`.
COVARY_INLINE void add_gradient(const double* column, const Compensated* residuals, Index rows, DoubleDouble& total) {
  Compensated part[2] = {};
  for (Index i = 0; i < rows; i += 2 * kLanes) {
    COVARY_UNROLL
    for (int u = 0; u < 2; ++u) {
      const Vec value = column ? load(column + i + u * kLanes) : splat(1);
      const Compensated& residual = residuals[i / kLanes + u];
      part[u].low = fma(value, residual.low, part[u].low);
      part[u].add_product(value, residual.high);
    }
  }
  part[0].add(part[1].high);
  Compensated all{splat(total.high), splat(total.low + sum(part[0].low + part[1].low))};
  for (int k = 0; k < kLanes; ++k) all.add(splat(part[0].high[k]));
  total = {all.high[0], all.low[0]};
}

double exact_gradient(const Tile& tile, const double* coefficients, DoubleDouble* gradient) {
  const auto [data, stride, rows, columns, lookahead] = tile;
  Lookahead ahead = *lookahead;
  constexpr Index kRun = 256;
  Compensated weighted[kRun / kLanes];
  Vec squares = {};
  for (Index first = 0; first < rows; first += kRun) {
    const Index count = rows - first < kRun ? rows - first : kRun;
    for (Index i = 0; i < count; i += 2 * kLanes) {
      const double* row = data + first + i;
      Compensated residual[2] = {};
      for (int u = 0; u < 2; ++u) {
        residual[u].high = load(row + (columns - 1) * stride + u * kLanes);
        residual[u].add(splat(-coefficients[0]));
      }
      for (Index j = 1; j < columns - 1; ++j) {
        prefetch(ahead);
        for (int u = 0; u < 2; ++u)
          residual[u].add_product(load(row + j * stride + u * kLanes), splat(-coefficients[j]));
      }
      for (int u = 0; u < 2; ++u) {
        Compensated tidy{residual[u].high, Vec{}};
        tidy.add(residual[u].low);
        const Vec weight = load(row + u * kLanes);
        const Vec product = weight * tidy.high;
        weighted[i / kLanes + u] = {product, fma(weight, tidy.low, exact_fma(weight, tidy.high, -product))};
        squares = fma(product, tidy.high, squares);
      }
    }
    add_gradient(nullptr, weighted, count, gradient[0]);
    for (Index j = 1; j < columns - 1; ++j) add_gradient(data + j * stride + first, weighted, count, gradient[j]);
  }
  *lookahead = ahead;
  return sum(squares);
}

void exact_residuals(const double* x, const double* y, Index rows, double slope, double* high, double* low) {
  for (Index i = 0; i < rows; i += kLanes) {
    const std::size_t bytes = (rows - i < kLanes ? rows - i : kLanes) * sizeof(double);
    Vec along = {}, up = {};
    if (bytes == sizeof(Vec)) {
      along = load(x + i);
      up = load(y + i);
    } else {
      std::memcpy(&along, x + i, bytes);
      std::memcpy(&up, y + i, bytes);
    }
    Compensated rough{up, Vec{}};
    rough.add_product(along, splat(-slope));
    Compensated tidy{rough.high, Vec{}};
    tidy.add(rough.low);
    if (bytes == sizeof(Vec)) {
      store(high + i, tidy.high);
      store(low + i, tidy.low);
    } else {
      std::memcpy(high + i, &tidy.high, bytes);
      std::memcpy(low + i, &tidy.low, bytes);
    }
  }
}
