// What deleting each row would do, from its residual and leverage.

/// Of a case of weight 1.
struct Residuals {
  Vec pearson, deviance;
};

template <Residuals (*residuals_of)(Vec link, Vec response)>
void influence(const Tile& tile, const RowFits& fits, const FitSummary& fit) {
  const auto [prior, weight, response, link, score] = fits;
  const auto [data, stride, rows, columns, lookahead] = tile;
  const auto [rank, df, dispersion_root, estimates_dispersion] = fit;
  const double fewer_df = df > 1 ? df - 1 : kNaN;
  const double per_term = 1 / rank;
  const double per_dispersion = 1 / dispersion_root;
  for (Index i = 0; i < rows; i += kLanes) {
    double* row = data + i;
    const Vec absent = load(prior + i) > 0.0 ? Vec{} : splat(kNaN);
    const Vec unit_leverage = load(row + kLeverage * stride);
    const Vec measured = unit_leverage * load(weight + i) + absent;
    const Vec h = measured > kFullLeverage ? splat(1) : measured;
    const Vec growth = 1.0 / (h < 1.0 ? 1.0 - h : splat(kNaN));
    const Vec size = sqrt(load(prior + i)) * per_dispersion + absent;
    const Residuals one_case = residuals_of(load(link + i), load(response + i));
    const Vec pearson = size * one_case.pearson;
    const Vec deviance = size * one_case.deviance;
    const Vec scaled_score = load(score + i) * per_dispersion;
    // The Pearson residual times the root of the leverage. It comes from the score, since far out on the link the
    // first overflows as the second underflows.
    const Vec moved = scaled_score * sqrt(unit_leverage);
    const Vec deleted = moved * growth;
    const Vec standardised = deviance * sqrt(growth);
    Vec ratio = splat(1);  // the dispersion's root with the row, over that without it
    Vec studentised;
    if (estimates_dispersion) {
      const Vec left = df - standardised * standardised;
      ratio = sqrt(fewer_df / (left < 0.0 ? Vec{} : left));
      studentised = standardised * ratio;
    } else {
      studentised = sqrt(deviance * deviance + moved * deleted) * (deviance < 0.0 ? splat(-1) : splat(1));
    }
    store(row + kPearson * stride, pearson);
    store(row + kLeverage * stride, h);
    store(row + kStandardised * stride, standardised);
    store(row + kStudentised * stride, studentised);
    store(row + kCooksDistance * stride, deleted * deleted * per_term);
    store(row + kDffits * stride, deleted * ratio);
    const Vec pull = scaled_score * growth * ratio;
    for (Index k = kDfbetas; k < columns; ++k) store(row + k * stride, load(row + k * stride) * pull);
  }
}
