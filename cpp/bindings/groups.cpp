#include "covary/groups.hpp"

#include <unordered_map>

#include "bindings.hpp"

namespace covary::bindings {
namespace {

using TypeAndLags = std::pair<std::string, Index>;
using LineTuple = std::tuple<std::string, bool, double, bool, double>;

LineOptions line_options(const LineTuple& given) {
  const auto& [method, robust, error_ratio, relative_ranging, quantile] = given;
  return {.method = line_method(method),
          .robust = robust,
          .error_ratio = error_ratio,
          .relative_ranging = relative_ranging,
          .quantile = quantile};
}

CovarianceOptions covariance_options(const TypeAndLags& given) {
  static constexpr std::array<std::string_view, 7> kTypes{"classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"};
  const auto& [type, lags] = given;
  return {.type = named<CovarianceType>(kTypes, type), .lags = lags};
}

/// The figures; each group's fault as a code; the faults by code, of which the first is empty; and the doubtful groups.
py::tuple to_python(GroupTable table) {
  py::array_t<Index> codes(std::ssize(table.faults));
  std::unordered_map<std::string_view, Index> known;
  std::vector<std::string_view> faults{""};
  for (Index* code = codes.mutable_data(); const std::string& fault : table.faults) {
    *code = fault.empty() ? 0 : known.emplace(fault, std::ssize(faults)).first->second;
    if (*code++ == std::ssize(faults)) faults.push_back(fault);
  }
  return py::make_tuple(to_array(std::move(table.figures), true), codes, faults, copy_of(table.doubtful));
}

template <class Fit>
py::tuple on_rows(const py::list& source, Fit fit) {
  const Batches batches(source);
  return to_python(unlocked([&, &batch = batches.only()] { return fit(batch); }));
}

}  // namespace

void bind_groups(py::module_& module) {
  std::vector<const char*> line_figures;
  for (const auto& figure : kLineFigures) line_figures.push_back(figure.first);
  module.attr("LINE_FIGURES") = line_figures;
  module.attr("LINEAR_FIGURES") = kLinearFigures;
  module.attr("LOGISTIC_FIGURES") = kGlmFigures;
  module.attr("CORRELATION_FIGURES") = kCorrelationFigures;

  using State = GroupedLeastSquares;
  Record<State>(module, "GroupedLeastSquares")
      .field("origins", &State::origins)
      .field("cofactors", &State::cofactors)
      .field("precision", &State::precision)
      .field("records", &State::records)
      .field("faults", &State::faults)
      .type.def_readonly("checksum", &State::checksum)
      .def_static("of", on_source(State::of))
      .def("merge", [](State& state, const State& other,
                       const Indices& places) { unlocked([&] { state.merge(other, span_of(places)); }); })
      .def("with_predictors",
           [](const State& state, const Indices& order) {
             return unlocked([&] { return state.with_predictors(span_of(order)); });
           })
      .def("regressions",
           [](const State& state, const Design& design) {
             return to_python(unlocked([&] { return state.regressions(design); }));
           })
      .def("correlations",
           [](const State& state, const Design& design) {
             return to_python(unlocked([&] { return state.correlations(design); }));
           })
      .def("lines", [](const State& state, const Design& design, const LineTuple& options) {
        return to_python(unlocked([&] { return state.lines(design, line_options(options)); }));
      });

  module.def("checksum_of_groups", on_source(checksum_of_groups));

  using Rows = const GroupedRows&;
  py::class_<GroupedRows>(module, "GroupedRows")
      .def(py::init([](const py::list& source, Index groups, const Indices& only) {
             const Batches batches(source);
             return batches.run(
                 [&, &codes = batches.only().columns.at(0)] { return GroupedRows(codes, groups, span_of(only)); });
           }),
           py::arg("codes"), py::arg("groups"), py::arg("only") = py::tuple())
      .def("rows_of", [](Rows rows, Index group) { return copy_of(rows.rows_of(group)); })
      .def("checksums",
           [](Rows rows, const py::list& source, const Indices& groups) {
             const Batches batches(source);
             return copy_of(batches.run([&, &batch = batches.only()] {
               std::vector<std::uint64_t> sums;
               for (const Index group : span_of(groups)) sums.push_back(rows.checksum(batch, group));
               return sums;
             }));
           })
      .def("regressions",
           [](Rows rows, const Design& design, const py::list& source, const TypeAndLags& covariance) {
             return on_rows(source, [&](const Batch& batch) {
               return rows.regressions(design, batch, covariance_options(covariance));
             });
           })
      .def("rank_regressions",
           [](Rows rows, const Design& design, const py::list& source) {
             return on_rows(source, [&](const Batch& batch) { return rows.rank_regressions(design, batch); });
           })
      .def("logistic_regressions",
           [](Rows rows, const Design& design, const py::list& source, const TypeAndLags& covariance, bool is_firth,
              double quantile) {
             return on_rows(source, [&](const Batch& batch) {
               return rows.glms(kBinomial, design, batch, covariance_options(covariance), is_firth, quantile);
             });
           })
      .def("correlations",
           [](Rows rows, const Design& design, const py::list& source, const std::string& method) {
             return on_rows(source, [&](const Batch& batch) {
               return rows.correlations(design, batch, correlation_method(method));
             });
           })
      .def("lines", [](Rows rows, const Design& design, const py::list& source, const LineTuple& options) {
        return on_rows(source, [&](const Batch& batch) { return rows.lines(design, batch, line_options(options)); });
      });
}

}  // namespace covary::bindings
