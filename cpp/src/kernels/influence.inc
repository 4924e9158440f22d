// What deleting each row would do, from its residual and leverage.
void influence(const Tile& tile, const double* prior, const double* score, const FitSummary& fit) {
  const auto [data, stride, rows, columns, lookahead] = tile;
  const auto [rank, df, dispersion_root, is_logistic] = fit;
  const double fewer_df = df > 1 ? df - 1 : kNaN, per_term = 1 / rank, per_dispersion = 1 / dispersion_root;
  for (Index i = 0; i < rows; i += kLanes) {
    double* row = data + i;
    const Vec absent = load(prior + i) > 0.0 ? Vec{} : splat(kNaN), measured = load(row + stride) + absent;
    const Vec h = measured > kFullLeverage ? splat(1) : measured, growth = 1.0 / (h < 1.0 ? 1.0 - h : splat(kNaN));
    const Vec pearson = load(row) + absent, deviance = load(row + 2 * stride), deleted = pearson * growth;
    const Vec standard = deviance * sqrt(growth), left = df - standard * standard;
    // The residual standard deviation with the row, over that without it.
    const Vec ratio = is_logistic ? splat(1) : sqrt(fewer_df / (left < 0.0 ? Vec{} : left));
    Vec student = standard * ratio;
    if (is_logistic)
      student = sqrt(deviance * deviance + h * pearson * deleted) * (deviance < 0.0 ? splat(-1) : splat(1));
    store(row, pearson);
    store(row + stride, h);
    store(row + 2 * stride, standard);
    store(row + 3 * stride, student);
    store(row + 4 * stride, deleted * deleted * h * per_term);
    store(row + 5 * stride, deleted * ratio * sqrt(h));
    const Vec pull = load(score + i) * per_dispersion * growth * ratio;
    for (Index k = 6; k < columns; ++k) store(row + k * stride, load(row + k * stride) * pull);
  }
}
