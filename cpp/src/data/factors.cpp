#include "covary/factors.hpp"

#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <string_view>

#include "data/bitmap.hpp"
#include "data/dictionary.hpp"
#include "data/keys.hpp"
#include "data/range.hpp"
#include "design/pass.hpp"
#include "runtime/buffer.hpp"

namespace covary {
namespace {

template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Text with its two ends in words, which settle hashing and equality for the short labels that are usual.
struct Text {
  std::string_view text;
  std::uint64_t head = 0, tail = 0;

  Text(const char* data, std::size_t size) : text(data, size) {
    if (size >= 8) {
      head = read<std::uint64_t>(data);
      tail = read<std::uint64_t>(data + size - 8);
    } else if (size >= 4) {
      head = read<std::uint32_t>(data);
      tail = read<std::uint32_t>(data + size - 4);
    } else if (size > 0)
      head = std::uint8_t(data[0]) | std::uint8_t(data[size / 2]) << 8 | std::uint8_t(data[size - 1]) << 16;
  }
  std::uint64_t hash() const {
    return mix(text.size() > 16 ? std::hash<std::string_view>{}(text) : mix(head + text.size()) + tail);
  }
  bool operator==(const Text& other) const {
    return head == other.head && tail == other.tail && text.size() == other.text.size() &&
           (text.size() <= 16 || text == other.text);
  }
};

/// Each block is coded by `code_rows(first, end, dictionary)`, then recoded to one dictionary.
template <class Key, class CodeRows>
std::vector<Key> encode(Index rows, std::int32_t* codes, CodeRows code_rows) {
  const Blocks blocks(rows, 1, std::max<Index>(32768, rows / 8 + 1));
  std::vector<Dictionary<Key>> dictionaries(blocks.count());
  parallel_for(blocks.count(), 4 * double(rows), [&](Index block) {
    Dictionary<Key> dictionary;
    code_rows(blocks.first(block), blocks.end(block), dictionary);
    dictionaries[block] = std::move(dictionary);
  });
  std::vector<std::vector<std::int32_t>> recodings(blocks.count(), {-1});
  for (Index block = 1; block < blocks.count(); ++block)
    for (const Key& key : dictionaries[block].keys()) recodings[block].push_back(dictionaries[0].code_of(key));
  parallel_for(blocks.count() - 1, 0.5 * double(rows), [&](Index later) {
    const std::int32_t* recoded = recodings[later + 1].data() + 1;
    for (Index i = blocks.first(later + 1), end = blocks.end(later + 1); i < end; ++i) codes[i] = recoded[codes[i]];
  });
  return dictionaries[0].keys();
}

template <TextChunk::Layout layout>
Text text_at(const TextChunk& chunk, Index row) {
  const char* entry = reinterpret_cast<const char*>(chunk.entries.data) + row * chunk.entries.stride;
  if constexpr (layout == TextChunk::Layout::fixed_width) {
    return {entry, std::size_t(chunk.width)};
  } else if constexpr (layout == TextChunk::Layout::views) {
    const auto size = read<std::uint32_t>(entry);
    return {size <= 12 ? entry + 4 : chunk.buffers[read<std::int32_t>(entry + 8)] + read<std::int32_t>(entry + 12),
            size};
  } else {
    using Offset = std::conditional_t<layout == TextChunk::Layout::offsets32, std::int32_t, std::int64_t>;
    const auto start = read<Offset>(entry);
    return {chunk.buffers[0] + start, std::size_t(read<Offset>(entry + sizeof(Offset)) - start)};
  }
}

template <TextChunk::Layout layout>
void code_text(const TextChunk& chunk, Index first, Index end, Dictionary<Text>& dictionary, std::int32_t* codes) {
  const std::uint8_t* validity = chunk.entries.validity;
  for (Index i = first; i < end; ++i)
    codes[i] = validity && !bit_is_set(validity, chunk.entries.bit_offset + i)
                   ? -1
                   : dictionary.code_of(text_at<layout>(chunk, i));
}

}  // namespace

std::vector<std::string> encode_text(std::span<const TextChunk> chunks, std::int32_t* codes) {
  using enum TextChunk::Layout;
  constexpr std::array kCoders{code_text<offsets32>, code_text<offsets64>, code_text<views>, code_text<fixed_width>};
  Index rows = 0;
  for (const TextChunk& chunk : chunks) rows += chunk.entries.rows;
  const std::vector<Text> keys = encode<Text>(rows, codes, [&](Index first, Index end, Dictionary<Text>& dictionary) {
    for (Index start = 0; const TextChunk& chunk : chunks) {
      kCoders[int(chunk.layout)](chunk, std::max<Index>(0, first - start), std::min(chunk.entries.rows, end - start),
                                 dictionary, codes + start);
      start += chunk.entries.rows;
    }
  });
  std::vector<std::string> labels;
  for (const Text& key : keys) labels.emplace_back(key.text);
  return labels;
}

static std::vector<std::uint64_t> encode_by_hash(const Column& column, std::int32_t* codes) {
  const auto code_rows = [&](Index first, Index end, Dictionary<Number>& dictionary) {
    std::uint64_t keys[kLoadRows];
    double values[kLoadRows];
    for (; first < end; first += kLoadRows) {
      const Index count = std::min(kLoadRows, end - first);
      load_keys(column, first, count, keys, values);
      for (Index i = 0; i < count; ++i) codes[first + i] = std::isnan(values[i]) ? -1 : dictionary.code_of({keys[i]});
    }
  };
  std::vector<std::uint64_t> bits;
  for (const Number& number : encode<Number>(column.rows(), codes, code_rows))
    bits.push_back(bits_of_key(column, number.key));
  return bits;
}

// Whole numbers that lie close together need no hash table.
std::vector<std::uint64_t> encode_numbers(const Column& column, std::int32_t* codes) {
  const Index rows = column.rows();
  const Type type = column.encoding().type;
  constexpr Index kFewestRows = 4096;  // below this, the hash table is as quick
  if (rows < kFewestRows || type < Type::int64 || type > Type::boolean || column.encoding().divisor != 1)
    return encode_by_hash(column, codes);
  const Blocks blocks(rows, kLoadRows, kFewestLoadedRows);
  // Each value is kept as its distance from the first, which is right whenever the range turns out to be small.
  double base = kNaN;
  for (Index row = 0; std::isnan(base) && row < kLoadRows; ++row) column.load(row, 1, &base);
  if (!(std::abs(base) < 0x1p52)) return encode_by_hash(column, codes);
  constexpr std::int32_t kGap = std::numeric_limits<std::int32_t>::min();
  const Range range = parallel_reduce(blocks.count(), double(rows), [&](Index block) {
    double values[kLoadRows], ones[kLoadRows];
    std::fill_n(ones, kLoadRows, 1.0);
    Range part;
    for (Index first = blocks.first(block), end = blocks.end(block); first < end; first += kLoadRows) {
      const Index count = std::min(kLoadRows, end - first);
      column.load(first, count, values);
      std::fill(values + count, values + padded(count), kNaN);
      part.add(values, ones, padded(count));
      for (Index i = 0; i < count; ++i)
        codes[first + i] = std::int32_t(std::abs(values[i] - base) < 0x1p30 ? values[i] - base : kGap);
    }
    return part;
  });
  if (range.high - range.low > std::min(2.0 * double(rows), 0x1p29)) return encode_by_hash(column, codes);
  const auto least = std::int32_t(range.low - base);
  std::vector<std::atomic<std::int32_t>> ranks(Index(range.high - range.low) + 1);
  const auto for_each_code = [&](auto visit) {
    parallel_for(blocks.count(), double(rows),
                 [&](Index block) { std::for_each(codes + blocks.first(block), codes + blocks.end(block), visit); });
  };
  constexpr auto kRelaxed = std::memory_order_relaxed;
  for_each_code([least, table = ranks.data()](std::int32_t code) {
    if (code != kGap && !table[code - least].load(kRelaxed)) table[code - least].store(1, kRelaxed);
  });
  std::vector<std::uint64_t> bits;
  for (Index k = 0; k < std::ssize(ranks); ++k) {
    if (!ranks[k].load(kRelaxed)) continue;
    ranks[k].store(std::int32_t(bits.size()), kRelaxed);
    const double value = range.low + double(k);
    bits.push_back(column.is_wide_integer() ? std::uint64_t(std::int64_t(value)) : std::bit_cast<std::uint64_t>(value));
  }
  for_each_code([least, table = ranks.data()](std::int32_t& code) {
    code = code == kGap ? -1 : table[code - least].load(kRelaxed);
  });
  return bits;
}

std::vector<std::uint64_t> encode_pairs(const Column& first, const Column& second, Index count, std::int32_t* codes) {
  const Index rows = first.rows();
  if (second.rows() != rows) throw std::invalid_argument("The columns differ in length.");
  const Buffer<std::int64_t> keys = allocate<std::int64_t>(rows);
  const Blocks blocks(rows, kLoadRows, kFewestLoadedRows);
  parallel_for(blocks.count(), double(rows), [&](Index block) {
    double high[kLoadRows], low[kLoadRows];
    for (Index at = blocks.first(block), end = blocks.end(block); at < end; at += kLoadRows) {
      const Index size = std::min(kLoadRows, end - at);
      first.load(at, size, high);
      second.load(at, size, low);
      for (Index i = 0; i < size; ++i)
        keys[at + i] = std::isnan(high[i] + low[i]) ? -1 : Index(high[i]) * count + Index(low[i]);
    }
  });
  Column paired({.type = Type::int64, .null_value = -1});
  paired.append({.data = reinterpret_cast<const std::byte*>(keys.get()), .rows = rows, .stride = sizeof(std::int64_t)});
  return encode_numbers(paired, codes);
}

void recode(const Column& codes, std::span<const std::int32_t> table, std::int32_t* out) {
  for_each_value(codes, [=](Index row, double code) {
    if (code < 0 || code >= double(table.size())) throw DataError("A code is not one of its column's levels.");
    out[row] = std::isnan(code) ? -1 : table[Index(code)];
  });
}

std::vector<std::vector<bool>> levels_in_use(const Design& design, const Source& source,
                                             std::span<const Index> level_counts) {
  if (design.width() != 1 || level_counts.size() != design.inputs().size())
    throw std::invalid_argument("Finding the levels in use needs a design of inputs alone, and a count for each.");
  std::vector<std::vector<std::atomic<bool>>> seen;
  for (const Index count : level_counts) seen.emplace_back(count);
  const auto mark = [&](const TileRows& rows, NoSums&) {
    const double* weights = rows.weights();
    for (Index k = 0; k < std::ssize(seen); ++k) {
      const double* codes = rows.reader.input(k);
      const double levels = double(seen[k].size());
      std::atomic<bool>* marks = seen[k].data();
      for (Index i = 0; i < rows.count && levels > 0; ++i) {
        if (!(weights[i] > 0)) continue;
        if (!(codes[i] >= 0 && codes[i] < levels))
          throw DataError("`" + design.steps()[design.inputs()[k]].name + "` has a code that is not one of its levels.",
                          {.column = design.steps()[design.inputs()[k]].name});
        if (std::atomic<bool>& flag = marks[Index(codes[i])]; !flag.load(std::memory_order_relaxed)) flag = true;
      }
    }
  };
  const auto is_complete = [](const auto& marks) { return std::ranges::all_of(marks, std::identity{}); };
  source([&](const Batch& batch) {
    const Axes axes(1);
    const auto pass = [&](Index every) { reduce_tiles(design, batch, axes, {every}, [] { return NoSums{}; }, mark); };
    // A sample often has every level, which saves the full pass.
    constexpr Index kSampleTiles = 16;
    constexpr Index kLeastSaving = 8;
    const Index every = batch.rows() / (kSampleTiles * tile_rows(design));
    if (every >= kLeastSaving) on_sample([&] { pass(every); });
    if (!std::ranges::all_of(seen, is_complete)) pass(1);
  });
  std::vector<std::vector<bool>> used;
  for (const auto& marks : seen) used.emplace_back(marks.begin(), marks.end());
  return used;
}

}  // namespace covary
