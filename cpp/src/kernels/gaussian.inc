// The Gaussian family, with the identity link.

LikelihoodSums gaussian_scores(const ScoreColumns& columns, Index rows) {
  const auto [link, response, prior, weight_out, score_out] = columns;
  Vec deviance = {}, total_weight = {}, total_response = {};
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec y = load(response + i);
    const Vec weight = load(prior + i);
    const Vec residual = y - load(link + i);
    const Vec score = weight * residual;
    deviance = fma(score, residual, deviance);
    total_weight += weight;
    total_response = fma(weight, y, total_response);
    store(score_out + i, score);
    store(weight_out + i, weight);
  }
  return {.deviance = sum(deviance), .weight = sum(total_weight), .response = sum(total_response)};
}

void inverse_identity(double*, Index) {}

COVARY_INLINE Residuals gaussian_residuals(Vec link, Vec response) {
  return {.pearson = response - link, .deviance = response - link};
}

constexpr FamilyKernels kGaussianKernels{
    .scores = gaussian_scores, .inverse_link = inverse_identity, .influence = influence<gaussian_residuals>};
