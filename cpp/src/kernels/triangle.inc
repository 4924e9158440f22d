// The two ways from a tile to a triangle: cross-products, and Householder reflections.

/// One tile's cross-products being added to `sums`; with `Weighted`, each row times its weight.
template <bool Weighted>
struct Gram {
  const double *data, *weights;
  Index stride, rows, width;
  double* sums;
  Lookahead ahead;  ///< Unused with weights: those tiles are read from a copy, not from the caller's memory.
  /// The share of the next tile that each block requests, so that reading is spread over all the arithmetic.
  std::uint32_t lines_per_block = pending_lines(ahead) / (width * width / (8 * kGramDepth) + width / 4 + 1) + 1;

  COVARY_INLINE Vec weighed(Vec value, Index i) const { return Weighted ? value * load(weights + i) : value; }

  COVARY_INLINE Requests requests() { return Requests::take(ahead, lines_per_block, rows / kLanes, data); }

  /// The products of `Size` adjacent columns with each other.
  template <int Size>
  COVARY_INLINE void diagonal(Index first) {
    const double* columns = data + first * stride;
    Requests next_tile = requests();
    Vec total[Size][Size] = {};
    for (Index i = 0; i < rows; i += kLanes) {
      Vec value[Size];
      if (!Weighted) next_tile.make();
      COVARY_UNROLL
      for (int a = 0; a < Size; ++a) {
        value[a] = in_register(load(columns + a * stride + i));
        const Vec factor = weighed(value[a], i);
        COVARY_UNROLL
        for (int b = 0; b <= a; ++b) total[a][b] = fma(factor, value[b], total[a][b]);
      }
    }
    COVARY_UNROLL
    for (int a = 0; a < Size; ++a) {
      COVARY_UNROLL
      for (int b = 0; b <= a; ++b) sums[(first + b) * width + first + a] += sum(total[a][b]);
    }
  }

  /// The products of the four columns from `later` on with `Depth` earlier ones, `gap` apart, all summed in registers.
  template <int Depth>
  COVARY_INLINE void block(Index later, Index earlier, Index gap) {
    const double* four = data + later * stride;
    const double* others = data + earlier * stride;
    double* const to = sums + earlier * width + later;
    Requests next_tile = requests();
    COVARY_UNROLL
    for (int b = 0; b < Depth; ++b) __builtin_prefetch(to + b * gap * width + 3);
    Vec total[Depth][4] = {};
    for (Index i = 0; i < rows; i += kLanes, four += kLanes, others += kLanes) {
      if (!Weighted) next_tile.make();
      Vec held[Depth];
      COVARY_UNROLL
      for (int b = 0; b < Depth; ++b) held[b] = in_register(weighed(load(others + b * gap * stride), i));
      COVARY_UNROLL
      for (int a = 0; a < 4; ++a) {
        const Vec value = in_register(load(four + a * stride));
        COVARY_UNROLL
        for (int b = 0; b < Depth; ++b) total[b][a] = fma(value, held[b], total[b][a]);
      }
    }
    COVARY_UNROLL
    for (int b = 0; b < Depth; ++b)
      add_four_sums(to + b * gap * width, total[b][0], total[b][1], total[b][2], total[b][3]);
  }

  /// Columns [j, j + 4), which stay in the first-level cache, against columns [i, last). Each block's columns follow
  /// those of the block before, so the processor sees `Depth` long runs of memory and fetches them ahead.
  template <int Depth>
  [[gnu::noinline]] void strip(Index j, Index i, Index last) {
    // A remainder of one column would be bound by latency, so the last blocks share it.
    const Index blocks = (last - i) / Depth - (Depth > 2 && last - i > Depth && (last - i) % Depth == 1);
    for (Index k = 0; k < blocks; ++k) block<Depth>(j, i + k, blocks);
    if constexpr (Depth > 1)
      if (i + blocks * Depth < last) strip<Depth - 1>(j, i + blocks * Depth, last);
  }

  /// The products of column 0 with the first five. So few sums would be bound by latency, so each is kept in two
  /// halves.
  COVARY_INLINE void first_of_five() {
    Requests next_tile = requests();
    Vec total[5][2] = {};
    for (Index i = 0; i < rows; i += 2 * kLanes) {
      COVARY_UNROLL
      for (int u = 0; u < 2; ++u) {
        if (!Weighted) next_tile.make();
        const Index at = i + u * kLanes;
        const Vec factor = in_register(weighed(load(data + at), at));
        COVARY_UNROLL
        for (int a = 0; a < 5; ++a) total[a][u] = fma(load(data + a * stride + at), factor, total[a][u]);
      }
    }
    COVARY_UNROLL
    for (int a = 0; a < 5; ++a) sums[a] += sum(total[a][0] + total[a][1]);
  }

  COVARY_INLINE void add_diagonal() {
    const Index ragged = width % 4;
    if (ragged == 1) width == 1 ? diagonal<1>(0) : first_of_five();
    if (ragged == 2) diagonal<2>(0);
    if (ragged == 3) diagonal<3>(0);
    for (Index j = ragged; j < width; j += 4) diagonal<4>(j);
  }

  COVARY_INLINE void add_part(Index part, Index parts) {
    if (part == parts - 1) add_diagonal();
    // A panel stays in the second-level cache while later columns go past it.
    const Index panel = parts == 1 ? 60 : 24;
    for (Index i = part * panel; i < width; i += parts * panel)
      for (Index j = width % 4; j < width; j += 4)
        if (j > i && j > 1) strip<kGramDepth>(j, i, j < i + panel ? j : i + panel);
  }
};

void gram(const Tile& tile, Index part, Index parts, double* sums) {
  Gram<false> products{tile.data, nullptr, tile.stride, tile.rows, tile.columns, sums, *tile.ahead};
  products.add_part(part, parts);
  *tile.ahead = products.ahead;
}

void weighted_gram(const Tile& tile, const double* weights, double* sums) {
  Gram<true> products{tile.data, weights, tile.stride, tile.rows, tile.columns, sums, *tile.ahead};
  products.add_part(0, 1);
}

/// Subtracts multiples of `pivot` from `Count` columns, and replaces each multiple by the new column's
/// product with `next`, the following pivot. `next` may be the first of the columns.
template <int Count>
COVARY_INLINE void reflect(double* columns, Index stride, Index rows, const double* pivot, const double* next,
                           double* multiples, Lookahead& ahead) {
  Vec multiple[Count];
  Vec total[Count][2] = {};
  COVARY_UNROLL
  for (int j = 0; j < Count; ++j) multiple[j] = splat(-multiples[j]);
  for (Index i = 0; i < rows; i += 2 * kLanes) {
    prefetch(ahead);
    COVARY_UNROLL
    for (int u = 0; u < 2; ++u) {
      const Index at = i + u * kLanes;
      const Vec along = load(pivot + at);
      Vec against;
      COVARY_UNROLL
      for (int j = 0; j < Count; ++j) {
        const Vec value = fma(along, multiple[j], load(columns + j * stride + at));
        store(columns + j * stride + at, value);
        if (j == 0) against = next == columns ? value : load(next + at);
        total[j][u] = fma(value, against, total[j][u]);
      }
    }
  }
  COVARY_UNROLL
  for (int j = 0; j < Count; ++j) multiples[j] = sum(total[j][0] + total[j][1]);
}

void householder(const Tile& tile, double* r) {
  const auto [data, stride, rows, width, lookahead] = tile;
  double products[kMaxPredictors + 2];
  for (Index j = 0; j < width; ++j) products[j] = 0;
  project_columns(tile, 0, data, products);
  Lookahead ahead = *lookahead;
  for (Index k = 0; k < width; ++k) {
    constexpr double kLeastSquares = 1e-280;  // less is rounding residue, whose inverse could overflow
    const bool negligible = products[k] < kLeastSquares;
    double& diagonal = r[k * width + k];
    const double norm = __builtin_copysign(__builtin_sqrt(diagonal * diagonal + products[k]), diagonal);
    const double head = diagonal + norm;
    const double factor = negligible ? 0 : 1 / (norm * head);
    if (!negligible) diagonal = -norm;
    for (Index j = k + 1; j < width; ++j) {
      products[j] = (head * r[j * width + k] + products[j]) * factor;
      r[j * width + k] -= products[j] * head;
    }
    const double* pivot = data + k * stride;
    const double* next = pivot + stride;
    Index j = k + 1;
    for (; j + 4 <= width; j += 4) reflect<4>(data + j * stride, stride, rows, pivot, next, products + j, ahead);
    for (; j + 2 <= width; j += 2) reflect<2>(data + j * stride, stride, rows, pivot, next, products + j, ahead);
    if (j < width) reflect<1>(data + j * stride, stride, rows, pivot, next, products + j, ahead);
  }
  *lookahead = ahead;
}
