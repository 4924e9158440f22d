// The logistic likelihood. Everything is written in e = exp(-|link|), so neither tail loses digits.
LogisticSums logistic(double* link, const double* response, double* weights, Index rows) {
  Vec deviance = {}, trials = {}, events = {}, non_binary = {};
  // Short loops let the processor overlap the long chains of successive vectors.
  for (Index first = 0; first < rows; first += kRowGroup) {
    Vec tails[kRowGroup / kLanes];
    for (Index k = 0; k < kRowGroup / kLanes; ++k) tails[k] = exp_of_minus_abs(load(link + first + k * kLanes));
    for (Index k = 0; k < kRowGroup / kLanes; ++k)
      deviance = fma(load(weights + first + k * kLanes), log_one_plus(tails[k]), deviance);
    for (Index k = 0, i = first; k < kRowGroup / kLanes; ++k, i += kLanes) {
      const Vec y = load(response + i), weight = load(weights + i), sign = y + y - 1.0;
      const Vec margin = sign * load(link + i), larger = 1.0 / (1.0 + tails[k]), smaller = tails[k] * larger;
      const Mask wrong = margin < 0.0;
      deviance -= where(wrong, weight * margin);
      trials += weight;
      events = fma(weight, y, events);
      non_binary += abs(y * (1.0 - y));
      store(link + i, sign * weight * (wrong ? larger : smaller));
      store(weights + i, weight * larger * smaller);
    }
  }
  return {2 * sum(deviance), sum(trials), sum(events), sum(non_binary)};
}

void inverse_logit(double* link, Index rows) {
  for (Index i = 0; i < rows; i += kLanes) {
    const Vec value = load(link + i), tail = exp_of_minus_abs(value);
    store(link + i, (value < 0.0 ? tail : splat(1)) / (1.0 + tail));
  }
}
