#include "design/row_faults.hpp"

#include <cmath>

#include "kernels/kernels.hpp"
#include "runtime/messages.hpp"

namespace covary {
namespace {

std::string explain(const Design& design, const Step& step, const std::vector<double>& values,
                    const std::string& where) {
  const std::string way_out = ". Correct such values, or set them to NaN to leave those rows out.";
  if (step.operation == Operation::input) return quoted(step.name) + " is infinite" + where + way_out;
  const auto operand = [&](Index k) { return quoted(design.steps()[k].name) + " is " + number_text(values[k]); };
  const std::string undefined = quoted(step.name) + " is undefined" + where + ", where ";
  switch (step.operation) {
    case Operation::log:
    case Operation::log2:
    case Operation::log10:
      return undefined + operand(step.left) + ": a logarithm needs a positive value" + way_out;
    case Operation::log1p:
      return undefined + operand(step.left) + ": log1p needs a value above -1" + way_out;
    case Operation::sqrt:
      return undefined + operand(step.left) + ": a square root needs a value that is not negative" + way_out;
    default:
      return quoted(step.name) + " is infinite or undefined" + where +
             (step.left < 0 ? "" : ", where " + operand(step.left)) +
             (step.right < 0 ? "" : " and " + operand(step.right)) + way_out;
  }
}

}  // namespace

std::optional<double> weight_of_sound_row(const Design& design, const Batch& batch, Index row) {
  const std::vector<Step>& steps = design.steps();
  const Index position = batch.position(row);
  const auto where = [&] { return " in " + row_text(position); };
  std::vector<double> values(steps.size());
  for (Index k = 0; const Index step : design.inputs()) {
    batch.columns[k++].load(row, 1, &values[step]);
    if (!std::isnan(values[step])) continue;
    if (!design.refuses_missing()) return std::nullopt;
    throw DataError(
        quoted(steps[step].name) + " is missing" + where() + ". Pass `missing=\"drop\"` to leave such rows out.",
        {.row = position, .column = steps[step].name, .option = "missing"});
  }
  for (Index k = 0; k < std::ssize(steps); ++k) {
    double left[kRowGroup] = {};
    double right[kRowGroup] = {};
    double out[kRowGroup] = {values[k]};
    if (steps[k].left >= 0) left[0] = values[steps[k].left];
    if (steps[k].right >= 0) right[0] = values[steps[k].right];
    kernels().apply(steps[k], left, right, 1, out);
    values[k] = out[0];
  }
  const double weight = design.has_weights() ? values[design.step_of(kWeightColumn)] : 1;
  if (weight == 0) return std::nullopt;
  if (weight < 0)
    throw DataError("The weight " + quoted(design.name(kWeightColumn)) + " is negative (" + number_text(weight) + ")" +
                        where() + ". Weights must be zero or more.",
                    {.row = position, .column = design.name(kWeightColumn), .option = "weights"});
  if (design.has_frequencies() && !is_whole(weight))
    throw DataError(
        "The weight " + quoted(design.name(kWeightColumn)) + " is " + number_text(weight) + where() +
            ", but a frequency counts rows, so it must be a whole number. For choose_axes or propensity weights, "
            "pass `weight_kind=\"sampling\"`.",
        {.row = position, .column = design.name(kWeightColumn), .option = "weight_kind"});
  for (Index k = 0; k < std::ssize(steps); ++k)
    if (!std::isfinite(values[k]))
      throw DataError(explain(design, steps[k], values, where()), {.row = position, .column = steps[k].name});
  return weight;
}

}  // namespace covary
