// A pair is decided by the first digit in which it differs. So count the pairs that the top digit decides, split the
// values by that digit keeping their order, and do the same within each part.
#include "ranks/inversions.hpp"

#include <numeric>
#include <utility>

#include "design/pass.hpp"
#include "runtime/buffer.hpp"

namespace covary {
namespace {

struct Count {
  std::int64_t pairs = 0;

  void merge(Count other) { pairs += other.pairs; }
};

std::int64_t count_directly(const std::uint32_t* values, Index size) {
  std::int32_t pairs = 0;
  for (Index i = 1; i < size; ++i)
    for (Index j = 0; j < i; ++j) pairs += std::int32_t(values[j]) > std::int32_t(values[i]);
  return pairs;
}

/// The values differ only in their lowest `bits`.
std::int64_t count_by_digits(std::uint32_t* values, std::uint32_t* scratch, Index size, int bits) {
  if (size < 2 || bits == 0) return 0;
  if (size <= 64) return count_directly(values, size);
  const int shift = std::max(0, bits - kDigitBits);
  const std::uint32_t digits = 1u << (bits - shift);
  const std::uint32_t mask = digits - 1;
  if (shift == 0 && size <= kMostDigits) return kernels().digit_inversions(values, size, 0, mask);

  const Index blocks = (size + kMostDigits - 1) / kMostDigits;
  const auto start = [&](Index block) { return size * block / blocks; };
  std::vector<std::uint32_t> places(blocks * digits);
  Count total = parallel_reduce(blocks, 4 * double(size), [&](Index block) {
    std::uint32_t* counts = &places[block * digits];
    for (Index i = start(block), end = start(block + 1); i < end; ++i) ++counts[values[i] >> shift & mask];
    return Count{kernels().digit_inversions(values + start(block), start(block + 1) - start(block), shift, mask)};
  });
  std::vector<std::uint32_t> earlier(digits);
  std::vector<std::uint32_t> starts(digits + 1);
  for (Index block = 0; block < blocks; ++block)
    for (std::int64_t digit = mask, greater = 0; digit >= 0; --digit) {
      std::uint32_t& count = places[block * digits + digit];
      total.pairs += greater * count;
      greater += earlier[digit];
      count = std::exchange(earlier[digit], earlier[digit] + count);  // now the place within the digit's part
    }
  if (shift == 0) return total.pairs;

  std::partial_sum(earlier.begin(), earlier.end(), starts.begin() + 1);
  parallel_for(blocks, 2 * double(size), [&](Index block) {
    std::uint32_t* place = &places[block * digits];
    for (std::uint32_t digit = 0; digit < digits; ++digit) place[digit] += starts[digit];
    for (Index i = start(block), end = start(block + 1); i < end; ++i)
      scratch[place[values[i] >> shift & mask]++] = values[i];
  });
  const Blocks parts(digits, 1, size > kMostDigits ? 16 : digits);
  total.merge(parallel_reduce(parts.count(), 4 * double(size), [&](Index group) {
    Count within;
    for (Index digit = parts.first(group); digit < parts.end(group); ++digit)
      within.pairs +=
          count_by_digits(scratch + starts[digit], values + starts[digit], starts[digit + 1] - starts[digit], shift);
    return within;
  }));
  return total.pairs;
}

}  // namespace

std::int64_t count_inversions(std::span<std::uint32_t> values, std::uint32_t bound) {
  const Index size = std::ssize(values);
  return count_by_digits(values.data(), allocate<std::uint32_t>(size).get(), size, int(std::bit_width(bound - 1)));
}

}  // namespace covary
