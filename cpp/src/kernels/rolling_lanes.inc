// Gives each run of windows a lane: moves rows and states into lanes, and figures out of them.
COVARY_INLINE bool any(Mask mask) {
  auto found = mask[0];
  COVARY_UNROLL
  for (int lane = 1; lane < kLanes; ++lane) found |= mask[lane];
  return found != 0;
}
COVARY_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
COVARY_INLINE Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
COVARY_INLINE Vec or_nan(Mask defined, Vec v) { return defined ? v : splat(kNaN); }
constexpr Index whole_vectors(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

/// Hands out scratch memory.
struct Arena {
  Vec* next;

  COVARY_INLINE Vec* take(Index count) { return (next += count) - count; }
};

/// Writes `steps` values, and a few more, from each lane's first row on. Rows outside the range are `absent`.
void pack_column(const RowRange& rows, Index column, const Index* first, Index steps, double absent, Vec* out,
                 Index stride) {
  const double* values = rows.columns[column];
  const Index size = values ? rows.end - rows.first : 0;
  Index at[kLanes];
  Index lowest = size;
  Index highest = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    at[lane] = first[lane] - rows.first;
    lowest = std::min(lowest, at[lane]);
    highest = std::max(highest, at[lane]);
  }
  for (Index t = 0; t < steps; t += kLanes, out += kLanes * stride) {
    if (lowest + t >= 0 && highest + t + kLanes <= size) [[likely]] {
      Vec square[kLanes];
      COVARY_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) square[lane] = load(values + at[lane] + t);
      transpose_square(square);
      COVARY_UNROLL
      for (int k = 0; k < kLanes; ++k) out[k * stride] = square[k];
      continue;
    }
    for (int k = 0; k < kLanes; ++k) {
      out[k * stride] = splat(absent);
      for (int lane = 0; lane < kLanes && values; ++lane)
        if (const Index row = at[lane] + t + k; row >= 0 && row < size) out[k * stride][lane] = values[row];
    }
  }
}

/// As many runs as there are lanes, in step. Spare lanes repeat the last run.
struct Bundle {
  Run runs[kLanes];
  Index tail_from[kLanes], head_from[kLanes];
  Index depth = 0, steps = 0;  ///< The longest tail and head.
  Index period, tail_steps;
  const Index* starts;
  Index first_start;

  Bundle(const Rolling& rolling, const RunGroup& all, Index first)
      : starts(all.starts), first_start(all.list[0].first) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const Run& run = runs[lane] = all.list[std::min(first + lane, std::ssize(all.list) - 1)];
      depth = std::max(depth, run.tail_end - run.tail_first);
      steps = std::max(steps, run.end - run.head);
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      tail_from[lane] = runs[lane].tail_end - depth;
      head_from[lane] = runs[lane].head;
    }
    period = rolling.period ? rolling.period : steps;
    tail_steps = depth + (rolling.period ? (steps - 1) / period * period : 0);
  }

  /// Copies to `out` each lane's entry of `states`, which are those of its last 0, 1, ... tail rows.
  COVARY_INLINE void gather_tail(const Vec* states, Index size, Index step, Vec* out) const {
    const Vec* chosen[kLanes];
    COVARY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const Run& run = runs[lane];
      const Index row = std::min(std::max(run.head + step, run.first), run.end - 1);
      chosen[lane] = states + (run.tail_end - starts[row - first_start]) * size;
    }
    for (Index k = 0; k < size; ++k) {
      Vec entry = chosen[0][k];
      COVARY_UNROLL
      for (int lane = 1; lane < kLanes; ++lane) entry[lane] = chosen[lane][k][lane];
      out[k] = entry;
    }
  }

  /// Writes a figure to the rows that its windows end at.
  void unpack(const Vec* figures, Index stride, double* out) const {
    Index all_from = 0;
    Index all_to = steps;
    for (const Run& run : runs) {
      all_from = std::max(all_from, run.first - run.head);
      all_to = std::min(all_to, run.end - run.head);
    }
    Index t = all_from;
    for (; t + kLanes <= all_to; t += kLanes) {
      Vec square[kLanes];
      COVARY_UNROLL
      for (int k = 0; k < kLanes; ++k) square[k] = figures[(t + k) * stride];
      transpose_square(square);
      COVARY_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) store(out + head_from[lane] + t, square[lane]);
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      const Index head = head_from[lane];
      const Index count = runs[lane].end - head;
      for (Index k = runs[lane].first - head; k < std::min(all_from, count); ++k)
        out[head + k] = figures[k * stride][lane];
      for (Index k = t; k < count; ++k) out[head + k] = figures[k * stride][lane];
    }
  }
};

/// State 0 of the tree is empty.
void gather_states(const Rolling& rolling, const Index* nodes, Vec* out) {
  const Index size = rolling.layout.size();
  for (Index k = 0; k < size; ++k) {
    Vec entry = {};
    COVARY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) entry[lane] = rolling.tree[nodes[lane] * size + k];
    out[k] = entry;
  }
}

void scatter_states(const Rolling& rolling, const Vec* state, const Index* nodes) {
  const Index size = rolling.layout.size();
  for (int lane = 0; lane < kLanes; ++lane)
    for (Index k = 0; k < size; ++k) rolling.tree[nodes[lane] * size + k] = state[k][lane];
}

bool has_as_large(const double* values, Index rows, double size) {
  Mask found = {};
  for (Index i = 0; i < rows; i += kLanes) found |= abs(load(values + i)) >= size;
  return any(found);
}

void remainders(const std::uint64_t* ordered, const Encoding& encoding, double scale, const double* values, Index rows,
                double* out) {
  const double bias = 0x1p84 + (encoding.type == Type::int64 ? 0x1p63 : 0);
  const double per_tick = scale / encoding.divisor;
  const Vec ticks = splat(encoding.divisor / scale);
  for (Index i = 0; i < rows; i += kLanes) {
    // Each half converts exactly, by being placed in a mantissa.
    const Bits bits = (Bits)load(ordered + i);
    const Vec high = (Vec)(bits >> 32 | 0x4530000000000000) - bias;
    const Vec low = (Vec)((bits & 0xffffffff) | 0x4330000000000000) - 0x1p52;
    const Vec value = load(values + i);
    const Vec product = value * ticks;
    const Vec lost = ((high - product) + low) - exact_fma(value, ticks, -product);
    store(out + i, where(value != 0.0, lost * per_tick));  // a row that is left out stays zero
  }
}
