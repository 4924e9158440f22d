// What the core throws for bad data. Each error says in fields what its message says in words.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace covary {

/// What is at fault, as far as that is known.
struct Culprit {
  std::optional<std::int64_t> row = {};    ///< Counting from 0.
  std::optional<std::string> column = {};  ///< A column or a term.
  std::optional<std::string> option = {};  ///< As Python's keyword argument spells it.
};

/// A problem in the data. The message names the column or term, what was found and the way out.
class DataError : public std::invalid_argument, public Culprit {
 public:
  explicit DataError(const std::string& message, Culprit culprit = {})
      : std::invalid_argument(message), Culprit(std::move(culprit)) {}
};

/// No finite estimate exists, because `terms` predict the outcome perfectly in some rows or all.
class SeparationError : public DataError {
 public:
  SeparationError(const std::string& message, std::vector<std::string> separating_terms, Culprit culprit = {})
      : DataError(message, std::move(culprit)), terms(std::move(separating_terms)) {}

  std::vector<std::string> terms;
};

/// An iterative fit did not reach its answer.
class ConvergenceError : public DataError {
 public:
  using DataError::DataError;
};

/// The rows are not those that an earlier pass, or the fit, saw.
class ChangedDataError : public DataError {
 public:
  using DataError::DataError;
};

/// The data has no rows, or each was left out.
class NoRowsError : public DataError {
 public:
  using DataError::DataError;
};

}  // namespace covary
