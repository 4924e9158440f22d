// Writes one group's fit as its column of a GroupTable.
#pragma once

#include "covary/groups.hpp"
#include "covary/logistic.hpp"
#include "parallel.hpp"

namespace covary {

inline Index term_count(const Design& design) { return design.predictors() + design.has_intercept(); }

inline double* write_all(std::initializer_list<double> values, double* out) {
  return std::ranges::copy(values, out).out;
}

inline double* write_terms(const LinearModel& model, double* out) {
  return std::ranges::copy(model.standard_errors(), std::ranges::copy(model.estimates(), out).out).out;
}

inline void write_figures(const LeastSquaresFit& fit, Index clusters, double* out) {
  write_terms(fit.model, write_all({double(fit.rows.used), double(fit.rows.dropped), fit.model.cases,
                                    double(fit.model.rank()), double(clusters), fit.explained, fit.residual,
                                    fit.residual_norm(), fit.log_weights, fit.partial_correlation()},
                                   out));
}

inline void write_figures(const LineFit& fit, double* out) {
  out = write_all({double(fit.moments.n), double(fit.moments.dropped)}, out);
  for (const auto& figure : kLineFigures) *out++ = fit.*figure.second;
}

/// Shares runs of groups among the threads. `make_fit()` gives each run a function of a group and its column, which
/// returns the group's fault, or throws it.
template <class MakeFit>
GroupTable tabulate_groups(Index groups, Index figures, double nanoseconds, MakeFit make_fit) {
  GroupTable table{Matrix(2 + figures, groups), std::vector<std::string>(groups)};
  const Index run = std::clamp<Index>(groups / 64, 1, 1024);
  parallel_for((groups + run - 1) / run, nanoseconds, [&](Index task) {
    auto fit = make_fit();
    for (Index group = task * run; group < std::min(groups, (task + 1) * run); ++group) {
      double* out = table.figures.column(group);
      try {
        table.faults[group] = fit(group, out);
      } catch (const DataError& error) {
        table.faults[group] = error.what();
      }
      if (!table.faults[group].empty()) std::fill_n(out + 2, figures, kNaN);
    }
  });
  return table;
}

}  // namespace covary
