// Operations on one native vector.
using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vec))));
using Mask = decltype(Vec{} < Vec{});

/// Independent vectors per loop turn, enough to hide the latency of an addition.
constexpr int kWays = 4;
constexpr Index kTurn = kWays * kLanes;
static_assert(kRowGroup % kTurn == 0);

COVARY_INLINE Vec load(const void* from) {
  Vec v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
COVARY_INLINE void store(double* to, Vec v) {
  typedef double Unaligned __attribute__((vector_size(sizeof(Vec)), aligned(8)));
  *reinterpret_cast<Unaligned*>(to) = v;
}
COVARY_INLINE Vec splat(double x) { return x - Vec{}; }
COVARY_INLINE Vec where(Mask condition, Vec v) { return (Vec)((Mask)v & condition); }
COVARY_INLINE Vec abs(Vec v) { return (Vec)((Bits)v & (~0ull >> 1)); }

/// Keeps a loaded value in a register, where the compiler would otherwise load it at each use.
COVARY_INLINE Vec in_register(Vec v) {
#if defined(__x86_64__) && !defined(__clang__)
  asm("" : "+v"(v));
#endif
  return v;
}

/// Keeps a running address in one register, where the compiler would otherwise hold each of its values in memory.
COVARY_INLINE const std::byte* in_register(const std::byte* address) {
  asm("" : "+r"(address));
  return address;
}

template <int Step, int Upper, int... Lane>
COVARY_INLINE Vec interleave(Vec a, Vec b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (Lane + Upper * Step + ((Lane & Step) ? kLanes - Step : 0))...);
#else
  return __builtin_shuffle(a, b, Mask{(Lane + Upper * Step + ((Lane & Step) ? kLanes - Step : 0))...});
#endif
}

/// Exchanges the odd groups of `Step` lanes in a with the even groups in b.
template <int Step>
COVARY_INLINE void butterfly(Vec& a, Vec& b) {
  const Vec lower = interleave<Step, 0>(a, b, std::make_integer_sequence<int, kLanes>{});
  b = interleave<Step, 1>(a, b, std::make_integer_sequence<int, kLanes>{});
  a = lower;
}

template <int Step = 1>
COVARY_INLINE void transpose_square(Vec (&square)[kLanes]) {
  if constexpr (Step < kLanes) {
    COVARY_UNROLL
    for (int i = 0; i < kLanes; ++i)
      if (!(i & Step)) butterfly<Step>(square[i], square[i + Step]);
    transpose_square<2 * Step>(square);
  }
}

template <int Step>
COVARY_INLINE Vec fold(Vec a, Vec b) {
  butterfly<Step>(a, b);
  return a + b;
}

template <int Step = 1>
COVARY_INLINE double sum(Vec v) {
  if constexpr (Step == kLanes)
    return v[0];
  else
    return sum<2 * Step>(fold<Step>(v, v));
}

/// Adds the sum of each vector to its own entry of `to`.
template <int Lanes = kLanes>
COVARY_INLINE void add_four_sums(double* to, Vec a, Vec b, Vec c, Vec d) {
  const Vec ab = fold<1>(a, b);
  const Vec cd = fold<1>(c, d);
  if constexpr (Lanes == 2) {
    store(to, load(to) + ab);
    store(to + 2, load(to + 2) + cd);
  } else if constexpr (Lanes == 4) {
    store(to, load(to) + fold<Lanes / 2>(ab, cd));
  } else {
    const Vec halves = fold<Lanes / 4>(ab, cd);
    const Vec sums = fold<Lanes / 2>(halves, halves);
    for (int i = 0; i < 4; ++i) to[i] += sums[i];
  }
}

COVARY_INLINE bool is_pending(const Lookahead& ahead) { return ahead.span.at < ahead.span.end; }

COVARY_INLINE std::uint32_t lines_in(const Lookahead::Span& span) {
  return std::uint32_t(double(Index(span.end - span.at - 1)) / double(Index(span.step))) + 1;
}

COVARY_INLINE std::uint32_t pending_lines(Lookahead ahead) {
  std::uint32_t lines = 0;
  for (; is_pending(ahead); ahead.span = *ahead.next++) lines += lines_in(ahead.span);
  return lines;
}

COVARY_INLINE void prefetch(Lookahead& ahead) {
  if (!is_pending(ahead)) return;
  __builtin_prefetch(reinterpret_cast<const void*>(ahead.span.at), 0, 2);
  ahead.span.at += ahead.span.step;
  if (!is_pending(ahead)) [[unlikely]]
    ahead.span = *ahead.next++;
}

/// The requests of one loop that is too tight for a branch. It makes one every turn, and most repeat the one before,
/// since memory could not keep up with a new line each time.
struct Requests {
  static constexpr int kFractionBits = 8;
  std::uintptr_t first;
  std::uintptr_t step;
  std::uintptr_t pace = 0;
  std::uintptr_t progress = 0;

  /// Takes `lines` of the current span; or what is left of it, if that is not enough for two. With nothing pending,
  /// it asks for `idle`, which should be in cache.
  COVARY_INLINE static Requests take(Lookahead& ahead, std::uint32_t lines, std::uint32_t turns, const void* idle) {
    if (!is_pending(ahead)) return {std::uintptr_t(idle), 0};
    const auto [at, end, step] = ahead.span;
    if (end - at < 2 * lines * step) lines = lines_in(ahead.span);
    lines = lines < turns ? lines : turns;
    ahead.span.at += lines * step;
    if (!is_pending(ahead)) ahead.span = *ahead.next++;
    return {at, step, ((lines << kFractionBits) + turns - 1) / turns};
  }
  COVARY_INLINE void make() {
    __builtin_prefetch(reinterpret_cast<const void*>(first + (progress >> kFractionBits) * step), 0, 2);
    progress += pace;
  }
};
