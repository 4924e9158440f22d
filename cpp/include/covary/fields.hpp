// Splits delimited text whose quotes all open or close a field, and converts the columns that are plainly numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "covary/base.hpp"

namespace covary {

struct Dialect {
  char delimiter = ',';
  Index width = 1;                   ///< Fields in a record. An empty line stands for that many empty ones.
  std::vector<std::string> missing;  ///< Spellings of a missing number.
};

/// A column is plain if each field is missing, or is digits with perhaps a sign, an exponent and the one decimal mark.
/// Whole numbers that a double might round are not plain.
struct NumberFields {
  bool is_plain = true;
  std::vector<double> values;  ///< NaN where missing.
  std::vector<Index> empty_rows;
  char mark = 0;
  bool proves_mark = false;  ///< Whether the mark stands somewhere that it could not group thousands.
};

/// Without their quotes.
struct TextFields {
  std::string bytes;
  std::vector<std::int32_t> sizes;
};

struct Fields {
  Index rows = 0;
  bool may_have_blank_row = false;
  std::vector<NumberFields> numbers;
  std::vector<TextFields> texts;
};

/// Reads the columns at some distinct positions as numbers, and others as text. Gives nothing if a record has another
/// width or a stray quote.
std::optional<Fields> split_fields(std::string_view records, const Dialect& dialect, const std::vector<Index>& numbers,
                                   const std::vector<Index>& texts);

}  // namespace covary
