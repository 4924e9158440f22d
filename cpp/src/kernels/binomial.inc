// The binomial family, with the logit link. Everything is written in e = exp(-|link|), so neither tail loses digits.

LikelihoodSums binomial_scores(const ScoreColumns& columns, Index rows) {
  const auto [link, response, prior, weight_out, score_out] = columns;
  Vec deviance = {}, trials = {}, events = {}, non_binary = {};
  // Short loops let the processor overlap the long chains of successive vectors.
  for (Index first = 0; first < rows; first += kRowGroup) {
    Vec tails[kRowGroup / kLanes];
    for (Index k = 0; k < kRowGroup / kLanes; ++k) tails[k] = exp_of_minus_abs(load(link + first + k * kLanes));
    for (Index k = 0; k < kRowGroup / kLanes; ++k)
      deviance = fma(load(prior + first + k * kLanes), log_one_plus(tails[k]), deviance);
    for (Index k = 0, i = first; k < kRowGroup / kLanes; ++k, i += kLanes) {
      const Vec y = load(response + i);
      const Vec weight = load(prior + i);
      const Vec sign = y + y - 1.0;
      const Vec margin = sign * load(link + i);
      const Vec larger = 1.0 / (1.0 + tails[k]);  // of p and 1 - p
      const Vec smaller = tails[k] * larger;
      const Mask wrong = margin < 0.0;
      deviance -= where(wrong, weight * margin);
      trials += weight;
      events = fma(weight, y, events);
      non_binary += abs(y * (1.0 - y));
      store(score_out + i, sign * weight * (wrong ? larger : smaller));
      store(weight_out + i, weight * larger * smaller);
    }
  }
  return {.deviance = 2 * sum(deviance), .weight = sum(trials), .response = sum(events), .invalid = sum(non_binary)};
}

void inverse_logit(double* link, Index rows) {
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec value = load(link + i);
    const Vec tail = exp_of_minus_abs(value);
    store(link + i, (value < 0.0 ? tail : splat(1)) / (1.0 + tail));
  }
}

COVARY_INLINE Residuals binomial_residuals(Vec link, Vec response) {
  const Vec sign = response + response - 1.0;
  const Vec margin = sign * link;
  const Vec root = exp_of_minus_abs(margin * 0.5);
  const Mask wrong = margin < 0.0;
  return {.pearson = sign * (wrong ? 1.0 / root : root),
          .deviance = sign * sqrt(2.0 * (log_one_plus(root * root) - where(wrong, margin)))};
}

constexpr FamilyKernels kBinomialKernels{
    .scores = binomial_scores, .inverse_link = inverse_logit, .influence = influence<binomial_residuals>};
