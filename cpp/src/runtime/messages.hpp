// Pieces of error messages.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

namespace covary {

inline std::string quoted(const std::string& name) { return "`" + name + "`"; }

inline std::string number_text(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.10g", value);
  return text;
}

/// Python's DataError finds these words again when it moves an error to another row.
inline std::string row_text(std::int64_t row) { return "row " + std::to_string(row) + " (counting from 0)"; }

inline std::string rows_text(std::int64_t count) { return std::to_string(count) + (count == 1 ? " row" : " rows"); }

}  // namespace covary
