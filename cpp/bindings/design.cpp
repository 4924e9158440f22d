#include "covary/design.hpp"

#include <array>

#include "bindings.hpp"

namespace covary::bindings {
namespace {

using StepTuple = std::tuple<std::string, std::string, Index, Index, double>;

/// Each is in the order of its enumeration.
constexpr std::array<std::string_view, 18> kOperations{"input",    "constant", "copy",   "equals", "add",    "subtract",
                                                       "multiply", "interact", "divide", "power",  "negate", "abs",
                                                       "sqrt",     "exp",      "log",    "log2",   "log10",  "log1p"};
static_assert(kOperations[int(Operation::log1p)] == "log1p");
constexpr std::array<std::string_view, 3> kWeightKinds{"precision", "frequency", "sampling"};

template <class Enumeration>
Enumeration named(std::span<const std::string_view> names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw py::value_error("The core knows no " + name + ".");
  return Enumeration(found - names.begin());
}

/// The step, the stratum of each code, their count, the factor's place, and whether it has a baseline or they are
/// groups.
using StrataTuple =
    std::tuple<Index, py::array_t<std::int32_t, py::array::c_style | py::array::forcecast>, Index, Index, bool, bool>;

Design make_design(const std::vector<StepTuple>& tuples, std::vector<Index> predictors, Index response, Index weights,
                   bool intercept, bool refuse_missing, const std::optional<StrataTuple>& strata,
                   const std::string& weight_kind) {
  std::vector<Step> steps;
  for (const auto& [operation, name, left, right, value] : tuples)
    steps.push_back({named<Operation>(kOperations, operation), name, left, right, value});
  Design::Roles roles{std::move(predictors), response, weights, intercept, refuse_missing};
  roles.weight_kind = named<WeightKind>(kWeightKinds, weight_kind);
  if (strata) {
    const auto& [step, of_code, count, place, has_baseline, are_groups] = *strata;
    roles.strata = {step, {of_code.data(), of_code.data() + of_code.size()}, count, place, has_baseline, are_groups};
  }
  return {std::move(steps), std::move(roles)};
}

/// What `make_design` takes, so that a design can be sent to another process.
py::tuple arguments_of(const Design& design) {
  std::vector<StepTuple> steps;
  for (const auto& [operation, name, left, right, value] : design.steps())
    steps.emplace_back(kOperations[int(operation)], name, left, right, value);
  const Design::Roles& roles = design.roles();
  const Strata& strata = roles.strata;
  py::object packed = py::none();
  if (design.has_strata())
    packed = py::make_tuple(strata.step, copy_of(strata.of_code), strata.count, strata.place, strata.has_baseline,
                            strata.are_groups);
  return py::make_tuple(steps, roles.predictors, roles.response, roles.weights, roles.intercept, roles.refuse_missing,
                        packed, kWeightKinds[int(roles.weight_kind)]);
}

}  // namespace

void bind_design(py::module_& module) {
  using namespace py::literals;
  py::class_<Design>(module, "Design")
      .def(py::init(&make_design), "steps"_a, "predictors"_a, "response"_a = -1, "weights"_a = -1, "intercept"_a = true,
           "refuse_missing"_a = false, "strata"_a = py::none(), "weight_kind"_a = "precision")
      .def("__reduce__",
           [](const Design& design) { return py::make_tuple(py::type::of<Design>(), arguments_of(design)); });
}

}  // namespace covary::bindings
