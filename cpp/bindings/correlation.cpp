#include "bindings.hpp"
#include "covary/correlation_matrix.hpp"
#include "covary/moments.hpp"
#include "covary/ranks.hpp"

namespace covary::bindings {
namespace {

auto summary(const Moments& moments) { return std::tuple(moments.correlation(), moments.n, moments.dropped); }

auto to_tuple(const LeastP& least) { return std::tuple(least.two_sided, least.less, least.greater); }

template <bool WithResidual>
Moments pair_moments(const Design& design, const py::list& source) {
  const Batches batches(source);
  return batches.run([&] { return moments_of(design, batches.source(), WithResidual); });
}

template <auto correlate>
auto correlate_ranks(const Design& design, const py::list& source) {
  const RankCorrelation result = on_source(correlate)(design, source);
  return std::tuple(result.estimate, result.n, result.dropped, result.statistic, result.has_ties,
                    to_tuple(result.least_p));
}

/// A row of centred ranks per column, over the rows that the design keeps; and each column's ties.
py::tuple complete_ranks(const Design& design, const py::list& source) {
  const Batches batches(source);
  const Batch& batch = batches.only();
  py::array_t<std::int32_t> ranks({std::ssize(batch.columns), batch.rows()});
  std::vector<TiePattern> ties = batches.run([&, out = ranks.mutable_data()] {
    const std::vector<double> marks = rows_in_use(design, batch);
    const Column partner(marks);
    return centred_ranks(batch, &partner, out);
  });
  return py::make_tuple(ranks, std::move(ties));
}

/// Keeps a vector whole, where pybind11 would make a list of it.
struct ColumnTies {
  std::vector<TiePattern> columns;
};

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

py::array_t<double> least_p_of_pairs(const ColumnTies& ties, const Indices& first, const Indices& second,
                                     const Doubles& rho, const Doubles& rows) {
  const auto is_column = [&](Index j) { return j >= 0 && j < std::ssize(ties.columns); };
  if (first.size() != rho.size() || second.size() != rho.size() || rows.size() != rho.size() ||
      !std::ranges::all_of(span_of(first), is_column) || !std::ranges::all_of(span_of(second), is_column))
    throw py::value_error("The pairs do not match the columns.");
  py::array_t<double> least(rho.size());
  unlocked([&, out = least.mutable_data()] {
    least_spearman_p(ties.columns, span_of(first), span_of(second), rho.data(), rows.data(), out);
  });
  return least;
}

py::tuple correlate_columns(const py::list& source, const std::vector<std::string>& names, const std::string& name,
                            bool pairwise) {
  const CorrelationMethod method = correlation_method(name);
  const Batches batches(source);
  const Batch* whole = method == CorrelationMethod::pearson && batches.source().is_streamed ? nullptr : &batches.only();
  CorrelationMatrix result = batches.run([&] {
    return whole ? correlation_matrix(*whole, names, method, pairwise)
                 : pearson_matrix(batches.source(), names, pairwise);
  });
  return py::make_tuple(to_array(std::move(result.estimate)), to_array(std::move(result.n)),
                        to_array(std::move(result.statistic)), to_array(std::move(result.is_untied)),
                        to_array(std::move(result.least_p)),
                        result.ties.empty() ? py::none() : py::cast(ColumnTies{std::move(result.ties)}));
}

}  // namespace

CorrelationMethod correlation_method(const std::string& name) {
  using enum CorrelationMethod;
  return name == "kendall" ? kendall : name == "spearman" ? spearman : pearson;
}

void bind_correlation(py::module_& module) {
  Record<Moments>(module, "Moments")
      .field("n", &Moments::n)
      .field("dropped", &Moments::dropped)
      .field("x_axis", &Moments::x_axis)
      .field("y_axis", &Moments::y_axis)
      .field("x_mean", &Moments::x_mean)
      .field("y_mean", &Moments::y_mean)
      .field("sxx", &Moments::sxx)
      .field("sxy", &Moments::sxy)
      .field("syy", &Moments::syy)
      .field("residual", &Moments::residual)
      .type.def("summary", summary)
      .def("merge", &Moments::merge)
      .def("__copy__", [](const Moments& moments) { return moments; });
  module.def("require_variation", require_variation);
  module.def("moments", pair_moments<false>);
  module.def("moments_with_residual", pair_moments<true>);
  module.def("pearson", [](const Design& design, const py::list& source) {
    const Moments moments = pair_moments<false>(design, source);
    require_variation(moments, design, 3);
    return summary(moments);
  });
  module.def("spearman", correlate_ranks<spearman>);
  module.def("kendall", correlate_ranks<kendall>);
  py::class_<TiePattern>(module, "TiePattern");
  py::class_<ColumnTies>(module, "ColumnTies").def("least_p", least_p_of_pairs);
  module.def("complete_ranks", complete_ranks);
  module.def("least_partial_p", [](const TiePattern& x, const TiePattern& y) {
    if (x.rows != y.rows) throw py::value_error("The columns were ranked on different rows.");
    return to_tuple(least_partial_p(x, y));
  });
  module.attr("NO_RANK") = kNoRank;
  module.attr("MOST_EXACT_SPEARMAN_ROWS") = kMostExactSpearmanRows;
  module.def("correlation_matrix", correlate_columns);
}

}  // namespace covary::bindings
