#include "grouped/group_products.hpp"

#include <array>

#include "runtime/buffer.hpp"

namespace covary {
namespace {

/// What is left of a column's sum of squares must be at least this share of it, so at most eight bits cancel.
constexpr double kLeastShare = 1.0 / 256;

/// The sums are not scaled, so those beyond this, or below its inverse, go to the rotations, which are.
constexpr double kMostSquares = 1e60;
/// Beside a first value this large, no difference from it can vanish when squared.
constexpr double kLeastShift = 1e-30;

}  // namespace

GroupProducts::GroupProducts(Index width, Index groups)
    : width_(width),
      groups_(groups),
      size_((width - 1 + width * (width + 1) / 2 + 3) / 4 * 4),
      storage_(size_, groups + 2) {
  first_ = storage_.values.data() + -std::uintptr_t(storage_.values.data()) % kCacheLine / sizeof(double);
}

double* GroupProducts::counts(Index group) {
  if (counts_.columns == 0) counts_ = Matrix(3, groups_);
  return counts_.column(group);
}

template <Index Fixed>
void GroupProducts::add_rows(const TileRows& rows, const double* logs) {
  constexpr Index kAhead = 24;
  const Index width = Fixed ? Fixed : width_;
  const Index stride = rows.tile.stride;
  const Index count = rows.count;
  const Index size = Fixed ? (Fixed - 1 + Fixed * (Fixed + 1) / 2 + 3) / 4 * 4 : size_;
  const std::int32_t* groups = rows.reader.groups();
  const double* values = rows.tile.data;
  double* const first = first_;
  for (Index i = 0; i < std::min(kAhead, count); ++i) prefetch_record(first + std::max(groups[i], 0) * size, size);
  for (Index i = 0; i < count; ++i) {
    if (i + kAhead < count) prefetch_record(first + std::max(groups[i + kAhead], 0) * size, size);
    if (groups[i] < 0) [[unlikely]] {
      if (const Index group = rows.reader.group_of(i); group >= 0) ++counts(group)[1];
      continue;
    }
    double* __restrict shifts = first + groups[i] * size;
    double* __restrict sums = shifts + width - 1;
    const double weight = values[i];
    double x[Fixed ? Fixed : kMaxPredictors + 2];
    x[0] = 1;
    if (sums[0] == 0)
      for (Index j = 1; j < width; ++j) shifts[j - 1] = values[j * stride + i];
    for (Index j = 1; j < width; ++j) x[j] = values[j * stride + i] - shifts[j - 1];
#pragma GCC unroll 8
    for (Index a = 0; a < width; ++a) {
      const double weighted = weight * x[a];
      for (Index b = a; b < width; ++b) *sums++ += weighted * x[b];
    }
    if (logs) {
      ++counts(groups[i])[0];
      counts(groups[i])[2] += logs[i];
    }
  }
}

void GroupProducts::add(const TileRows& rows, const double* logs) {
  using This = GroupProducts;
  constexpr std::array kByWidth{&This::add_rows<0>, &This::add_rows<0>, &This::add_rows<2>, &This::add_rows<3>,
                                &This::add_rows<4>, &This::add_rows<5>, &This::add_rows<6>, &This::add_rows<7>};
  (this->*kByWidth[width_ < std::ssize(kByWidth) ? width_ : 0])(rows, logs);
}

void GroupProducts::merge(const GroupProducts& other) {
  std::vector<double> gap(width_);
  for (Index group = 0; group < groups_; ++group) {
    for (Index k = 0; k < 3 && other.counts_.columns; ++k) counts(group)[k] += other.counts_(k, group);
    double* shifts = entries_of(group);
    double* sums = shifts + width_ - 1;
    const double* their_shifts = other.entries_of(group);
    const double* totals = their_shifts + width_ - 1;
    const double* theirs = totals;
    if (totals[0] == 0) continue;
    if (sums[0] == 0) std::copy_n(their_shifts, width_ - 1, shifts);
    for (Index j = 1; j < width_; ++j) gap[j] = their_shifts[j - 1] - shifts[j - 1];
    for (Index a = 0; a < width_; ++a) {
      double& squares = *sums;
      const double before = *theirs;
      for (Index b = a; b < width_; ++b)
        *sums++ += *theirs++ + (gap[a] * totals[b] + gap[b] * (totals[a] + gap[a] * totals[0]));
      if (a > 0 && squares < kLeastShare * before) squares = kNaN;  // their first row lay far out
    }
  }
}

bool GroupProducts::write(Index group, GroupRecord<> record, std::vector<double>& scratch) const {
  const double* shifts = entries_of(group);
  const double* sums = shifts + width_ - 1;
  const Index entries = width_ * (width_ + 1) / 2;
  scratch.assign(sums, sums + entries);
  double* row = scratch.data();
  for (Index a = 0; a < width_ && sums[0] != 0; row += width_ - a++) {
    const double whole = sums[row - scratch.data()];
    const double left = row[0];
    if (whole == 0 && std::abs(shifts[a - 1]) > kLeastShift) continue;  // constant, and not by underflow
    if (!(whole > 1 / kMostSquares && whole < kMostSquares && left >= kLeastShare * whole)) return false;
    const double inverse = 1 / left;
    double* later = row + width_ - a;
    for (Index b = 1; b < width_ - a; ++b) {
      const double multiple = row[b] * inverse;
      for (Index c = b; c < width_ - a; ++c) *later++ -= multiple * row[c];
      row[b] = multiple;
    }
  }
  std::ranges::copy(scratch, record.row(0));
  for (Index j = 0; j < width_; ++j) {
    if (j > 0) record.shift(j) = shifts[j - 1];
    record.scale(j) = j > 0 && record.row(j)[j] == 0 && sums[0] != 0 ? scale_for(std::abs(shifts[j - 1])) : 1;
  }
  const double none[3] = {};
  const double* counted = counts_.columns ? counts_.column(group) : none;
  record.used() = counted[0] > 0 ? counted[0] : sums[0];
  record.dropped() = counted[1];
  record.log_weights() = counted[2];
  return true;
}

}  // namespace covary
