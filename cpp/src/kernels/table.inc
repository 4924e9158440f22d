// Included once per instruction set, after it has defined Vec and the few operations that need intrinsics.
namespace {
#include "kernels/vector.inc"

#include "kernels/elementary.inc"

#include "kernels/draws.inc"
#include "kernels/influence.inc"
#include "kernels/inversions.inc"
#include "kernels/load.inc"
#include "kernels/pairs.inc"
#include "kernels/products.inc"
#include "kernels/refine.inc"
#include "kernels/transform.inc"
#include "kernels/triangle.inc"

#include "kernels/rolling.inc"

// The families, which build on influence.inc.
#include "kernels/binomial.inc"
#include "kernels/gaussian.inc"
}  // namespace

extern const Kernels table;
constexpr Kernels table{.name = kName,
                        .convert = convert,
                        .transpose = transpose,
                        .apply = apply,
                        .standardise = standardise,
                        .weigh = weigh,
                        .widen_range = widen_range,
                        .read_codes = read_codes,
                        .sum_logs = sum_logs,
                        .pair_sums = pair_sums,
                        .weighted_pair_sums = weighted_pair_sums,
                        .huber_sums = huber_sums,
                        .deming_sums = deming_sums,
                        .exact_residuals = exact_residuals,
                        .combine = combine,
                        .multiply = multiply,
                        .row_squares = row_squares,
                        .sum_rows = sum_rows,
                        .digit_inversions = digit_inversions,
                        .project_columns = project_columns,
                        .project = project,
                        .gram = gram,
                        .weighted_gram = weighted_gram,
                        .solve_draws = solve_draws,
                        .householder = householder,
                        .exact_gradient = exact_gradient,
                        .gaussian = kGaussianKernels,
                        .binomial = kBinomialKernels,
                        .rolling = kRollingKernels};
