#include "covary/source.hpp"

#include <bit>

namespace covary {

Fingerprint fingerprint(const Batch& batch, std::span<const std::vector<std::uint64_t>> hashes) {
  constexpr Index kPieceRows = 1024;
  std::uint64_t total = 0;
  std::uint64_t placed = 0;
  std::uint64_t rows[kPieceRows];
  double buffer[kPieceRows];
  for (Index first = 0; first < batch.rows(); first += kPieceRows) {
    const Index count = std::min(kPieceRows, batch.rows() - first);
    std::fill_n(rows, count, 1);
    for (std::size_t k = 0; k < batch.columns.size(); ++k) {
      const double* values = batch.columns[k].doubles(first, count);
      if (!values) {
        batch.columns[k].load(first, count, buffer);
        values = buffer;
      }
      const auto add = [&](auto bits_of) {
        for (Index i = 0; i < count; ++i) rows[i] = (rows[i] ^ (rows[i] >> 7)) + bits_of(values[i]);
      };
      if (const double codes = double(hashes[k].size()); codes > 0)
        add([&](double code) { return code >= 0 && code < codes ? hashes[k][Index(code)] : 1; });
      else
        add([](double value) { return std::bit_cast<std::uint64_t>(value == value ? value : 0x1p-1074); });
    }
    for (Index i = 0; i < count; ++i) {
      const std::uint64_t mixed = (rows[i] ^ (rows[i] >> 32)) * 0x9e3779b97f4a7c15;
      const std::uint64_t hash = mixed ^ (mixed >> 29);
      total += hash;
      placed += hash * std::uint64_t(first + i);
    }
  }
  return {.values = total, .order = placed};
}

}  // namespace covary
