// From each group's least-squares state to its figures.
#include "group_figures.hpp"
#include "group_record.hpp"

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
      const double *u = record.row(i), root = state_.r(i, i) = std::sqrt(u[i]);
      for (Index j = i + 1; j < width_; ++j) state_.r(i, j) = root * u[j];
      if (i > 0) state_.axes[i] = {groups_.origins[i], record.shift(i), record.scale(i) / root_scale};
      if (i > 0 && record.scale(i) == 0x1p1000 &&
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

/// The usual group is far from having an aliased column, and needs none of the solver's care or allocations.
class PlainSolver {
 public:
  explicit PlainSolver(Index terms) : terms_(terms), inverse_(terms, terms) {}

  /// Returns false if the group is not such a one. The model must have an intercept.
  bool write_figures(const LeastSquares& state, double* out) {
    const Matrix& r = state.r;
    const double df = double(state.rows.used - terms_), *effects = r.column(terms_);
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
    const Axis& y = state.axes.back();
    const double residual = effects[terms_] * effects[terms_], sigma = effects[terms_] / std::sqrt(df),
                 unit = 1 / y.scale;
    double *estimates = out + 2 + kLinearFigures.size(), *errors = estimates + terms_, explained = 0;
    double intercept = y.shift * y.scale, at_origins = y.origin * y.scale;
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
      const double top = r(0, j) + r(0, 0) * x.offset(), rounding = 64 * double(terms_) * state.precision[j].stored;
      if (!(variance * (1e-12 * centred + rounding * rounding * (centred + top * top)) < 1)) return false;
      estimates[j] = estimate * x.scale * unit, errors[j] = sigma * std::sqrt(variance) * x.scale * unit;
      explained += effects[j] * effects[j];
      intercept -= estimate * (x.shift * x.scale), at_origins -= estimate * (x.origin * x.scale);
    }
    double variance = 0;
    for (Index k = 0; k < terms_; ++k) {
      double at_zero = inverse_(0, k);
      for (Index j = 1; j <= k; ++j) at_zero -= state.axes[j].offset() * inverse_(j, k);
      variance += at_zero * at_zero;
    }
    errors[0] = sigma * std::sqrt(variance) * unit;
    write_all({double(terms_), 0, explained, residual, effects[terms_] * unit / std::sqrt(state.axes[0].scale),
               state.log_weights, partial_correlation_of(effects[terms_ - 1], residual, explained)},
              out + 2);
    return true;
  }

 private:
  Index terms_;
  Matrix inverse_;
};

/// `make_fit()` gives a function of a state and a column of figures.
template <class MakeFit>
GroupTable solve_each(const GroupedLeastSquares& groups, const Design& design, Index figures, MakeFit make_fit) {
  const Index width = design.width(), count = groups.records.columns;
  if (width != std::ssize(groups.origins) || design.has_strata())
    throw std::invalid_argument("The design does not match the state.");
  return tabulate_groups(count, figures, 10.0 * double(count * width * width), [&] {
    return [&groups, unpacker = Unpacker(groups), fit = make_fit()](Index group, double* out) mutable -> std::string {
      const LeastSquares& state = unpacker.state_of(group);
      write_all({double(state.rows.used), double(state.rows.dropped)}, out);
      if (const auto fault = groups.faults.find(group); fault != groups.faults.end()) return fault->second;
      if (!std::ranges::all_of(state.r.values, [](double value) { return std::isfinite(value); }) &&
          state.rows.used > 0)
        return "The group's values are too far apart to hold in a number.";
      return fit(state, out);
    };
  });
}

}  // namespace

GroupTable GroupedLeastSquares::regressions(const Design& design) const {
  return solve_each(*this, design, std::ssize(kLinearFigures) + 2 * term_count(design), [&] {
    return [&design, plain = PlainSolver(design.predictors() + 1)](const LeastSquares& state, double* out) mutable {
      if (state.rows.used == 0) return rows_fault(state.rows);
      if (!design.has_intercept() || !plain.write_figures(state, out)) write_figures(state.solve(design), 0, out);
      return std::string();
    };
  });
}

GroupTable GroupedLeastSquares::correlations(const Design& design) const {
  return solve_each(*this, design, std::ssize(kCorrelationFigures), [&] {
    return [&](const LeastSquares& state, double* out) {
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
    return [&](const LeastSquares& state, double* out) {
      const Moments moments = moments_of(state.r, state.axes, state.rows);
      std::string fault = variation_fault(moments, design, 2 + design.has_intercept());
      if (fault.empty()) write_figures(fit_line(design, moments, no_rows, options), out);
      return fault;
    };
  });
}

}  // namespace covary
