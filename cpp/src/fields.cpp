#include "covary/fields.hpp"

#include <algorithm>
#include <bit>

#include "decimal.hpp"
#include "parallel.hpp"

namespace covary {
namespace {

using namespace decimal;

constexpr Index kBlockBytes = 1 << 16;
constexpr Index kExactDigits = 15;

struct Irregular {};

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// The first delimiter or line end, sought eight bytes at a time.
const char* field_end(const char* at, const char* end, char delimiter) {
  for (; has_word(at, end); at += 8) {
    const auto holds = [word = word_at(at)](char c) {
      const std::uint64_t others = word ^ (kOnes * std::uint8_t(c));
      return (others - kOnes) & ~others & (kOnes << 7);
    };
    if (const std::uint64_t found = holds(delimiter) | holds('\n') | holds('\r'))
      return at + std::countr_zero(found) / 8;
  }
  return std::find_if(at, end, [&](char c) { return c == delimiter || is_line_end(c); });
}

/// Just past the quote that closes the one at `at`.
const char* quoted_end(const char* at, const char* end) {
  do {
    if ((at = std::find(at + 1, end, '"')) == end) throw Irregular{};
  } while (++at < end && *at == '"');
  return at;
}

/// Returns where the number at the start of some text stops, or null if there is none. Notes its mark in the column.
[[gnu::always_inline]] inline const char* read_number(const char* at, const char* end, bool allows_comma,
                                                      NumberFields& column, double& value) {
  if (at == end) return nullptr;
  const bool is_negative = *at == '-';
  at += is_negative | (*at == '+');
  std::uint64_t whole = 0;
  const char* mark = read_digits(at, end, whole);
  const bool has_mark = mark < end && (*mark == '.' || (*mark == ',' && allows_comma));
  const char* stop = has_mark ? read_many_digits(mark + 1, end, whole) : mark;
  const Index places = stop - mark - has_mark, digits = mark - at + places;
  if (digits == 0 || (has_mark && column.mark && column.mark != *mark)) return nullptr;
  const bool has_exponent = stop < end && (*stop == 'e' || *stop == 'E');
  if (has_mark && !column.proves_mark)
    column.mark = *mark, column.proves_mark = places != 3 || *at == '0' || has_exponent;
  if (!has_mark && !has_exponent && digits > kExactDigits) return nullptr;
  if (has_exponent || digits - (*at == '0') >= std::ssize(kTens) || !divide(whole, places, value))
    stop = read_in_general(at, mark, end, value);
  value *= 1 - 2 * is_negative;  // signs are too random to branch on
  return stop;
}

void add_number(std::string_view field, const Dialect& dialect, NumberFields& column) {
  while (field.starts_with(' ')) field.remove_prefix(1);
  while (field.ends_with(' ')) field.remove_suffix(1);
  double value = kNaN;
  if (const char* end = field.data() + field.size(); field.empty()) {
    column.empty_rows.push_back(std::ssize(column.values));
  } else if (read_number(field.data(), end, true, column, value) != end) {
    value = kNaN;
    column.is_plain = std::ranges::find(dialect.missing, field) != dialect.missing.end();
  }
  column.values.push_back(value);
}

void add_text(std::string_view field, bool was_quoted, TextFields& column) {
  const std::size_t before = column.bytes.size();
  for (std::size_t quote; was_quoted && (quote = field.find('"')) != field.npos; field.remove_prefix(quote + 2))
    column.bytes += field.substr(0, quote + 1);
  column.bytes += field;
  column.sizes.push_back(std::int32_t(column.bytes.size() - before));
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

/// Where the fields of a column go: to one of the numbers, one of the texts, or nowhere.
struct Slot {
  Index number = -1, text = -1;
};

struct Block : Fields {
  void split(std::string_view records, const Dialect& dialect, const std::vector<Slot>& slots) {
    const char *at = records.data(), *end = at + records.size(), delimiter = dialect.delimiter;
    const auto is_filler = [&](char c) { return c == delimiter || c == ' ' || c == '\t' || c == '"'; };
    const bool numbers_end_fields = !is_in_number(delimiter);
    for (; at < end; ++rows) {
      const char* content = std::find_if_not(at, end, is_filler);
      may_have_blank_row = may_have_blank_row || content == end || is_line_end(*content);
      const bool is_empty_line = is_line_end(*at);
      for (const Slot& slot : slots) {
        if (&slot != slots.data() && !is_empty_line && (at == end || *at++ != delimiter)) throw Irregular{};
        NumberFields* column = slot.number >= 0 && numbers[slot.number].is_plain ? &numbers[slot.number] : nullptr;
        if (double value = 0; column && numbers_end_fields) {  // a bare number shows where its field ends
          const char* stop = read_number(at, end, delimiter != ',', *column, value);
          if (stop && (stop == end || *stop == delimiter || is_line_end(*stop))) {
            column->values.push_back(value), at = stop;
            continue;
          }
        }
        const bool is_quoted = at < end && *at == '"';
        const char* stop = is_quoted ? quoted_end(at, end) : field_end(at, end, delimiter);
        const std::string_view field(at + is_quoted, stop - at - 2 * is_quoted);
        if (column) add_number(field, dialect, *column);
        if (slot.text >= 0) add_text(field, is_quoted, texts[slot.text]);
        at = stop;
      }
      if (at == end) continue;
      if (!is_line_end(*at)) throw Irregular{};
      at += *at == '\r' && end - at > 1 && at[1] == '\n' ? 2 : 1;
    }
  }

  void merge(const Block& later) {
    for (Index k = 0; k < std::ssize(numbers); ++k) {
      NumberFields& own = numbers[k];
      const NumberFields& more = later.numbers[k];
      own.is_plain = own.is_plain && more.is_plain && (!own.mark || !more.mark || own.mark == more.mark);
      if (!own.is_plain) continue;
      own.mark = std::max(own.mark, more.mark), own.proves_mark = own.proves_mark || more.proves_mark;
      append(own.values, more.values);
      for (const Index row : more.empty_rows) own.empty_rows.push_back(rows + row);
    }
    for (Index k = 0; k < std::ssize(texts); ++k) {
      texts[k].bytes += later.texts[k].bytes;
      append(texts[k].sizes, later.texts[k].sizes);
    }
    rows += later.rows, may_have_blank_row = may_have_blank_row || later.may_have_blank_row;
  }
};

bool has_odd_quotes(std::string_view text) {
  if (text.find('"') == text.npos) return false;
  std::uint8_t quotes = 0;
  for (const char c : text) quotes += c == '"';
  return quotes % 2;
}

/// Cuts at line ends that are outside quotes. There is at least one block.
std::vector<std::string_view> blocks_of(std::string_view records, std::size_t bytes) {
  std::vector<std::string_view> blocks;
  do {
    std::size_t size = 0;
    for (bool is_open = true; is_open && size < records.size();) {
      const std::size_t next = std::min(records.find('\n', std::max(size, bytes)), records.size() - 1) + 1;
      is_open = (size > 0) != has_odd_quotes(records.substr(size, next - size));
      size = next;
    }
    blocks.push_back(records.substr(0, size));
    records.remove_prefix(size);
  } while (!records.empty());
  return blocks;
}

}  // namespace

std::optional<Fields> split_fields(std::string_view records, const Dialect& dialect, const std::vector<Index>& numbers,
                                   const std::vector<Index>& texts) {
  std::vector<Slot> slots(dialect.width);
  for (Index k = 0; k < std::ssize(numbers); ++k) slots.at(numbers[k]).number = k;
  for (Index k = 0; k < std::ssize(texts); ++k) slots.at(texts[k]).text = k;
  const std::vector<std::string_view> blocks = blocks_of(records, std::max(kBlockBytes, dialect.width << 10));
  try {
    return parallel_reduce(std::ssize(blocks), 2 * double(records.size()), [&](Index task) {
      Block block;
      block.numbers.resize(numbers.size()), block.texts.resize(texts.size());
      block.split(blocks[task], dialect, slots);
      const Index likely_rows = std::min(block.rows * std::ssize(blocks) * 9 / 8, std::ssize(records) / dialect.width);
      for (NumberFields& column : block.numbers)
        if (task == 0 && column.is_plain) column.values.reserve(likely_rows);
      return block;
    });
  } catch (const Irregular&) {
    return {};
  }
}

}  // namespace covary
