// From loaded inputs to the model's columns in working units.
void apply_logarithm(const double* values, Index rows, const LogBase base, double* out) {
  for (Index i = 0; i < rows; i += kLanes) store(out + i, logarithm(load(values + i), base));
}

void apply(const Step& step, const double* a, const double* b, Index rows, double* __restrict out) {
  const double value = step.value;
#define COVARY_EACH(expression)                           \
  for (Index i = 0; i < rows; ++i) out[i] = (expression); \
  return
  switch (step.operation) {
      // clang-format off
    case Operation::input: return;
    case Operation::constant: COVARY_EACH(value);
    case Operation::copy: COVARY_EACH(a[i]);
    case Operation::equals: COVARY_EACH(a[i] == value ? 1.0 : 0.0);
    case Operation::add: COVARY_EACH(a[i] + b[i]);
    case Operation::subtract: COVARY_EACH(a[i] - b[i]);
    case Operation::interact:
    case Operation::multiply: COVARY_EACH(a[i] * b[i]);
    case Operation::divide: COVARY_EACH(a[i] / b[i]);
    case Operation::power: COVARY_EACH(__builtin_pow(a[i], b[i]));
    case Operation::negate: COVARY_EACH(-a[i]);
    case Operation::abs: COVARY_EACH(__builtin_fabs(a[i]));
    case Operation::sqrt: COVARY_EACH(__builtin_sqrt(a[i]));
    case Operation::exp: COVARY_EACH(__builtin_exp(a[i]));
    case Operation::log1p: COVARY_EACH(__builtin_log1p(a[i]));
    case Operation::log: return apply_logarithm(a, rows, kNatural, out);
    case Operation::log2: return apply_logarithm(a, rows, kBinary, out);
    case Operation::log10: return apply_logarithm(a, rows, kDecimal, out);
      // clang-format on
  }
#undef COVARY_EACH
}

/// Takes kTurn rows to working units, a column at a time.
struct Standardiser {
  Bits hash[kWays] = {};
  Vec total[kWays] = {};  ///< Not finite exactly when some value in the row is not.

  COVARY_INLINE void take(int way, Vec value, Vec scale, Vec offset, double* to) {
    const Vec working = fma(value, scale, offset);  // the scale is a power of two, so only the subtraction rounds
    hash[way] = (hash[way] ^ (hash[way] >> 7)) + (Bits)value;
    total[way] += working;
    store(to + way * kLanes, working);
  }

  COVARY_INLINE void column(const double* from, const Scaling& scaling, double* to) {
    const Vec scale = splat(scaling.scale);
    const Vec offset = splat(scaling.offset);
    // Columns are too many for the processor to follow by itself.
    COVARY_UNROLL
    for (Index i = 0; i < kTurn; i += kCacheLine / sizeof(double)) __builtin_prefetch(from + kTurn + i);
    COVARY_UNROLL
    for (int u = 0; u < kWays; ++u) take(u, in_register(load(from + u * kLanes)), scale, offset, to);
  }

  /// Two columns of a row-major array, or only the second of them.
  template <class T, bool Both>
  COVARY_INLINE void two_columns(const std::byte* from, Index row_bytes, const Scaling* scalings, double* to,
                                 Index stride) {
    const Vec scale[] = {splat(scalings[0].scale), splat(scalings[1].scale)};
    const Vec offset[] = {splat(scalings[0].offset), splat(scalings[1].offset)};
    COVARY_UNROLL
    for (int u = 0; u < kWays; ++u, from = in_register(from + kLanes * row_bytes)) {
      Vec left, right;
      load_two_columns<T>(from, row_bytes, left, right);
      if (Both) take(u, left, scale[0], offset[0], to);
      take(u, right, scale[1], offset[1], to + stride);
    }
  }

  /// The hash of the rows since the last call.
  COVARY_INLINE Bits take_hash() {
    Bits lanes = {};
    COVARY_UNROLL
    for (Bits& part : hash) {
      lanes += part;
      lanes ^= lanes >> 11;
      part = Bits{};
    }
    return lanes;
  }
};

template <class T>
Inspection standardise_as(const Tile& tile, const double* const* values, const RowMajor leading,
                          const Scaling* scalings, Index position) {
  const auto [data, stride, rows, columns, lookahead] = tile;
  const bool has_weights = values[0];
  Lookahead ahead = *lookahead;
  Standardiser turn{};
  Mask usable = ~Mask{};
  Vec farthest = {};
  Bits checksum = {};
  for (Index i = 0; i < rows; i += kTurn) {
    COVARY_UNROLL
    for (Vec& total : turn.total) total = Vec{};
    if (has_weights) {
      prefetch(ahead);
      turn.column(values[0] + i, scalings[0], data + i);
    }
    const std::byte* from = static_cast<const std::byte*>(leading.data) + i * leading.stride;
    double* to = data + stride + i;
    Index j = 1;
    for (; j < leading.columns; j += 2, from += 2 * sizeof(T), to += 2 * stride) {
      prefetch(ahead);
      prefetch(ahead);
      turn.two_columns<T, true>(from, leading.stride, scalings + j, to, stride);
    }
    if (j == leading.columns) {
      prefetch(ahead);
      turn.two_columns<T, false>(from - sizeof(T), leading.stride, scalings + j - 1, to - stride, stride);
      ++j;
      to += stride;
    }
    for (; j < columns; ++j, to += stride) {
      prefetch(ahead);
      turn.column(values[j] + i, scalings[j], to);
    }
    COVARY_UNROLL
    for (int u = 0; u < kWays; ++u) {
      const Vec given = has_weights ? load(data + i + u * kLanes) : splat(1);
      const Vec total = turn.total[u];
      const Vec weight = (Vec)((Bits)given | (Bits)where(total * 0.0 != 0.0, splat(-0.0)));
      usable &= weight > 0.0;
      farthest = abs(total) > farthest ? abs(total) : farthest;
      store(data + i + u * kLanes, weight);
    }
    if (const Index end = i + kTurn; end % kHashedRows == 0 || end == rows)
      checksum += turn.take_hash() * std::uint64_t(2 * (position + i / kHashedRows * kHashedRows) + 1);
  }
  *lookahead = ahead;
  Inspection seen{0, 0, true};
  for (int k = 0; k < kLanes; ++k) {
    seen.checksum = seen.checksum * 0x9e3779b97f4a7c15 + checksum[k];
    seen.farthest = farthest[k] > seen.farthest ? farthest[k] : seen.farthest;
    seen.all_usable &= usable[k] != 0;
  }
  return seen;
}

Inspection standardise(const Tile& tile, const double* const* values, const RowMajor& leading, const Scaling* scalings,
                       Index position) {
  return (leading.type == Type::float64 ? standardise_as<double> : standardise_as<float>)(tile, values, leading,
                                                                                          scalings, position);
}

void weigh(const Tile& tile) {
  const auto [data, stride, rows, columns, lookahead] = tile;
  for (Index i = 0; i < rows; i += kTurn) {
    Vec root[kWays];
    COVARY_UNROLL
    for (int u = 0; u < kWays; ++u) store(data + i + u * kLanes, root[u] = sqrt(load(data + i + u * kLanes)));
    for (Index j = 1; j < columns; ++j) {
      double* at = data + j * stride + i;
      COVARY_UNROLL
      for (int u = 0; u < kWays; ++u) store(at + u * kLanes, load(at + u * kLanes) * root[u]);
    }
  }
}

void widen_range(const double* values, const double* weights, Index rows, double& low, double& high) {
  Vec least = splat(low);
  Vec most = splat(high);
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec value = load(weights + i) > 0.0 ? load(values + i) : splat(kNaN);
    least = value < least ? value : least;
    most = value > most ? value : most;
  }
  for (int k = 0; k < kLanes; ++k) {
    low = least[k] < low ? least[k] : low;
    high = most[k] > high ? most[k] : high;
  }
}

bool read_codes(const double* codes, const double* weights, Index rows, double end, std::int32_t* out) {
  using Integers = std::int32_t __attribute__((vector_size(sizeof(Vec) / 2)));
  Mask unknown = {};
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec code = load(codes + i);
    const Vec used = load(weights + i) > 0.0 ? (code >= 0.0 ? code : splat(-2)) : splat(-1);
    const Vec known = used >= 0.0 ? (used < end ? used : splat(-1)) : splat(-1);
    unknown |= known != used;
    const Integers whole = __builtin_convertvector(known, Integers);
    std::memcpy(out + i, &whole, sizeof whole);
  }
  return sum(where(unknown, splat(1))) == 0;
}

// The exponents are added and the mantissas multiplied, which leaves one logarithm for many values.
double sum_logs(const double* values, Index rows) {
  Vec total = {};
  for (Index first = 0; first < rows; first += 256 * kLanes) {
    Vec product = splat(1);
    Vec exponents = {};
    for (Index i = first; i < rows && i < first + 256 * kLanes; i += kLanes) {
      const Vec value = load(values + i);
      const auto [exponent, mantissa] = split(value > 0.0 ? value : splat(1));
      exponents += exponent;
      product *= mantissa;
    }
    total += fma(exponents, splat(kLn2High + kLn2Low), logarithm(product, kNatural));
  }
  return sum(total);
}
