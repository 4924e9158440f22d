// From the caller's bytes to columns of doubles.
template <class T>
COVARY_INLINE T read(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

COVARY_INLINE double double_from_bits(std::uint64_t bits) { return __builtin_bit_cast(double, bits); }

template <class T>
COVARY_INLINE double to_double(T value, double origin) {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // Each half converts exactly, by being placed in a mantissa, so the only rounding follows the origin.
    constexpr std::uint64_t kSign = std::is_signed_v<T> ? 1ull << 63 : 0;
    const std::uint64_t bits = std::uint64_t(value) ^ kSign;
    const double high = double_from_bits(bits >> 32 | 0x4530000000000000) - (0x1p84 + double(kSign));
    return (high - origin) + (double_from_bits((bits & 0xffffffff) | 0x4330000000000000) - 0x1p52);
  } else {
    return double(value);
  }
}

template <class T, bool Nullable>
COVARY_INLINE void convert_run(const std::byte* from, Index stride, Index rows, T null, double origin,
                               double* __restrict out) {
  for (Index i = 0; i < rows; ++i) {
    const T value = read<T>(from + i * stride);
    const double converted = to_double(value, origin);
    out[i] = Nullable && value == null ? kNaN : converted;
  }
}

template <class T, bool Nullable = false>
void convert_as(const Chunk& chunk, const Encoding& encoding, double origin, double* out) {
  if constexpr (!Nullable && std::is_integral_v<T> && std::is_signed_v<T>)
    if (encoding.null_value) return convert_as<T, true>(chunk, encoding, origin, out);
  const T null = Nullable ? T(*encoding.null_value) : T{};
  if (chunk.stride == sizeof(T))
    convert_run<T, Nullable>(chunk.data, sizeof(T), chunk.rows, null, origin, out);
  else
    convert_run<T, Nullable>(chunk.data, chunk.stride, chunk.rows, null, origin, out);
}

template <bool IsBoolean>
void convert_bytes(const Chunk& chunk, double* out) {
  const std::byte* data = chunk.data;
  const Index rows = chunk.rows;
  const Index stride = chunk.stride;
  Index i = 0;
  for (; stride == 1 && i + kTurn <= rows; i += kTurn) {
    COVARY_UNROLL
    for (Index k = i; k < i + kTurn; k += kLanes) {
      const Vec values = load_bytes(data + k);
      store(out + k, IsBoolean ? (values < splat(1) ? values : splat(1)) : values);
    }
  }
  for (; i < rows; ++i) out[i] = IsBoolean ? double(data[i * stride] != std::byte{0}) : double(data[i * stride]);
}

void convert_half(const Chunk& chunk, double* out) {
  for (Index i = 0; i < chunk.rows; ++i) {
    const std::uint64_t bits = read<std::uint16_t>(chunk.data + i * chunk.stride);
    const double moved = double_from_bits((bits & 0x7fff) << 42);
    const double size = (bits & 0x7c00) != 0x7c00 ? moved * 0x1p1008 : (bits & 0x3ff) ? kNaN : kInfinity;
    out[i] = bits & 0x8000 ? -size : size;
  }
}

/// Little-endian two's complement. A negative value is summed as its complement, so nothing cancels.
void convert_decimal(const Chunk& chunk, int words, double* out) {
  for (Index i = 0; i < chunk.rows; ++i) {
    const std::byte* value = chunk.data + i * chunk.stride;
    const bool negative = read<std::int64_t>(value + 8 * (words - 1)) < 0;
    double size = 0;
    for (int k = words - 1; k >= 0; --k)
      size = size * 0x1p64 + double(read<std::uint64_t>(value + 8 * k) ^ (negative ? ~0ull : 0));
    out[i] = negative ? -(size + 1) : size;
  }
}

void convert_bits(const Chunk& chunk, double* out) {
  for (Index i = 0, bit = chunk.bit_offset; i < chunk.rows; ++i, ++bit)
    out[i] = (unsigned(chunk.data[bit >> 3]) >> (bit & 7)) & 1;
}

void convert_values(const Chunk& chunk, const Encoding& encoding, double origin, double* out) {
  switch (encoding.type) {
      // clang-format off
    case Type::float64: return convert_as<double>(chunk, encoding, origin, out);
    case Type::float32: return convert_as<float>(chunk, encoding, origin, out);
    case Type::int64: return convert_as<std::int64_t>(chunk, encoding, origin, out);
    case Type::int32: return convert_as<std::int32_t>(chunk, encoding, origin, out);
    case Type::int16: return convert_as<std::int16_t>(chunk, encoding, origin, out);
    case Type::int8: return convert_as<std::int8_t>(chunk, encoding, origin, out);
    case Type::uint64: return convert_as<std::uint64_t>(chunk, encoding, origin, out);
    case Type::uint32: return convert_as<std::uint32_t>(chunk, encoding, origin, out);
    case Type::uint16: return convert_as<std::uint16_t>(chunk, encoding, origin, out);
    case Type::uint8: return convert_bytes<false>(chunk, out);
    case Type::boolean: return convert_bytes<true>(chunk, out);
    case Type::float16: return convert_half(chunk, out);
    case Type::decimal128: return convert_decimal(chunk, 2, out);
    case Type::decimal256: return convert_decimal(chunk, 4, out);
    case Type::bit: return convert_bits(chunk, out);
      // clang-format on
  }
}

COVARY_INLINE void apply_mask(const std::uint8_t* mask, Index stride, Index rows, double* __restrict out) {
  for (Index i = 0; i < rows; ++i) out[i] += mask[i * stride] ? kNaN : 0.0;
}

void convert(const Chunk& chunk, const Encoding& encoding, double origin, double* out) {
  const double divisor = encoding.divisor;
  const Index rows = chunk.rows;
  convert_values(chunk, encoding, origin * divisor, out);
  if (divisor != 1)
    for (Index i = 0; i < rows; ++i) out[i] /= divisor;
  if (chunk.mask && chunk.mask_stride == 1)
    apply_mask(chunk.mask, 1, rows, out);
  else if (chunk.mask)
    apply_mask(chunk.mask, chunk.mask_stride, rows, out);
}

/// Two adjacent values from each of kLanes / 2 places, `step` bytes apart.
template <class T>
COVARY_INLINE Vec load_twos_as(const std::byte* from, Index step) {
  if constexpr (std::is_same_v<T, double>) {
    return load_twos(from, step);
  } else {
    std::uint64_t __attribute__((vector_size(sizeof(Vec) / 2))) twos = {};
    COVARY_UNROLL
    for (int k = 0; k < kLanes / 2; ++k) twos[k] = read<std::uint64_t>(from + k * step);
    return load_floats(&twos);
  }
}

/// A vector of rows from each of two adjacent columns of a row-major array.
template <class T>
COVARY_INLINE void load_two_columns(const std::byte* from, Index stride, Vec& left, Vec& right) {
  left = load_twos_as<T>(from, 2 * stride);
  right = load_twos_as<T>(from + stride, 2 * stride);
  butterfly<1>(left, right);
}

template <class T>
void transpose_as(const std::byte* from, Index stride, Index rows, Index columns, double* out, Index out_stride) {
  constexpr Index kBand = 8;  // rows that fill a cache line of each column
  Index i = 0;
  for (; columns >= 2 && i + kBand <= rows; i += kBand) {  // vectors take two columns at once
    for (Index next = 0; next < columns; next += 2) {
      const Index j = next + 2 <= columns ? next : columns - 2;  // the last two may overlap
      Vec left[kBand / kLanes], right[kBand / kLanes];
      COVARY_UNROLL
      for (int u = 0; u < kBand / kLanes; ++u)
        load_two_columns<T>(from + (i + u * kLanes) * stride + j * Index(sizeof(T)), stride, left[u], right[u]);
      COVARY_UNROLL
      for (int u = 0; u < kBand / kLanes; ++u) store(out + j * out_stride + i + u * kLanes, left[u]);
      COVARY_UNROLL
      for (int u = 0; u < kBand / kLanes; ++u) store(out + (j + 1) * out_stride + i + u * kLanes, right[u]);
    }
  }
  for (; i < rows; ++i)
    for (Index j = 0; j < columns; ++j) out[j * out_stride + i] = read<T>(from + i * stride + j * Index(sizeof(T)));
}

void transpose(const RowMajor& from, Index rows, double* out, Index out_stride) {
  (from.type == Type::float64 ? transpose_as<double> : transpose_as<float>)(static_cast<const std::byte*>(from.data),
                                                                            from.stride, rows, from.columns, out,
                                                                            out_stride);
}
