// A design lists the steps that make a model's columns. It is run on a few rows at a time, never into a matrix.
#pragma once

#include <memory>
#include <string>

#include "covary/source.hpp"

namespace covary {

/// The most predictors a design may have.
inline constexpr Index kMaxPredictors = 5000;

enum class Operation {
  input,
  constant,
  copy,
  equals,  ///< 1 where the operand is `value`, otherwise 0: the indicator of a factor's level.
  add,
  subtract,
  multiply,
  interact,  ///< The product of two variables that a formula crosses.
  divide,
  power,
  negate,
  abs,
  sqrt,
  exp,
  log,
  log2,
  log10,
  log1p
};

struct Step {
  Operation operation;
  std::string name;             ///< As the user wrote it, for messages.
  Index left = -1, right = -1;  ///< Earlier steps.
  double value = 0;             ///< For the input of a factor's codes, how many levels it has, if that is known.
};

/// What a row's weight stands for: an inverse variance, a count of like rows, or its share of a population.
enum class WeightKind { precision, frequency, sampling };

class Terms;

/// A factor that has too many levels for indicators, and so is fitted from its codes.
struct AbsorbedFactor {
  Index step = -1;  ///< The input that has the codes.
  Index level_count = 0;
  /// If empty, each code is its level. Otherwise -1 marks a code that no row in use may have.
  std::vector<std::int32_t> level_of_code = {};
  Index place = 0;            ///< How many predictors come before it.
  bool has_baseline = false;  ///< Whether the first level has no coefficient.
};

/// Splits the rows into groups that are fitted apart. A bad row is then left out and listed, as it spoils only its
/// group.
struct GroupKey {
  Index step = -1;  ///< The input that has each row's group, counted from 0.
  Index count = 0;

  /// -1 for a code that is missing or out of range.
  std::int32_t group_of(double code) const { return code >= 0 && code < double(count) ? std::int32_t(code) : -1; }
};

/// The model column that holds the weights in a tile, and stands for the constant everywhere else.
inline constexpr Index kWeightColumn = 0;

struct InputOptions {
  bool intercept = true;
  bool weighted = false;  ///< By the last input.
  bool keep_incomplete = false;
};

/// The model's columns are numbered alike everywhere: 0 is the constant (in a tile, the weight), then come
/// the predictors, then the response. A row is left out where any input is missing or the weight is zero.
class Design {
 public:
  /// Each role names a step, or is -1 where the model has no such column.
  struct Roles {
    std::vector<Index> predictors;
    Index response = -1;
    Index weights = -1;
    Index cluster = -1;  ///< An input of codes, for cluster errors and the bootstrap.
    AbsorbedFactor absorbed = {};
    GroupKey groups = {};
    bool intercept = true;
    bool refuse_missing = false;
    bool keep_incomplete = false;  ///< For pairwise statistics: no row is left out, or checked.
    WeightKind weight_kind = WeightKind::precision;
    bool may_lack_levels = false;     ///< The rows are only some of those that the factors were coded on.
    bool centre_interactions = true;  ///< Whether a 64-bit integer may take an origin inside them.
  };

  /// Columns used as they are. The first `predictors` are those; with `response`, so is the next.
  static Design of_inputs(const std::vector<std::string>& names, Index predictors, bool response,
                          InputOptions options = {});

  /// Steps of kind `input` take the batch's columns in order.
  Design(std::vector<Step> steps, Roles roles);

  const std::vector<Step>& steps() const { return steps_; }
  const Roles& roles() const { return roles_; }
  const std::vector<Index>& inputs() const { return inputs_; }  ///< The step of each batch column.
  Index predictors() const { return std::ssize(roles_.predictors); }
  /// The constant and the predictors, whether or not the model has an intercept.
  Index coefficient_count() const { return 1 + predictors(); }
  Index width() const { return coefficient_count() + (has_response() ? 1 : 0); }
  bool has_response() const { return roles_.response >= 0; }
  Index response_column() const { return coefficient_count(); }
  const std::string& response_name() const { return name(response_column()); }
  bool has_intercept() const { return roles_.intercept; }
  bool has_weights() const { return roles_.weights >= 0; }
  bool keeps_incomplete() const { return roles_.keep_incomplete; }
  bool refuses_missing() const { return roles_.refuse_missing; }
  bool has_absorbed() const { return roles_.absorbed.step >= 0; }
  const AbsorbedFactor& absorbed() const { return roles_.absorbed; }
  bool has_groups() const { return roles_.groups.step >= 0; }
  const GroupKey& groups() const { return roles_.groups; }
  bool has_clusters() const { return roles_.cluster >= 0; }
  /// The batch column that has the clusters' codes, or -1.
  Index cluster_input() const { return input_at(roles_.cluster); }
  WeightKind weight_kind() const { return roles_.weight_kind; }
  bool has_frequencies() const { return has_weights() && weight_kind() == WeightKind::frequency; }
  /// Null if every predictor is an input as it is.
  const Terms* terms() const { return terms_.get(); }

  /// The same design, for a group or a window of its rows.
  Design for_some_rows() const;
  Design with_uncentred_interactions() const;

  /// Every step writes to a slot: model columns first, then intermediate values.
  Index slot(Index step) const { return slots_[step]; }
  Index slot_count() const { return slot_count_; }
  Index step_of(Index column) const;
  const std::string& name(Index column) const { return steps_[step_of(column)].name; }

  /// The batch column that a model column repeats unchanged, or -1.
  Index input_of(Index column) const { return input_at(step_of(column)); }
  /// The batch column that a step takes, or -1.
  Index input_at(Index step) const;
  /// Whether another step reads this one.
  bool is_operand(Index step) const { return is_operand_[step]; }

  /// Throws unless the batch has a column per input, all of one length.
  void check(const Batch& batch) const;

 private:
  void check_coded_roles() const;

  std::vector<Step> steps_;
  Roles roles_;
  std::vector<Index> inputs_, slots_;
  std::vector<bool> is_operand_;
  Index slot_count_ = 0;
  std::shared_ptr<const Terms> terms_;
};

}  // namespace covary
