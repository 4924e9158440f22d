// What deleting each row would do, from its residual and leverage.
struct Residuals {
  Vec pearson, deviance;
};

/// Of a case of weight 1.
COVARY_INLINE Residuals logistic_residuals(Vec link, Vec response) {
  const Vec sign = response + response - 1.0, margin = sign * link, root = exp_of_minus_abs(margin * 0.5);
  const Mask wrong = margin < 0.0;
  return {sign * (wrong ? 1.0 / root : root), sign * sqrt(2.0 * (log_one_plus(root * root) - where(wrong, margin)))};
}

void influence(const Tile& tile, const RowFits& fits, const FitSummary& fit) {
  const auto [prior, weight, response, link, score] = fits;
  const auto [data, stride, rows, columns, lookahead] = tile;
  const auto [rank, df, dispersion_root, is_logistic] = fit;
  const double fewer_df = df > 1 ? df - 1 : kNaN, per_term = 1 / rank, per_dispersion = 1 / dispersion_root;
  for (Index i = 0; i < rows; i += kLanes) {
    double* row = data + i;
    const Vec absent = load(prior + i) > 0.0 ? Vec{} : splat(kNaN), reach = load(row + stride);
    const Vec measured = reach * load(weight + i) + absent;
    const Vec h = measured > kFullLeverage ? splat(1) : measured, growth = 1.0 / (h < 1.0 ? 1.0 - h : splat(kNaN));
    const Vec size = sqrt(load(prior + i)) * per_dispersion + absent, gap = load(response + i) - load(link + i);
    const Residuals own = is_logistic ? logistic_residuals(load(link + i), load(response + i)) : Residuals{gap, gap};
    const Vec pearson = size * own.pearson, deviance = size * own.deviance;
    // The Pearson residual times the root of the leverage. Far out on the link, one overflows as the other underflows.
    const Vec scaled_score = load(score + i) * per_dispersion, moved = scaled_score * sqrt(reach),
              deleted = moved * growth;
    const Vec standard = deviance * sqrt(growth), left = df - standard * standard;
    // The residual standard deviation with the row, over that without it.
    const Vec ratio = is_logistic ? splat(1) : sqrt(fewer_df / (left < 0.0 ? Vec{} : left));
    Vec student = standard * ratio;
    if (is_logistic) student = sqrt(deviance * deviance + moved * deleted) * (deviance < 0.0 ? splat(-1) : splat(1));
    store(row, pearson);
    store(row + stride, h);
    store(row + 2 * stride, standard);
    store(row + 3 * stride, student);
    store(row + 4 * stride, deleted * deleted * per_term);
    store(row + 5 * stride, deleted * ratio);
    const Vec pull = scaled_score * growth * ratio;
    for (Index k = 6; k < columns; ++k) store(row + k * stride, load(row + k * stride) * pull);
  }
}
