#include "covary/design.hpp"

#include <numeric>

#include "design/terms.hpp"
#include "runtime/messages.hpp"

namespace covary {

namespace {

int operand_count(Operation operation) {
  if (operation == Operation::input || operation == Operation::constant) return 0;
  return operation >= Operation::add && operation <= Operation::power ? 2 : 1;
}

}  // namespace

Design::Design(std::vector<Step> steps, Roles roles) : steps_(std::move(steps)), roles_(std::move(roles)) {
  if (predictors() > kMaxPredictors)
    throw DataError("The model has " + std::to_string(predictors()) + " predictors, and the limit is " +
                    std::to_string(kMaxPredictors) + ".");
  slots_.assign(steps_.size(), -1);
  slot_count_ = width();
  const auto place = [&](Index& step, Index column) {
    if (step < 0) return;
    if (slots_.at(step) >= 0) {  // one step in two roles
      steps_.push_back({Operation::copy, steps_[step].name, step});
      slots_.push_back(-1);
      step = std::ssize(steps_) - 1;
    }
    slots_[step] = column;
  };
  place(roles_.weights, kWeightColumn);
  for (Index j = 0; j < predictors(); ++j) place(roles_.predictors[j], j + 1);
  place(roles_.response, response_column());

  is_operand_.assign(steps_.size(), false);
  for (Index step = 0; step < std::ssize(steps_); ++step) {
    const Operation operation = steps_[step].operation;
    if (slots_[step] < 0) slots_[step] = slot_count_++;
    if (operation == Operation::input) inputs_.push_back(step);
    const int operands = operand_count(operation);
    for (int k = 0; k < operands; ++k) {
      const Index operand = k == 0 ? steps_[step].left : steps_[step].right;
      if (operand < 0 || operand >= step) throw std::invalid_argument("A step's operands must come before it.");
      is_operand_[operand] = true;
    }
  }
  check_coded_roles();
  const auto is_derived = [&](Index step) { return steps_[step].operation != Operation::input; };
  if (std::ranges::any_of(roles_.predictors, is_derived)) terms_ = std::make_shared<Terms>(*this);
}

void Design::check_coded_roles() const {
  for (const Index step : {roles_.cluster, absorbed().step, groups().step})
    if (step >= 0 && (input_at(step) < 0 || slots_[step] < width()))
      throw std::invalid_argument("Codes must be an input that is no column of the model.");
  const auto is_level = [&](Index level) { return level >= -1 && level < absorbed().level_count; };
  if (!std::ranges::all_of(absorbed().level_of_code, is_level))
    throw std::invalid_argument("A code's level must be below the count of levels.");
}

Design Design::for_some_rows() const {
  Design design = *this;
  design.roles_.may_lack_levels = true;
  return design;
}

Design Design::with_uncentred_interactions() const {
  Design design = *this;
  design.roles_.centre_interactions = false;
  return design;
}

Design Design::of_inputs(const std::vector<std::string>& names, Index predictors, bool response, InputOptions options) {
  std::vector<Step> steps;
  for (const std::string& name : names) steps.push_back({Operation::input, name});
  Roles roles{.predictors = std::vector<Index>(predictors),
              .response = response ? predictors : -1,
              .weights = options.weighted ? std::ssize(names) - 1 : -1,
              .intercept = options.intercept,
              .keep_incomplete = options.keep_incomplete};
  std::iota(roles.predictors.begin(), roles.predictors.end(), 0);
  return {std::move(steps), std::move(roles)};
}

Index Design::step_of(Index column) const {
  if (column == kWeightColumn) return roles_.weights;
  return column < response_column() ? roles_.predictors[column - 1] : roles_.response;
}

Index Design::input_at(Index step) const {
  const auto found = std::ranges::lower_bound(inputs_, step);
  return found != inputs_.end() && *found == step ? found - inputs_.begin() : -1;
}

void Design::check(const Batch& batch) const {
  if (batch.columns.size() != inputs_.size())
    throw DataError("The model needs " + std::to_string(inputs_.size()) + " columns, but the data has " +
                    std::to_string(batch.columns.size()) + ".");
  for (std::size_t k = 1; k < inputs_.size(); ++k)
    if (batch.columns[k].rows() != batch.rows())
      throw DataError(quoted(steps_[inputs_[0]].name) + " has " + rows_text(batch.rows()) + " but " +
                          quoted(steps_[inputs_[k]].name) + " has " + rows_text(batch.columns[k].rows()) +
                          ". They must be the same length.",
                      {.column = steps_[inputs_[k]].name});
}

}  // namespace covary
