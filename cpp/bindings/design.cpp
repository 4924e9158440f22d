#include "covary/design.hpp"

#include <map>

#include "bindings.hpp"

namespace covary::bindings {
namespace {

using StepTuple = std::tuple<std::string, std::string, Index, Index, double>;

Operation operation_named(const std::string& name) {
  using enum Operation;
  static const std::map<std::string, Operation> operations{
      {"input", input},       {"constant", constant}, {"copy", copy},     {"equals", equals}, {"add", add},
      {"subtract", subtract}, {"multiply", multiply}, {"divide", divide}, {"power", power},   {"negate", negate},
      {"abs", abs},           {"sqrt", sqrt},         {"exp", exp},       {"log", log},       {"log2", log2},
      {"log10", log10},       {"log1p", log1p}};
  return operations.at(name);
}

Design make_design(const std::vector<StepTuple>& tuples, std::vector<Index> predictors, Index response, Index weights,
                   bool intercept, bool refuse_missing) {
  std::vector<Step> steps;
  for (const auto& [operation, name, left, right, value] : tuples)
    steps.push_back({operation_named(operation), name, left, right, value});
  return {std::move(steps), {std::move(predictors), response, weights, intercept, refuse_missing}};
}

}  // namespace

void bind_design(py::module_& module) {
  using namespace py::literals;
  py::class_<Design>(module, "Design")
      .def(py::init(&make_design), "steps"_a, "predictors"_a, "response"_a = -1, "weights"_a = -1, "intercept"_a = true,
           "refuse_missing"_a = false);
}

}  // namespace covary::bindings
