// Least squares for many bootstrap draws at once, a draw to each lane.

/// By L D L' without pivoting, which is safe because each draw's products are near the identity.
void solve_draws(const Tile& products, Index width) {
  const Index last = width - 1;
  const Index stride = products.stride;
  for (Index lane = 0; lane < products.rows; lane += kLanes) {
    const auto at = [=, data = products.data + lane](Index i, Index j) {
      return data + packed_place(i, j, width) * stride;
    };
    constexpr double kLeastShareLeft = 1e-5;  // a smaller pivot has lost five digits
    Vec least[kMostDrawnColumns];
    for (Index j = 0; j < width; ++j) {
      const Vec square = load(at(j, j));
      least[j] = kLeastShareLeft * (j == last ? square : square > 1.0 ? square : splat(1));
    }
    Mask is_sound = Vec{} == Vec{};
    for (Index j = 0; j < width; ++j) {
      const Vec pivot = load(at(j, j));
      const Vec inverse = 1.0 / pivot;
      is_sound &= pivot > least[j];
      for (Index k = j + 1; k < width; ++k) {
        const Vec multiple = load(at(k, j)) * inverse;
        for (Index i = k; i < width; ++i) store(at(i, k), fma(load(at(i, j)), -multiple, load(at(i, k))));
        store(at(k, j), multiple);
      }
    }
    for (Index j = last - 1; j >= 0; --j) {
      Vec coefficient = load(at(last, j));
      for (Index k = j + 1; k < last; ++k) coefficient = fma(load(at(k, j)), -load(at(last, k)), coefficient);
      store(at(last, j), coefficient);
    }
    store(at(last, last), where(is_sound, load(at(last, last))));
  }
}
