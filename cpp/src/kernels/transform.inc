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

Inspection standardise(const Tile& tile, const double* const* values, const Axis* axes) {
  const auto [data, stride, rows, columns, lookahead] = tile;
  const Index first = values[0] ? 0 : 1;
  Lookahead ahead = *lookahead;
  Bits hash[kWays] = {};
  Mask usable = ~Mask{};
  Vec reach = {};
  for (Index i = 0; i < rows; i += kTurn) {
    Vec total[kWays] = {};  // not finite exactly when some value in the row is not
    for (Index j = first; j < columns; ++j) {
      // The scale is a power of two, so only the subtraction rounds.
      const Vec scale = splat(axes[j].scale), offset = -(splat(axes[j].shift) * scale);
      const double* from = values[j] + i;
      double* to = data + j * stride + i;
      prefetch(ahead);
      COVARY_UNROLL
      for (int u = 0; u < kWays; ++u) {
        const Vec value = in_register(load(from + u * kLanes)), working = fma(value, scale, offset);
        hash[u] = (hash[u] ^ (hash[u] >> 7)) + (Bits)value;
        total[u] += working;
        store(to + u * kLanes, working);
      }
    }
    COVARY_UNROLL
    for (int u = 0; u < kWays; ++u) {
      const Vec given = first == 0 ? load(data + i + u * kLanes) : splat(1);
      const Vec weight = (Vec)((Bits)given | (Bits)where(total[u] * 0.0 != 0.0, splat(-0.0)));
      usable &= weight > 0.0;
      reach = abs(total[u]) > reach ? abs(total[u]) : reach;
      store(data + i + u * kLanes, weight);
    }
  }
  *lookahead = ahead;
  Bits lanes = {};
  for (const Bits& part : hash) lanes = (lanes ^ (lanes >> 11)) + part;
  Inspection seen{0, 0, true};
  for (int k = 0; k < kLanes; ++k) {
    seen.checksum = (seen.checksum ^ (seen.checksum >> 29)) * 0x9e3779b97f4a7c15 + lanes[k];
    seen.reach = reach[k] > seen.reach ? reach[k] : seen.reach;
    seen.all_usable &= usable[k] != 0;
  }
  return seen;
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
  Vec least = splat(low), most = splat(high);
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec value = load(weights + i) > 0.0 ? load(values + i) : splat(kNaN);
    least = value < least ? value : least;
    most = value > most ? value : most;
  }
  for (int k = 0; k < kLanes; ++k) low = least[k] < low ? least[k] : low, high = most[k] > high ? most[k] : high;
}

bool read_codes(const double* codes, const double* weights, Index rows, double end, std::int32_t* out) {
  using Integers = std::int32_t __attribute__((vector_size(sizeof(Vec) / 2)));
  Mask unknown = {};
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec code = load(codes + i), used = load(weights + i) > 0.0 ? (code >= 0.0 ? code : splat(-2)) : splat(-1);
    const Vec known = used >= 0.0 ? (used < end ? used : splat(-1)) : splat(-1);
    unknown |= known != used;
    const Integers whole = __builtin_convertvector(known, Integers);
    std::memcpy(out + i, &whole, sizeof whole);
  }
  return sum(where(unknown, splat(1))) == 0;
}

double sum_logs(const double* values, Index rows) {
  Vec total = {};
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec value = load(values + i);
    total += where(value > 0.0, logarithm(value, kNatural));
  }
  return sum(total);
}
