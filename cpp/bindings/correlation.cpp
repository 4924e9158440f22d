#include "bindings.hpp"
#include "covary/correlation_matrix.hpp"
#include "covary/moments.hpp"
#include "covary/ranks.hpp"

namespace covary::bindings {
namespace {

auto summary(const Moments& moments) { return std::tuple(moments.correlation(), moments.n, moments.dropped); }

template <bool WithResidual>
Moments pair_moments(const Design& design, const py::list& source) {
  const Batches batches(source);
  return batches.run([&] { return moments_of(design, batches.source(), WithResidual); });
}

template <auto correlate>
auto correlate_ranks(const Design& design, const py::list& source) {
  const Batches batches(source);
  const RankCorrelation result = batches.run([&, &batch = batches.only()] { return correlate(design, batch); });
  return std::tuple(result.estimate, result.n, result.dropped, result.statistic, result.has_ties);
}

/// A row of centred ranks per column, over the rows that the design keeps.
py::array_t<std::int32_t> complete_ranks(const Design& design, const py::list& source) {
  const Batches batches(source);
  const Batch& batch = batches.only();
  py::array_t<std::int32_t> ranks({std::ssize(batch.columns), batch.rows()});
  batches.run([&, out = ranks.mutable_data()] {
    const std::vector<double> marks = rows_in_use(design, batch);
    const Column partner(marks);
    centred_ranks(batch, &partner, out);
  });
  return ranks;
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
                        to_array(std::move(result.statistic)), to_array(std::move(result.is_untied)));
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
  module.def("complete_ranks", complete_ranks);
  module.attr("NO_RANK") = kNoRank;
  module.attr("MOST_EXACT_SPEARMAN_ROWS") = kMostExactSpearmanRows;
  module.def("correlation_matrix", correlate_columns);
}

}  // namespace covary::bindings
