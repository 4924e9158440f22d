// Rolling correlation from sums of products about a point inside the windows.
struct LaneSums {
  Vec n, x, y, xx, xy, yy;
};

/// The caller's memory for the rows after a range, which is asked for while the range is worked on.
struct Upcoming {
  std::uintptr_t at[2] = {}, step[2] = {};

  Upcoming() = default;
  Upcoming(const RowRange& rows, Index done) {
    for (int k = 0; k < 2; ++k) {
      at[k] = std::uintptr_t(rows.next[k]) + done * rows.next_stride[k];
      step[k] = kLanes * rows.next_stride[k];
    }
  }
  COVARY_INLINE void prefetch(Index t) const {
    for (int k = 0; k < 2; ++k) __builtin_prefetch(reinterpret_cast<const void*>(at[k] + t * step[k]), 0, 2);
  }
};

/// A packed row is x and y, and then with `Remainders` what rounding took from each.
template <bool Remainders>
class PairRoller {
 public:
  static constexpr Index kColumns = Remainders ? 4 : 2;
  static constexpr Index kSums = sizeof(LaneSums) / sizeof(Vec);

  PairRoller(const Rolling& rolling, const RunGroup& runs, const Bundle& bundle, Arena arena)
      : rolling_(rolling), bundle_(bundle), states_(rolling, arena) {
    middle_ = arena.take(states_.size());
    if (rolling.tree) {
      tail_ = pack(runs.tails, bundle.tail_from, bundle.tail_steps, arena);
      head_ = pack(runs.heads, bundle.head_from, bundle.steps, arena);
    } else {  // each head follows straight on from its tail
      tail_ = pack(runs.heads, bundle.tail_from, bundle.depth + bundle.steps, arena);
      head_ = tail_ + bundle.depth * kColumns;
    }
    suffixes_ = reinterpret_cast<LaneSums*>(arena.take((bundle.depth + 1) * kSums));
    figures_ = arena.take(bundle.steps + 2 * kLag) + 2 * kLag;
    lengths_ = arena.take(bundle.steps + 2 * kLag) + 2 * kLag;
    next_tails_ = Upcoming(runs.tails, bundle.runs[0].tail_end - runs.list[0].tail_end);
    next_heads_ = Upcoming(runs.heads, bundle.runs[0].head - runs.list[0].head);
  }

  template <bool Uneven>
  bool roll() {
    states_.middle(bundle_, middle_);
    const Index depth = bundle_.depth;
    const Index steps = bundle_.steps;
    const Index period = bundle_.period;
    const Vec min_rows = splat(double(rolling_.min_rows));
    Bits trusted = ~Bits{};
    Bits flat = {};
    put(LaneSums{}, suffixes_[0]);
    for (Index t = -2 * kLag; t < 0; ++t) figures_[t] = lengths_[t] = splat(1);
    for (Index first = 0; first < steps; first += period) {
      const Index end = std::min(steps, first + period);
      Vec centre[kColumns];
      LaneSums head = start(first, end, centre);
      LaneSums tail = {};
      for (Index k = 1; k <= depth; ++k) {
        if (rolling_.tree) next_tails_.prefetch(k);
        add(tail_ + (first + depth - k) * kColumns, centre, tail);
        put(tail, suffixes_[k]);
      }
      for (Index t = first; t < end; ++t) {
        next_heads_.prefetch(t);
        add(head_ + t * kColumns, centre, head);
        if constexpr (Uneven)
          bundle_.gather_tail(&suffixes_->n, kSums, t, &tail.n);
        else
          put(suffixes_[std::max<Index>(0, depth - (t - first))], tail);
        centre_sums(head, tail, min_rows, t, trusted, flat);
        lengths_[t - kLag] = sqrt(lengths_[t - kLag]);
        figures_[t - 2 * kLag] /= lengths_[t - 2 * kLag];
      }
      trusted &= (Bits)(head.xx + head.yy < kInfinity);
    }
    if (any((Mask)~trusted) || (any((Mask)flat) && may_have_underflowed())) return false;
    for (Index t = steps - 2 * kLag; t < steps; ++t) figures_[t] /= t < steps - kLag ? lengths_[t] : sqrt(lengths_[t]);
    const Vec one = in_register(splat(1)), minus_one = in_register(splat(-1));
    for (Index t = 0; t < steps; ++t) {
      const Vec r = figures_[t];
      figures_[t] = or_nan(r == r, smaller(one, larger(minus_one, r)));
    }
    bundle_.unpack(figures_, 1, rolling_.out);
    return true;
  }

 private:
  /// A root is taken this many steps after its sums, and divided by as many after that, so that neither is waited for.
  static constexpr Index kLag = 2;

  static Vec* pack(const RowRange& rows, const Index* first, Index steps, Arena& arena) {
    Vec* packed = arena.take(whole_vectors(steps) * kColumns);
    for (Index k = 0; k < kColumns; ++k)
      pack_column(rows, RowRange::kValues + k, first, steps, k < 2 ? kNaN : 0, packed + k, kColumns);
    return packed;
  }

  COVARY_INLINE static Mask is_complete(const Vec* row) { return (row[0] == row[0]) & (row[1] == row[1]); }

  COVARY_INLINE static void put(const LaneSums& from, LaneSums& to) {
    to.n = from.n;
    to.x = from.x;
    to.y = from.y;
    to.xx = from.xx;
    to.xy = from.xy;
    to.yy = from.yy;
  }

  COVARY_INLINE static void add(const Vec* row, const Vec* centre, LaneSums& sums) {
    const Mask complete = is_complete(row);
    Vec x = row[0] - centre[0], y = row[1] - centre[1];
    if constexpr (Remainders) {
      x += row[2] - centre[2];
      y += row[3] - centre[3];
    }
    x = where(complete, x);
    y = where(complete, y);
    sums.n += where(complete, splat(1));
    sums.x += x;
    sums.y += y;
    sums.xx = fma(x, x, sums.xx);
    sums.xy = fma(x, y, sums.xy);
    sums.yy = fma(y, y, sums.yy);
  }

  /// Writes the numerator of r and the square of its denominator.
  COVARY_INLINE void centre_sums(const LaneSums& a, const LaneSums& b, Vec min_rows, Index step, Bits& trusted,
                                 Bits& flat) const {
    const Vec n = a.n + b.n;
    const Vec x = a.x + b.x;
    const Vec y = a.y + b.y;
    const Vec raw_xx = n * (a.xx + b.xx);
    const Vec raw_yy = n * (a.yy + b.yy);
    const Vec xx = fma(-x, x, raw_xx);
    const Vec yy = fma(-y, y, raw_yy);
    const Vec xy = fma(-x, y, n * (a.xy + b.xy));
    const Vec both = xx * yy;
    const Vec share = splat(1 / kMostCancellation);
    const Vec least = splat(kLeastSum);
    const Bits sound =
        (Bits)(xx > fma(raw_xx, share, least)) & (Bits)(yy > fma(raw_yy, share, least)) & (Bits)(both < kInfinity);
    const Bits is_flat = (Bits)(smaller(raw_xx, raw_yy) == 0.0);
    const Bits is_short = (Bits)(n < min_rows);
    trusted &= sound | is_flat | is_short;
    flat |= is_flat;
    figures_[step] = (Vec)((Bits)xy | is_flat | is_short);
    lengths_[step] = both;
  }

  /// Chooses the centre: the middle's mean, or else the nearest complete row. Returns the middle's sums about it.
  COVARY_INLINE LaneSums start(Index first, Index end, Vec* centre) const {
    LaneSums sums = {};
    Mask found = {};
    for (Index k = 0; k < kColumns; ++k) centre[k] = Vec{};
    if (rolling_.tree) {
      constexpr StateLayout kLayout{2};
      const double unit[] = {1 / rolling_.axes[1].scale, 1 / rolling_.axes[2].scale};
      Vec mean[2];
      for (Index k = 0; k < 2; ++k) {
        const Vec anchor = middle_[StateLayout::kAnchors + k] * unit[k];
        const Vec offset = middle_[kLayout.offsets() + k] * unit[k];
        centre[k] = anchor + offset;
        mean[k] = (anchor - centre[k]) + offset;
        if constexpr (Remainders) {
          centre[2 + k] = mean[k];
          mean[k] = Vec{};
        }
      }
      const Vec* r = middle_ + kLayout.column(0);
      const Vec n = middle_[StateLayout::kUsed];
      const Vec x = r[0] * unit[0];
      const Vec along = r[1] * unit[1];
      const Vec across = r[2] * unit[1];
      sums.n = n;
      sums.x = n * mean[0];
      sums.y = n * mean[1];
      sums.xx = x * x + sums.x * mean[0];
      sums.xy = x * along + sums.x * mean[1];
      sums.yy = along * along + across * across + sums.y * mean[1];
      found = n > 0.0;
    }
    for (Index k = 0; k < end - first + bundle_.depth; ++k) {
      const Vec* row =
          k < end - first ? head_ + (first + k) * kColumns : tail_ + (bundle_.depth + end - 1 - k) * kColumns;
      for (Index j = 0; j < kColumns; ++j) centre[j] = found ? centre[j] : row[j];
      found |= is_complete(row);
      if (!any(~found)) break;
    }
    return sums;
  }

  /// Whether a sum of squares could be zero though its column is not constant.
  bool may_have_underflowed() const {
    const Vec* r = middle_ + StateLayout{2}.column(0);
    return has_tiny(tail_, bundle_.tail_steps * kColumns, 1) || has_tiny(head_, bundle_.steps * kColumns, 1) ||
           has_tiny(r, 1, rolling_.axes[1].scale) || has_tiny(r + 1, 2, rolling_.axes[2].scale);
  }

  static bool has_tiny(const Vec* values, Index count, double scale) {
    Mask found = {};
    for (Index k = 0; k < count; ++k) found |= (values[k] != 0.0) & (abs(values[k]) < kLeastSum * scale);
    return any(found);
  }

  const Rolling& rolling_;
  const Bundle& bundle_;
  States<2> states_;
  Vec *middle_, *tail_, *head_, *figures_, *lengths_;
  LaneSums* suffixes_;
  Upcoming next_tails_, next_heads_;
};

template <bool Remainders>
bool correlate_runs(const Rolling& rolling, const RunGroup& runs, double* scratch) {
  for (Index first = 0; first < std::ssize(runs.list); first += kLanes) {
    const Bundle bundle(rolling, runs, first);
    PairRoller<Remainders> roller(rolling, runs, bundle, {reinterpret_cast<Vec*>(scratch)});
    if (!(runs.starts ? roller.template roll<true>() : roller.template roll<false>())) return false;
  }
  return true;
}
