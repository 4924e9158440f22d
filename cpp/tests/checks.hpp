// What the tests share: a count of failed checks, and tables of doubles as sources.
#pragma once

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "covary/source.hpp"

namespace checks {

using Values = std::vector<double>;

inline int failures = 0;

inline void expect(const std::string& what, bool holds) {
  if (holds) return;
  std::printf("FAILED: %s\n", what.c_str());
  ++failures;
}

/// The tolerance is relative, or absolute where the expected value is below 1 in size.
inline void expect_near(const std::string& what, const Values& found, const Values& expected, double tolerance = 1e-9) {
  expect(what + ": the count of values", found.size() == expected.size());
  for (std::size_t k = 0; k < std::min(found.size(), expected.size()); ++k) {
    if (std::abs(found[k] - expected[k]) <= tolerance * std::max(1.0, std::abs(expected[k]))) continue;
    std::printf("FAILED: %s, value %zu: %.17g, expected %.17g\n", what.c_str(), k, found[k], expected[k]);
    ++failures;
  }
}

class Table {
 public:
  explicit Table(std::vector<Values> columns) : columns_(std::move(columns)) {
    for (const Values& column : columns_) batch.columns.emplace_back(column);
  }
  Table(const Table&) = delete;

  covary::Batch batch;
  const covary::Source source = covary::source_of({&batch, 1});

 private:
  std::vector<Values> columns_;
};

/// The values, this many times over.
inline Values repeated(const Values& values, int times) {
  Values all;
  for (int k = 0; k < times; ++k) all.insert(all.end(), values.begin(), values.end());
  return all;
}

}  // namespace checks
