// The state of some rows in each lane: their means and the R factor about those. Nothing is squared before it has
// been scaled to about 1, so a window's accuracy does not depend on the size of any value outside it.

/// The power of two at or below a size, and its inverse.
struct Magnitude {
  Vec unit, inverse;

  COVARY_INLINE explicit Magnitude(Vec size)
      : unit((Vec)((Bits)larger(size, splat(0x1p-1000)) & 0x7ff0000000000000)),
        inverse((Vec)(0x7fe0000000000000 - (Bits)unit)) {}
};

/// A `Width` of 0 is one that is known only at run time.
template <int Width>
class States {
 public:
  using enum StateLayout::Entry;

  static constexpr Index room(StateLayout layout) { return 3 * layout.size() + 6 * layout.width; }

  States(const Rolling& rolling, Arena& arena)
      : rolling_(rolling),
        width_(rolling.layout.width),
        row_(arena.take(width_)),
        zeros_(arena.take(width_)),
        lower_(arena.take(size())),
        node_(arena.take(size())),
        inverse_(arena.take(size())),
        columns_(reinterpret_cast<ColumnFacts*>(arena.take(4 * width_))) {
    for (Index j = 0; j < width(); ++j) zeros_[j] = Vec{};
  }

  COVARY_INLINE Index width() const { return Width ? Width : width_; }
  COVARY_INLINE StateLayout layout() const { return {width()}; }
  COVARY_INLINE Index size() const { return layout().size(); }

  COVARY_INLINE void clear(Vec* state) const {
    for (Index k = 0; k < size(); ++k) state[k] = Vec{};
  }
  COVARY_INLINE void copy(const Vec* from, Vec* to) const {
    for (Index k = 0; k < size(); ++k) to[k] = in_register(from[k]);
  }

  /// `row` has the columns of a range. `to` may be `from`.
  void add_row(const Vec* from, const Vec* row, bool has_remainders, Vec* to) const {
    const Vec weight = row[RowRange::kWeight];
    const Vec used = where(weight > 0.0, splat(1));
    const Vec* values = row + RowRange::kValues;
    Vec on_stack[Width ? Width : 1];
    Vec* gap = Width ? on_stack : row_;
    to[kUsed] = from[kUsed] + used;
    to[kComplete] = from[kComplete] + (used + row[RowRange::kExcused]);
    join_means(from, weight, weight, values, has_remainders ? values + width() : zeros_, to, gap);
    rotate_in(from, gap, to);
  }

  /// `to` may be `a`.
  void merge(const Vec* a, const Vec* b, Vec* to) const {
    to[kUsed] = a[kUsed] + b[kUsed];
    to[kComplete] = a[kComplete] + b[kComplete];
    join_means(a, b[kWeight], b[kHeaviest], b + kAnchors, b + layout().offsets(), to, row_);
    // Under a's triangle go the gap between the means and b's triangle: j + 2 entries in column j.
    Vec on_stack[Width ? Width * (Width + 3) / 2 : 1];
    Vec* lower = Width ? on_stack : lower_;
    for (Index j = 0; j < width(); ++j) {
      Vec* column = lower + j * (j + 3) / 2;
      column[0] = row_[j];
      for (Index i = 0; i <= j; ++i) column[i + 1] = in_register(b[layout().column(j) + i]);
    }
    reflect_in(a, lower, to);
  }

  /// The state of the whole blocks between each lane's tail and head.
  void middle(const Bundle& bundle, Vec* state) const {
    clear(state);
    if (!rolling_.tree) return;
    Index low[kLanes], high[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      low[lane] = rolling_.leaves + std::max<Index>(0, bundle.runs[lane].tail_end) / rolling_.block;
      high[lane] = rolling_.leaves + bundle.runs[lane].head / rolling_.block;
    }
    for (bool is_first = true;; is_first = false) {
      Index nodes[kLanes];
      Index found = 0;
      for (int lane = 0; lane < kLanes; ++lane) {
        Index& from = low[lane];
        Index& to = high[lane];
        while (from < to && !((from | to) & 1)) {
          from /= 2;
          to /= 2;
        }
        found |= nodes[lane] = from >= to ? 0 : from & 1 ? from++ : --to;
      }
      if (!found) return;
      gather_states(rolling_, nodes, is_first ? state : node_);
      if (!is_first) merge(state, node_, state);
    }
  }

  Vec correlation(const Vec* state) const {
    const Vec *x = state + layout().column(0), *y = state + layout().column(1);
    const Vec scale = Magnitude(larger(abs(y[0]), y[1])).inverse;
    const Vec along = y[0] * scale;
    const Vec across = y[1] * scale;
    return or_nan((x[0] > 0.0) & is_wanted(state), along / sqrt(fma(along, along, across * across)));
  }

  /// Writes the figures of a least-squares fit, and destroys the state. The result is not 0 in the lanes that need the
  /// ordinary solver: those where a column that is not constant may be aliased, or the fit may be exact.
  Vec solve(Vec* state, Vec* figures) const {
    const Index last = width() - 1;
    const Index terms = last + rolling_.has_intercept;
    const Vec used = figures[kRollingRows] = state[kUsed];
    const Vec root_weight = sqrt(state[kWeight]);
    if (!any(is_wanted(state))) {
      for (Index k = kRollingRows + 1; k < kRollingEstimates + 2 * terms; ++k) figures[k] = splat(kNaN);
      return Vec{};
    }
    normalise(state, root_weight);
    const Vec rank = invert(state) + double(rolling_.has_intercept);
    const Vec df = used - rank;
    const Mask wanted = is_wanted(state) & (rank > 0.0);

    Vec* effects = state + layout().column(last);
    Vec explained = {};
    for (Index j = 0; j < last; ++j) explained = fma(effects[j], effects[j], explained);
    const Vec residual = where(df > 0.0, effects[last]);
    const Vec sigma = or_nan(wanted & (df > 0.0), residual / sqrt(df));
    const Vec y_unit = columns_[last].unit;
    figures[kRollingRSquared] = or_nan(wanted, explained / fma(residual, residual, explained));
    figures[kRollingSigma] = sigma * (y_unit * (1 / rolling_.axes[width()].scale)) * sigma_unit_;

    Vec* estimates = figures + kRollingEstimates + rolling_.has_intercept;
    Vec* errors = estimates + terms;
    Vec intercept = columns_[last].mean;
    Vec intercept_variance = splat(1);
    Vec terms_squared = uncentred(last);
    Vec doubts = {};
    for (Index j = 0; j < last; ++j) doubts += doubt_of(j);
    if (!rolling_.cofactors.empty()) [[unlikely]]
      add_origins_to_means(root_weight);
    for (Index done = 0; done < last; ++done) {
      const Index j = last - 1 - done;
      const Vec* column = state + layout().column(j);
      const Vec* inverse = inverse_ + j * (j + 1) / 2;
      const Vec estimate = effects[j] * inverse[j];
      Vec leverage = inverse[j] * columns_[j].mean;
      for (Index i = 0; i < j; ++i) {
        effects[i] = fma(-estimate, column[i], effects[i]);
        leverage = fma(inverse[i], columns_[i].mean, leverage);
      }
      terms_squared = fma(estimate * estimate, spread(j), terms_squared);
      intercept = fma(-estimate, columns_[j].mean, intercept);
      intercept_variance = fma(leverage, leverage, intercept_variance);
      const Vec ratio = y_unit * Magnitude(columns_[j].unit).inverse;
      const Vec unit =
          or_nan(wanted & (inverse[j] != 0.0), ratio * (rolling_.axes[j + 1].scale / rolling_.axes[width()].scale));
      estimates[j] = estimate * unit;
      errors[j] = sigma * sqrt(columns_[j].variance) * unit;
    }
    if (!rolling_.cofactors.empty()) [[unlikely]]
      doubts += restore_interactions(estimates, errors);
    constexpr double kLeast = tolerance::kClearResidual * tolerance::kClearResidual;
    doubts += where(residual * residual <= kLeast * terms_squared, df);
    doubts = is_wanted(state) ? doubts : Vec{};
    if (!rolling_.has_intercept) return doubts;
    const Vec unit = or_nan(wanted, y_unit / root_weight);
    const double unscaled = 1 / rolling_.axes[width()].scale;
    estimates[-1] = intercept * unit * unscaled;
    errors[-1] = sigma * sqrt(intercept_variance) * unit * unscaled;
    return doubts;
  }

 private:
  /// In units that make a column's uncentred length about 1. The mean is times the root of the total weight.
  struct ColumnFacts {
    Vec unit, mean, centred, variance;
  };

  struct Reflection {
    const Vec* direction;
    Vec cosine, inverse, share;
  };

  COVARY_INLINE Mask is_wanted(const Vec* state) const {
    return (state[kComplete] >= double(rolling_.min_rows)) & (state[kUsed] > 0.0);
  }

  /// Chan, Golub and LeVeque's update. `gap` is the row that joining the two parts adds to their scatter.
  COVARY_INLINE void join_means(const Vec* a, Vec weight, Vec heaviest, const Vec* anchors, const Vec* offsets, Vec* to,
                                Vec* gap) const {
    const Vec earlier = a[kWeight];
    const Vec total = earlier + weight;
    const Vec inverse = where(total > 0.0, 1 / total);
    const Vec root = sqrt(smaller(earlier, weight) * (larger(earlier, weight) * inverse));
    const Mask moves = heaviest > a[kHeaviest];
    const Vec share = (moves ? -earlier : weight) * inverse;
    to[kWeight] = total;
    to[kHeaviest] = larger(heaviest, a[kHeaviest]);
    for (Index j = 0; j < width(); ++j) {
      const Vec anchor = a[kAnchors + j];
      const Vec offset = a[layout().offsets() + j];
      const Vec difference = (anchors[j] - anchor) + (offsets[j] - offset);
      gap[j] = difference * root;
      to[kAnchors + j] = moves ? anchors[j] : anchor;
      to[layout().offsets() + j] = fma(difference, share, moves ? offsets[j] : offset);
    }
  }

  /// Givens rotations fold a row into the triangle.
  COVARY_INLINE void rotate_in(const Vec* from, Vec* row, Vec* to) const {
    for (Index j = 0; j < width(); ++j) {
      const Vec pivot = from[layout().column(j) + j];
      const Magnitude size(larger(pivot, abs(row[j])));
      const Vec a = pivot * size.inverse;
      const Vec b = row[j] * size.inverse;
      const Vec length = sqrt(fma(a, a, b * b));
      to[layout().column(j) + j] = length * size.unit;
      const Vec inverse = where(length != 0.0, 1 / length);
      const Vec sine = b * inverse;
      const Vec cosine = b != 0.0 ? a * inverse : splat(1);
      for (Index k = j + 1; k < width(); ++k) {
        const Vec above = from[layout().column(k) + j];
        to[layout().column(k) + j] = fma(cosine, above, sine * row[k]);
        row[k] = fma(cosine, row[k], -sine * above);
      }
    }
  }

  /// Householder reflections, in the form that keeps pivots positive, fold `lower` into the triangle.
  COVARY_INLINE void reflect_in(const Vec* from, Vec* lower, Vec* to) const {
    for (Index j = 0; j < width(); ++j) {
      Vec* direction = lower + j * (j + 3) / 2;
      const Vec pivot = from[layout().column(j) + j];
      Vec most = pivot;
      Vec squares = {};
      for (Index i = 0; i < j + 2; ++i) most = larger(most, abs(direction[i]));
      const Magnitude size(most);
      for (Index i = 0; i < j + 2; ++i) {
        direction[i] *= size.inverse;
        squares = fma(direction[i], direction[i], squares);
      }
      const Vec a = pivot * size.inverse;
      const Vec length = sqrt(fma(a, a, squares));
      to[layout().column(j) + j] = length * size.unit;
      const Mask turns = squares != 0.0;
      const Vec inverse = where(turns, 1 / length);
      const Vec share = where(turns, -1 / (a + length));
      const Vec cosine = turns ? a * inverse : splat(1);
      const Reflection reflection{direction, cosine, inverse, share};
      Index k = j + 1;
      for (; k + kWays <= width(); k += kWays) reflect<kWays>(reflection, j, k, from, lower, to);
      if (k + 2 <= width()) {
        reflect<2>(reflection, j, k, from, lower, to);
        k += 2;
      }
      if (k < width()) reflect<1>(reflection, j, k, from, lower, to);
    }
  }

  /// Applies column j's reflection to `Count` columns from `first` on.
  template <int Count>
  COVARY_INLINE void reflect(const Reflection& by, Index j, Index first, const Vec* from, Vec* lower, Vec* to) const {
    Vec *columns[Count], steps[Count];
    COVARY_UNROLL
    for (int u = 0; u < Count; ++u) {
      columns[u] = lower + (first + u) * (first + u + 3) / 2;
      steps[u] = Vec{};
    }
    for (Index i = 0; i < j + 2; ++i) {
      COVARY_UNROLL
      for (int u = 0; u < Count; ++u) steps[u] = fma(by.direction[i], columns[u][i], steps[u]);
    }
    COVARY_UNROLL
    for (int u = 0; u < Count; ++u) {
      const Index at = layout().column(first + u) + j;
      const Vec before = from[at];
      const Vec after = to[at] = fma(by.cosine, before, steps[u] * by.inverse);
      steps[u] = (before + after) * by.share;
    }
    for (Index i = 0; i < j + 2; ++i) {
      const Vec direction = by.direction[i];
      COVARY_UNROLL
      for (int u = 0; u < Count; ++u) columns[u][i] = fma(direction, steps[u], columns[u][i]);
    }
  }

  /// Scales each column to this window. Without an intercept, puts the means back.
  COVARY_INLINE void normalise(Vec* state, Vec root_weight) const {
    for (Index j = 0; j < width(); ++j) {
      Vec* column = state + layout().column(j);
      Vec mean = (state[kAnchors + j] + state[layout().offsets() + j]) * root_weight;
      Vec most = abs(mean);
      Vec squares = {};
      for (Index i = 0; i <= j; ++i) most = larger(most, abs(column[i]));
      const Magnitude size(most);
      for (Index i = 0; i <= j; ++i) {
        column[i] *= size.inverse;
        squares = fma(column[i], column[i], squares);
      }
      row_[j] = mean *= size.inverse;
      columns_[j].unit = size.unit;
      columns_[j].mean = mean;
      columns_[j].centred = squares;
    }
    if (!rolling_.has_intercept) fold_row(state);
  }

  [[gnu::noinline]] void fold_row(Vec* state) const { rotate_in(state, row_, state); }

  /// Adds `Count` columns of the inverse from `first` on, times their `factors`, to the sum of the columns before.
  template <int Count>
  COVARY_INLINE void add_inverse_columns(Index first, const Vec* factors, Vec* sum) const {
    const Vec* columns[Count];
    Vec factor[Count];
    COVARY_UNROLL
    for (int u = 0; u < Count; ++u) {
      columns[u] = inverse_ + (first + u) * (first + u + 1) / 2;
      factor[u] = factors[first + u];
    }
    for (Index i = 0; i < first; ++i) {
      Vec total = sum[i];
      COVARY_UNROLL
      for (int u = 0; u < Count; ++u) total = fma(columns[u][i], factor[u], total);
      sum[i] = total;
    }
    COVARY_UNROLL
    for (int i = 0; i < Count; ++i) {
      Vec total = {};
      COVARY_UNROLL
      for (int u = i; u < Count; ++u) total = fma(columns[u][first + i], factor[u], total);
      sum[first + i] = total;
    }
  }

  COVARY_INLINE Vec uncentred(Index j) const { return fma(columns_[j].mean, columns_[j].mean, columns_[j].centred); }
  /// The sum of squares that a column adds to the constant, if there is one.
  COVARY_INLINE Vec spread(Index j) const { return rolling_.has_intercept ? columns_[j].centred : uncentred(j); }

  /// 0 where `is_clear_column` holds, once the triangle is inverted; and for a constant column, which is clearly
  /// aliased.
  COVARY_INLINE Vec doubt_of(Index j) const {
    constexpr double kShare = tolerance::kClearShare * tolerance::kClearShare;
    const double rounding = tolerance::clear_rounding(width(), rolling_.precision[j + 1].stored);
    const Vec variance = columns_[j].variance;
    const Vec closeness = variance * fma(splat(kShare), columns_[j].centred, rounding * rounding * uncentred(j));
    const Vec doubt = closeness < 1.0 ? where(variance == 0.0, splat(1)) : splat(1);
    return where(spread(j) != 0.0, doubt);
  }

  /// For the intercept, which is at the zero of the data.
  [[gnu::noinline]] void add_origins_to_means(Vec root_weight) const {
    for (Index j = 1; j < width(); ++j) {
      const Axis& axis = rolling_.axes[j];
      double origin = axis.origin;
      for (const Cofactor& cofactor : rolling_.cofactors)
        if (cofactor.column == j && cofactor.partner == 0) origin += cofactor.sign * axis.inner_origin;
      columns_[j - 1].mean += origin * axis.scale * root_weight / columns_[j - 1].unit;
    }
  }

  /// As `LinearModel::about_zero`, for the other partners. Returns non-zero where one is aliased and its interaction
  /// not.
  [[gnu::noinline]] Vec restore_interactions(Vec* estimates, Vec* errors) const {
    Vec doubts = {};
    for (const Cofactor& cofactor : rolling_.cofactors) {
      const Index j = cofactor.column - 1;
      const Index m = cofactor.partner - 1;
      if (m < 0) continue;
      const double gain = -cofactor.sign * rolling_.axes[j + 1].inner_origin;
      const Vec factor =
          gain * (rolling_.axes[j + 1].scale / columns_[j].unit) * (columns_[m].unit / rolling_.axes[m + 1].scale);
      Vec variance = {};
      for (Index k = m; k + 1 < width(); ++k) {
        Vec* column = inverse_ + k * (k + 1) / 2;
        if (k >= j) column[m] = fma(factor, column[j], column[m]);
        variance = fma(column[m], column[m], variance);
      }
      doubts += columns_[m].variance > 0.0 ? Vec{} : columns_[j].variance;
      estimates[m] += columns_[j].variance > 0.0 ? gain * estimates[j] : Vec{};
      errors[m] *= sqrt(variance / columns_[m].variance);
      columns_[m].variance = variance;
    }
    return doubts;
  }

  /// Inverts the predictors' triangle a column at a time. A constant column has a row and a column of zeros, there and
  /// in the inverse. Returns how many others there are.
  COVARY_INLINE Vec invert(const Vec* state) const {
    Vec rank = {};
    for (Index j = 0; j + 1 < width(); ++j) {
      const Vec* column = state + layout().column(j);
      Vec* inverse = inverse_ + j * (j + 1) / 2;
      Index done = 0;
      for (; done + kWays <= j; done += kWays) add_inverse_columns<kWays>(done, column, inverse);
      for (; done < j; ++done) add_inverse_columns<1>(done, column, inverse);
      const Mask kept = column[j] > 0.0;
      inverse[j] = kept ? 1 / column[j] : Vec{};  // `where` here crashes GCC 12
      columns_[j].variance = inverse[j] * inverse[j];
      for (Index i = 0; i < j; ++i) {
        const Vec entry = inverse[i] *= -inverse[j];
        columns_[i].variance = fma(entry, entry, columns_[i].variance);
      }
      rank += kept ? splat(1) : Vec{};
    }
    return rank;
  }

  const Rolling& rolling_;
  Index width_;
  double sigma_unit_ = 1 / __builtin_sqrt(rolling_.axes[0].scale);
  Vec *row_, *zeros_, *lower_, *node_, *inverse_;
  ColumnFacts* columns_;
};
