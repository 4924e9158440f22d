#include "sample.hpp"

#include <numeric>

#include "sweep.hpp"

namespace covary {

Sample sample_of(const Design& design, const Source& source, const Axes& axes, Index cluster_input) {
  Index total = 0;
  source([&](const Batch& batch) { total += batch.rows(); });
  Sample sample{0, Matrix(padded(total), design.width()), std::vector<std::int32_t>(cluster_input < 0 ? 0 : total)};
  const auto copy = [&](const TileRows& rows, NoSums&) {
    for (Index j = 0; j < design.width(); ++j)
      std::copy_n(rows.tile.column(j), rows.count, sample.values.column(j) + rows.first);
    for (Index i = 0; cluster_input >= 0 && i < rows.count; ++i)
      if (rows.tile.column(0)[i] > 0)
        sample.clusters[rows.first + i] = std::int32_t(rows.reader.input(cluster_input)[i]);
  };
  sample.rows = reduce_source(design, source, axes, {}, [] { return NoSums{}; }, copy).rows.used;

  const auto compact = [&](const auto* from, auto* to) {
    for (Index i = 0; i < total; ++i)
      if (sample.values(i, 0) > 0) *to++ = from[i];
  };
  if (cluster_input >= 0) {
    compact(sample.clusters.data(), sample.clusters.data());
    sample.clusters.resize(sample.rows);
    std::vector<std::int32_t> numbers(std::ranges::max(sample.clusters) + 1, -1);
    for (std::int32_t next = 0; std::int32_t& cluster : sample.clusters)
      cluster = numbers[cluster] < 0 ? numbers[cluster] = next++ : numbers[cluster];
  }
  if (sample.rows < total) {
    Matrix kept(padded(sample.rows), design.width());
    for (Index j = 0; j < design.width(); ++j) compact(sample.values.column(j), kept.column(j));
    sample.values = std::move(kept);
  }
  return sample;
}

Tile tile_of(const Matrix& values, Index first_column, Index columns) {
  thread_local Lookahead nothing;
  return {const_cast<double*>(values.column(first_column)), values.rows, values.rows, columns, &nothing};
}

DrawnRows::DrawnRows(const Sample& sample, std::vector<Index> columns, bool repeated)
    : sample_(sample), columns_(std::move(columns)), repeated_(repeated), storage_(columns_.size() + !repeated) {}

const Batch& DrawnRows::take(const double* counts, bool with_weights) {
  rows_.clear();
  for (Index i = 0; i < sample_.rows; ++i)
    for (Index copies = repeated_ ? Index(counts[i]) : counts[i] > 0; copies > 0; --copies) rows_.push_back(i);
  batch_.columns.clear();
  for (std::size_t k = 0; k < storage_.size(); ++k) {
    const bool is_weight = k == columns_.size();
    const double* from = sample_.values.column(is_weight ? 0 : columns_[k]);
    storage_[k].resize(rows_.size());
    std::ranges::transform(rows_, storage_[k].begin(),
                           [&](Index i) { return is_weight ? counts[i] * (with_weights ? from[i] : 1) : from[i]; });
    batch_.columns.emplace_back(storage_[k]);
  }
  return batch_;
}

Design plain_design(Index predictors, bool intercept, bool weighted) {
  Design::Roles roles{std::vector<Index>(predictors), predictors, weighted ? predictors + 1 : -1, intercept};
  std::iota(roles.predictors.begin(), roles.predictors.end(), 0);
  return {std::vector<Step>(predictors + 1 + weighted, {Operation::input, ""}), std::move(roles)};
}

}  // namespace covary
