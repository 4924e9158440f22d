// Each group's cross-products about its first row. They cost a third as much as rotations, and as everywhere, they are
// accepted only where they prove to be well conditioned.
#pragma once

#include "design/pass.hpp"
#include "grouped/group_record.hpp"

namespace covary {

class GroupProducts {
 public:
  GroupProducts(Index width, Index groups);
  GroupProducts(GroupProducts&&) = default;
  GroupProducts& operator=(GroupProducts&&) = default;

  /// `logs` has the logarithm of each row's weight, or is null if there are no weights.
  void add(const TileRows& rows, const double* logs);
  void merge(const GroupProducts& other);

  /// Writes a group's state. Returns false, with nothing written, if its rows must be rotated instead.
  bool write(Index group, GroupRecord<> record, std::vector<double>& scratch) const;

 private:
  template <Index Fixed>
  void add_rows(const TileRows& rows, const double* logs);
  /// A shift per column after the constant, then the rows of the upper triangle.
  double* entries_of(Index group) const { return first_ + group * size_; }
  double* counts(Index group);

  Index width_, groups_, size_;
  Matrix storage_;
  double* first_;
  Matrix counts_;  ///< Rows used, if they are weighted; rows dropped; and log weights. Empty until one is needed.
};

}  // namespace covary
