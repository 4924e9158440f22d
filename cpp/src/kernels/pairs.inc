// Sums of two columns: plain, and under the weights of the reweighted lines.
struct PairLanes {
  Vec n = {}, x = {}, y = {}, xx = {}, xy = {}, yy = {};

  COVARY_INLINE PairSums total() const { return {sum(n), sum(x), sum(y), sum(xx), sum(xy), sum(yy)}; }

  /// `first` weighs the count and the sums, and `second` the products.
  COVARY_INLINE void add(Vec dx, Vec dy, Vec first, Vec second) {
    n += first;
    x = fma(first, dx, x);
    y = fma(first, dy, y);
    xx = fma(second * dx, dx, xx);
    xy = fma(second * dx, dy, xy);
    yy = fma(second * dy, dy, yy);
  }
};

/// Calls `add(lanes, x, y, present)` on every vector of rows. The last is padded with rows that are not present.
template <class Add>
COVARY_INLINE PairSums sum_pairs(const double* x, const double* y, Index rows, const Add add) {
  constexpr Index kDistance = 256;
  constexpr Index kLineValues = kCacheLine / sizeof(double);
  PairLanes lanes{};
  Index i = 0;
  for (; i + kLineValues <= rows; i += kLineValues) {
    __builtin_prefetch(x + i + kDistance);
    __builtin_prefetch(y + i + kDistance);
    COVARY_UNROLL
    for (Index k = i; k < i + kLineValues; k += kLanes) {
      const Vec a = load(x + k), b = load(y + k);
      add(lanes, a, b, (a == a) & (b == b));
    }
  }
  for (; i < rows; i += kLanes) {
    Vec a = splat(kNaN), b = splat(kNaN);
    for (int k = 0; k < kLanes && i + k < rows; ++k) {
      a[k] = x[i + k];
      b[k] = y[i + k];
    }
    add(lanes, a, b, (a == a) & (b == b));
  }
  return lanes.total();
}

struct AddPlain {
  Axis x_axis, y_axis;

  COVARY_INLINE void operator()(PairLanes& lanes, Vec x, Vec y, Mask present) const {
    const Vec dx = where(present, (x - x_axis.shift) * x_axis.scale);
    const Vec dy = where(present, (y - y_axis.shift) * y_axis.scale);
    lanes.n += where(present, splat(1));
    lanes.x += dx;
    lanes.y += dy;
    lanes.xx = fma(dx, dx, lanes.xx);
    lanes.xy = fma(dx, dy, lanes.xy);
    lanes.yy = fma(dy, dy, lanes.yy);
  }
};

struct AddHuber {
  Ellipse ellipse;

  COVARY_INLINE void operator()(PairLanes& lanes, Vec x, Vec y, Mask present) const {
    const Vec dx = where(present, x - ellipse.x);
    const Vec dy = where(present, y - ellipse.y);
    const Vec off = dy - ellipse.slope * dx;
    const Vec square = dx * dx * ellipse.along + off * off * ellipse.across;
    const Vec weight = where(present, kHuberLimit / (square > kHuberLimit ? square : splat(kHuberLimit)));
    lanes.add(dx, dy, sqrt(weight), weight);
  }
};

struct AddDeming {
  TrueValue truth;

  COVARY_INLINE void operator()(PairLanes& lanes, Vec x, Vec y, Mask present) const {
    const Vec size = truth.per_x * x + truth.per_y * y + truth.constant;
    const Vec weight = where(present, 1.0 / (size * size));
    lanes.add(where(present, x - truth.x_shift), where(present, y - truth.y_shift), weight, weight);
  }
};

PairSums pair_sums(const double* x, const double* y, Index rows, const Axis& x_axis, const Axis& y_axis) {
  return sum_pairs(x, y, rows, AddPlain{x_axis, y_axis});
}

PairSums weighted_pair_sums(const double* x, const double* y, const double* weights, Index rows) {
  PairLanes lanes[2] = {};
  for (Index i = 0; i < rows; i += 2 * kLanes) {
    COVARY_UNROLL
    for (int u = 0; u < 2; ++u) {
      const Index at = i + u * kLanes;
      const Vec weight = in_register(load(weights + at));
      const Vec a = in_register(load(x + at));
      const Vec b = in_register(load(y + at));
      const Vec weighted_a = weight * a;
      PairLanes& sums = lanes[u];
      sums.n += weight;
      sums.x += weighted_a;
      sums.xx = fma(weighted_a, a, sums.xx);
      sums.xy = fma(weighted_a, b, sums.xy);
      const Vec weighted_b = weight * b;
      sums.y += weighted_b;
      sums.yy = fma(weighted_b, b, sums.yy);
    }
  }
  const PairLanes &a = lanes[0], &b = lanes[1];
  return PairLanes{a.n + b.n, a.x + b.x, a.y + b.y, a.xx + b.xx, a.xy + b.xy, a.yy + b.yy}.total();
}

PairSums huber_sums(const double* x, const double* y, Index rows, const Ellipse& ellipse) {
  return sum_pairs(x, y, rows, AddHuber{ellipse});
}

PairSums deming_sums(const double* x, const double* y, Index rows, const TrueValue& truth) {
  return sum_pairs(x, y, rows, AddDeming{truth});
}
