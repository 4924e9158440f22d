// Decimal digits to the nearest double. The usual forms skip std::from_chars, which would take half a file's time.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

#include "covary/base.hpp"

namespace covary::decimal {

inline constexpr std::uint64_t kOnes = 0x0101010101010101;
inline constexpr auto kTens = [] {
  std::array<std::uint64_t, 20> powers{1};
  for (std::size_t k = 1; k < powers.size(); ++k) powers[k] = 10 * powers[k - 1];
  return powers;
}();

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_in_number(char c) { return is_digit(c) || c == '.' || c == 'e' || c == 'E' || c == '+' || c == '-'; }

inline bool has_word(const char* at, const char* end) {
  return std::endian::native == std::endian::little && end - at >= 8;
}
inline std::uint64_t word_at(const void* at) {
  std::uint64_t word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

/// Appends the digits at `at` to a whole number, which wraps after 19 of them. Returns where they stop.
inline const char* read_digits(const char* at, const char* end, std::uint64_t& whole) {
  for (; at < end && is_digit(*at); ++at) whole = 10 * whole + (*at - '0');
  return at;
}

/// The same, eight at a time (Lemire 2021), and with no branch on how many there are in the last word.
inline const char* read_many_digits(const char* at, const char* end, std::uint64_t& whole) {
  while (has_word(at, end)) {
    std::uint64_t word = word_at(at) ^ (kOnes * '0');
    const int count = std::countr_zero(((word + kOnes * 0x76) | word) & (kOnes << 7)) / 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    whole = whole * kTens[count] + std::uint32_t(word * 10'000 + (word >> 32));
    if (count < 8) return at + count;
    at += 8;
  }
  return read_digits(at, end, whole);
}

/// 10^-places lies between `digits` and `digits + 1`, times 2^-shift.
struct Reciprocal {
  std::uint64_t digits;
  int shift;
};
inline constexpr auto kTenths = [] {
  std::array<Reciprocal, kTens.size()> tenths{};
  for (std::size_t k = 0; k < kTens.size(); ++k) {
    const int shift = 63 + int(std::bit_width(kTens[k] - 1));
    tenths[k] = {std::uint64_t((__uint128_t(1) << shift) / kTens[k]), shift};
  }
  return tenths;
}();

/// The double nearest to whole / 10^places. A wide product bounds it on both sides (Lemire 2021), and the answer is
/// false for the one in two hundred whose bounds round apart.
inline bool divide(std::uint64_t whole, Index places, double& value) {
  const auto [digits, shift] = kTenths[places];
  const int zeros = std::countl_zero(whole | 1);
  const auto low = std::int64_t(__uint128_t(whole << zeros) * digits >> 65);
  value = double(low) * std::bit_cast<double>(std::uint64_t(1023 + 65 - zeros - shift) << 52);
  return (double(low) == double(low + 2)) | (whole == 0);
}

/// Any number with no sign, whose decimal mark, if it has one, is at `mark`.
inline const char* read_in_general(const char* at, const char* mark, const char* end, double& value) {
#if defined(__cpp_lib_to_chars)  // Apple's library has no from_chars for doubles
  if (mark == end || *mark != ',') {
    const auto [stop, error] = std::from_chars(at, end, value);
    return error == std::errc{} ? stop : nullptr;
  }
#endif
  std::string text(at, std::find_if_not(mark + (mark < end), end, is_in_number));
  std::ranges::replace(text, ',', '.');
  char* stop;
  value = std::strtod(text.c_str(), &stop);  // in a locale with another mark it stops short, which callers refuse
  return value < kInfinity ? at + (stop - text.data()) : nullptr;
}

}  // namespace covary::decimal
