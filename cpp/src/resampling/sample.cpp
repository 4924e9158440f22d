#include "resampling/sample.hpp"

#include "design/pass.hpp"

namespace covary {

Sample sample_of(const Design& design, const Source& source, const Axes& axes) {
  const bool has_clusters = design.has_clusters();
  const Index cluster_input = design.cluster_input();
  Index total = 0;
  source([&](const Batch& batch) { total += batch.rows(); });
  Sample sample{0, Matrix(padded(total), design.width()), std::vector<std::int32_t>(has_clusters ? total : 0)};
  const auto copy = [&](const TileRows& rows, NoSums&) {
    for (Index j = 0; j < design.width(); ++j)
      std::copy_n(rows.tile.column(j), rows.count, sample.values.column(j) + rows.first);
    for (Index i = 0; has_clusters && i < rows.count; ++i)
      if (rows.weights()[i] > 0) sample.clusters[rows.first + i] = std::int32_t(rows.reader.input(cluster_input)[i]);
  };
  sample.rows = reduce_source(design, source, axes, {}, [] { return NoSums{}; }, copy).rows.used;

  const auto compact = [&](const auto* from, auto* to) {
    for (Index i = 0; i < total; ++i)
      if (sample.values(i, 0) > 0) *to++ = from[i];
  };
  if (has_clusters) {
    compact(sample.clusters.data(), sample.clusters.data());
    sample.clusters.resize(sample.rows);
    std::vector<std::int32_t> numbers(std::ranges::max(sample.clusters) + 1, -1);
    for (std::int32_t next = 0; std::int32_t& cluster : sample.clusters) {
      if (numbers[cluster] < 0) numbers[cluster] = next++;
      cluster = numbers[cluster];
    }
  }
  if (sample.rows < total) {
    Matrix kept(padded(sample.rows), design.width());
    parallel_for(design.width(), double(total * design.width()),
                 [&](Index j) { compact(sample.values.column(j), kept.column(j)); });
    sample.values = std::move(kept);
  }
  return sample;
}

Tile tile_of(const Matrix& values, Index first_column, Index columns) {
  thread_local Lookahead nothing;
  return {const_cast<double*>(values.column(first_column)), values.rows, values.rows, columns, &nothing};
}

Matrix rotate_rows(const Matrix& values, const Matrix& rotation, bool weighted) {
  constexpr Index kRows = 4 * kRowGroup;
  Matrix rotated(values.rows, rotation.columns);
  const Blocks blocks(values.rows, kRows, 1'000'000 / std::ssize(rotation.values) + 1);
  parallel_for(blocks.count(), double(values.rows * values.columns) * (1 + 0.05 * double(rotation.columns)),
               [&](Index block) {
                 Matrix before(std::min(kRows, values.rows), values.columns);
                 Matrix after(before.rows, rotation.columns);
                 Tile tile = tile_of(before, 0, before.columns);
                 for (Index first = blocks.first(block); first < blocks.end(block); first += kRows) {
                   tile.rows = std::min(kRows, values.rows - first);
                   for (Index j = 0; j < before.columns; ++j)
                     std::copy_n(values.column(j) + first, tile.rows, before.column(j));
                   if (weighted) kernels().weigh(tile);
                   kernels().multiply(tile, rotation, after.column(0));
                   for (Index j = 0; j < after.columns; ++j)
                     std::copy_n(after.column(j), tile.rows, rotated.column(j) + first);
                 }
               });
  return rotated;
}

DrawnRows::DrawnRows(const Sample& sample, std::vector<Index> columns, bool repeated, bool intercept)
    : sample_(sample),
      columns_(std::move(columns)),
      repeated_(repeated),
      storage_(columns_.size() + (repeated ? 0 : 1)),
      design_(Design::of_inputs(std::vector<std::string>(storage_.size()), std::ssize(columns_) - 1, true,
                                {.intercept = intercept, .weighted = !repeated})) {}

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

}  // namespace covary
