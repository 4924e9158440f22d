// Turns text and numbers into integer codes, and finds which codes have rows.
#pragma once

#include <string>

#include "covary/design.hpp"

namespace covary {

/// A run of strings, in one of Arrow's layouts or NumPy's.
struct TextChunk {
  enum class Layout { offsets32, offsets64, views, fixed_width };
  Layout layout;
  Chunk entries;                          ///< Offsets, views or the padded strings themselves.
  std::vector<const char*> buffers = {};  ///< What offsets and views point into.
  Index width = 0;                        ///< Bytes in a fixed-width string.
};

/// Both write a code per row, -1 where it is missing, and return the value of each code.
std::vector<std::string> encode_text(std::span<const TextChunk> chunks, std::int32_t* codes);
/// Values come back as bit patterns: of the integer for 64-bit integers, otherwise of the double.
std::vector<std::uint64_t> encode_numbers(const Column& column, std::int32_t* codes);

/// Codes the pairs of two columns of codes, the second below `count`. A pair comes back as first * count + second.
std::vector<std::uint64_t> encode_pairs(const Column& first, const Column& second, Index count, std::int32_t* codes);

/// Writes `table[code]` for each row, and -1 where it is missing.
void recode(const Column& codes, std::span<const std::int32_t> table, std::int32_t* out);

/// For each input, whether each of its `level_counts` codes occurs in a row that the design keeps.
/// A numeric input has a count of 0. The design must have no predictors and no response.
std::vector<std::vector<bool>> levels_in_use(const Design& design, const Source& source,
                                             std::span<const Index> level_counts);

}  // namespace covary
