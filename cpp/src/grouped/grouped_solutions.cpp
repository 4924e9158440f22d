// From each group's least-squares state to its figures.
#include "design/origins.hpp"
#include "grouped/group_figures.hpp"
#include "grouped/group_record.hpp"
#include "linalg/aliasing.hpp"
#include "linalg/dense.hpp"
#include "linalg/tolerances.hpp"

namespace covary {
namespace {

/// Turns records into ordinary states, in storage that it reuses.
class Unpacker {
 public:
  explicit Unpacker(const GroupedLeastSquares& groups) : groups_(groups), width_(std::ssize(groups.origins)) {
    state_.axes.resize(width_);
    state_.r = Matrix(width_, width_);
    state_.precision = groups.precision;
  }

  const LeastSquares& state_of(Index group) {
    const GroupRecord<> record(const_cast<double*>(groups_.records.column(group)), width_);
    state_.rows = {std::int64_t(record.used()), std::int64_t(record.dropped())};
    state_.log_weights = record.log_weights();
    if (state_.rows.used == 0) return state_;
    const double root_scale = record.scale(0);
    state_.axes[0] = {.scale = root_scale * root_scale};
    for (Index i = 0; i < width_; ++i) {
      const double* u = record.row(i);
      const double root = state_.r(i, i) = std::sqrt(u[i]);
      for (Index j = i + 1; j < width_; ++j) state_.r(i, j) = root * u[j];
      if (i > 0)
        state_.axes[i] = {groups_.origins[i].origin, record.shift(i), record.scale(i) / root_scale,
                          groups_.origins[i].inner_origin};
      if (i > 0 && record.scale(i) == kScaleOfZeros &&
          std::all_of(state_.r.column(i), state_.r.column(i + 1), std::logical_not{}))
        state_.axes[i].scale = 1;  // a column of zeros
    }
    return state_;
  }

 private:
  const GroupedLeastSquares& groups_;
  Index width_;
  LeastSquares state_;
};

/// Whether rounding could move the coefficients of an unrefined fit by enough to show, in their standard errors.
bool is_close(double fitted_squares, double variance) {
  return !(kEpsilon * kEpsilon * fitted_squares < tolerance::kQuickError * tolerance::kQuickError * variance);
}

/// Whether a column of 64-bit integers lies so far from the origin of all the groups that rounding it could show.
bool has_lost_digits(const LeastSquares& state) {
  for (Index j = 1; j < state.r.columns && state.rows.used > 1; ++j) {
    const Axis& axis = state.axes[j];
    if (axis.origin == 0 && state.precision[j].stored > 0) continue;
    const double distance = state.r(0, 0) * axis.shift * axis.scale;
    if (kEpsilon * std::abs(distance) > tolerance::kQuickError * norm(state.r.column(j) + 1, j) &&
        (axis.origin != 0 || std::abs(axis.shift) > 0x1p53))
      return true;
  }
  return false;
}

bool is_doubtful(const LeastSquares& state, const Design& design, const LeastSquaresFit& fit) {
  if (fit.model.cases < double(term_count(design)) && fit.df_residual() <= 0) return false;  // it gets no figures
  if (!AliasingRule(state.r, design, state.axes, state.precision).is_clear(fit.model)) return true;
  return fit.df_residual() > 0 && is_close(fit.explained, std::pow(fit.model.dispersion_root, 2));
}

/// The usual group is far from an aliased column or an exact fit, and so can skip the general solver's checks and
/// allocations.
class PlainSolver {
 public:
  explicit PlainSolver(Index terms) : terms_(terms), inverse_(terms, terms) {}

  /// Returns false for any other group. The model must have an intercept, and any weights be precisions.
  bool write_figures(const LeastSquares& state, double* out) {
    const Matrix& r = state.r;
    const double df = double(state.rows.used - terms_);
    const double* effects = r.column(terms_);
    if (df <= 0) return false;
    for (Index j = 0; j < terms_; ++j) {
      if (r(j, j) == 0) return false;
      double* column = inverse_.column(j);
      column[j] = 1 / r(j, j);
      for (Index i = 0; i < j; ++i) {
        double sum = 0;
        for (Index k = i; k < j; ++k) sum += inverse_(i, k) * r(k, j);
        column[i] = -sum * column[j];
      }
    }
    const Axis& y = state.response_axis();
    const double residual = effects[terms_] * effects[terms_];
    const double sigma = effects[terms_] / std::sqrt(df);
    const double unit = 1 / y.scale;
    double* estimates = out + 2 + kLinearFigures.size();
    double* errors = estimates + terms_;
    double explained = 0, parts = 0;
    double intercept = y.shift * y.scale;
    double at_origins = y.origin * y.scale;
    for (Index j = terms_ - 1; j >= 0; --j) {
      const Axis& x = state.axes[j];
      double estimate = 0, variance = 0, centred = 0;
      for (Index k = j; k < terms_; ++k) estimate += inverse_(j, k) * effects[k];
      for (Index k = j; k < terms_; ++k) variance += inverse_(j, k) * inverse_(j, k);
      if (j == 0) {
        estimates[0] = ((intercept + estimate) + at_origins) * unit;
        break;
      }
      for (Index i = 1; i <= j; ++i) centred += r(i, j) * r(i, j);
      const double top = r(0, j) + r(0, 0) * x.offset();
      if (!is_clear_column(variance, centred, centred + top * top, terms_, state.precision[j])) return false;
      parts += estimate * estimate * centred;
      estimates[j] = estimate * x.scale * unit;
      errors[j] = sigma * std::sqrt(variance) * x.scale * unit;
      explained += effects[j] * effects[j];
      intercept -= estimate * (x.shift * x.scale);
      at_origins -= estimate * (x.origin * x.scale);
    }
    const double response = effects[0] + r(0, 0) * y.offset();
    if (is_close(explained + parts, sigma * sigma) ||
        !(effects[terms_] > tolerance::kClearResidual * std::abs(response)))
      return false;
    double variance = 0;
    for (Index k = 0; k < terms_; ++k) {
      double at_zero = inverse_(0, k);
      for (Index j = 1; j <= k; ++j) at_zero -= state.axes[j].offset() * inverse_(j, k);
      variance += at_zero * at_zero;
    }
    errors[0] = sigma * std::sqrt(variance) * unit;
    write_all({double(state.rows.used), double(terms_), 0, explained, residual,
               effects[terms_] * unit / std::sqrt(state.axes[0].scale), state.log_weights,
               partial_correlation_of(effects[terms_ - 1], residual, explained)},
              out + 2);
    return true;
  }

 private:
  Index terms_;
  Matrix inverse_;
};

/// `make_fit()` gives a function of a state, a column of figures and a flag that it may set for a doubtful group.
template <class MakeFit>
GroupTable solve_each(const GroupedLeastSquares& groups, const Design& design, Index figures, MakeFit make_fit) {
  const Index width = design.width();
  const Index count = groups.records.columns;
  if (width != std::ssize(groups.origins) || design.has_groups() || design.has_absorbed())
    throw std::invalid_argument("The design does not match the state.");
  std::vector<char> doubts(count);
  GroupTable table = tabulate_groups(count, figures, 10.0 * double(count * width * width), [&] {
    return [&, unpacker = Unpacker(groups), fit = make_fit()](Index group, double* out) mutable -> std::string {
      const LeastSquares& state = unpacker.state_of(group);
      write_all({double(state.rows.used), double(state.rows.dropped)}, out);
      if (const auto fault = groups.faults.find(group); fault != groups.faults.end()) return fault->second;
      if (!std::ranges::all_of(state.r.values, [](double value) { return std::isfinite(value); }) &&
          state.rows.used > 0)
        return "The group's values are too far apart to hold in a number.";
      doubts[group] = has_lost_digits(state);
      return fit(state, out, doubts[group]);
    };
  });
  for (Index group = 0; group < count; ++group)
    if (doubts[group]) table.doubtful.push_back(group);
  return table;
}

}  // namespace

GroupTable GroupedLeastSquares::regressions(const Design& whole) const {
  const Design design = whole.for_some_rows();
  const bool may_be_plain =
      design.has_intercept() && design.weight_kind() == WeightKind::precision && cofactors_of(design, origins).empty();
  return solve_each(*this, design, std::ssize(kLinearFigures) + 2 * term_count(design), [&] {
    return [&, plain = PlainSolver(design.coefficient_count())](const LeastSquares& state, double* out,
                                                                char& doubt) mutable {
      if (state.rows.used == 0) return rows_fault(state.rows);
      if (may_be_plain && plain.write_figures(state, out)) return std::string();
      LeastSquaresFit fit = state.solve(design);
      // Rotations of one row at a time leave more rounding than the ordinary fit does.
      fit.least_residual += tolerance::kLeastShare * tolerance::kLeastShare * fit.explained;
      fit.set_residual(fit.residual);
      write_figures(fit, 0, out);
      doubt |= is_doubtful(state, design, fit);
      return std::string();
    };
  });
}

GroupTable GroupedLeastSquares::correlations(const Design& design) const {
  return solve_each(*this, design, std::ssize(kCorrelationFigures), [&] {
    return [&](const LeastSquares& state, double* out, char&) {
      const Moments moments = moments_of(state.r, state.axes, state.rows);
      write_all({moments.correlation(), kNaN, 1}, out + 2);
      return variation_fault(moments, design, 3);
    };
  });
}

GroupTable GroupedLeastSquares::lines(const Design& design, const LineOptions& options) const {
  check_line_options(design, options);
  if (!follows_from_sums(options.method) || options.robust) throw std::invalid_argument("This line needs the rows.");
  const Source no_rows = source_of({});
  return solve_each(*this, design, std::ssize(kLineFigures), [&] {
    return [&](const LeastSquares& state, double* out, char&) {
      const Moments moments = moments_of(state.r, state.axes, state.rows);
      std::string fault = variation_fault(moments, design, 2 + design.has_intercept());
      if (fault.empty()) write_figures(fit_line(design, moments, no_rows, options), out);
      return fault;
    };
  });
}

}  // namespace covary
