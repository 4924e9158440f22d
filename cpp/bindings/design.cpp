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

using Codes = py::array_t<std::int32_t, py::array::c_style | py::array::forcecast>;

AbsorbedFactor make_absorbed(Index step, Index level_count, const Codes& level_of_code, Index place,
                             bool has_baseline) {
  return {.step = step,
          .level_count = level_count,
          .level_of_code = {level_of_code.data(), level_of_code.data() + level_of_code.size()},
          .place = place,
          .has_baseline = has_baseline};
}

Design make_design(const std::vector<StepTuple>& tuples, std::vector<Index> predictors, Index response, Index weights,
                   Index cluster, std::optional<AbsorbedFactor> absorbed, std::optional<GroupKey> groups,
                   bool intercept, bool refuse_missing, const std::string& weight_kind) {
  std::vector<Step> steps;
  for (const auto& [operation, name, left, right, value] : tuples)
    steps.push_back({named<Operation>(kOperations, operation), name, left, right, value});
  return {std::move(steps),
          {.predictors = std::move(predictors),
           .response = response,
           .weights = weights,
           .cluster = cluster,
           .absorbed = std::move(absorbed).value_or(AbsorbedFactor{}),
           .groups = groups.value_or(GroupKey{}),
           .intercept = intercept,
           .refuse_missing = refuse_missing,
           .weight_kind = named<WeightKind>(kWeightKinds, weight_kind)}};
}

// What each constructor takes, so that a design can be sent to another process.

py::tuple arguments_of(const AbsorbedFactor& factor) {
  return py::make_tuple(factor.step, factor.level_count, copy_of(factor.level_of_code), factor.place,
                        factor.has_baseline);
}

py::tuple arguments_of(const GroupKey& key) { return py::make_tuple(key.step, key.count); }

py::tuple arguments_of(const Design& design) {
  std::vector<StepTuple> steps;
  for (const auto& [operation, name, left, right, value] : design.steps())
    steps.emplace_back(kOperations[int(operation)], name, left, right, value);
  const Design::Roles& roles = design.roles();
  return py::make_tuple(steps, roles.predictors, roles.response, roles.weights, roles.cluster, roles.absorbed,
                        roles.groups, roles.intercept, roles.refuse_missing, kWeightKinds[int(roles.weight_kind)]);
}

template <class T>
py::tuple reduce(const T& value) {
  return py::make_tuple(py::type::of<T>(), arguments_of(value));
}

}  // namespace

void bind_design(py::module_& module) {
  using namespace py::literals;
  py::class_<AbsorbedFactor>(module, "AbsorbedFactor")
      .def(py::init(&make_absorbed), "step"_a, "level_count"_a, "level_of_code"_a, "place"_a, "has_baseline"_a)
      .def("__reduce__", reduce<AbsorbedFactor>);
  py::class_<GroupKey>(module, "GroupKey")
      .def(py::init<Index, Index>(), "step"_a, "count"_a)
      .def("__reduce__", reduce<GroupKey>);
  py::class_<Design>(module, "Design")
      .def(py::init(&make_design), "steps"_a, "predictors"_a, "response"_a = -1, "weights"_a = -1, "cluster"_a = -1,
           "absorbed"_a = py::none(), "groups"_a = py::none(), "intercept"_a = true, "refuse_missing"_a = false,
           "weight_kind"_a = "precision")
      .def("__reduce__", reduce<Design>);
}

}  // namespace covary::bindings
