// Where a fit gets its rows: batches in memory, a stream that is read anew for each pass, or other processes.
#pragma once

#include <string>

#include "covary/column.hpp"

namespace covary {

/// Runs a fit on rows that are spread over processes, without the fit knowing of them.
///
/// A fit is a deterministic function of the totals of its passes. So any process can replay it from the totals so far
/// to the next pass, and there reduce its local rows, or merge others' states. The replay then ends by throwing the
/// packed state, as a PassState. Once every total is known, a replay returns the fit.
struct Replay {
  std::vector<std::string> totals;
  std::vector<std::string> parts = {};  ///< If any, the next pass merges these instead of reading rows.
  std::size_t passes = 0;               ///< How many totals the replay has used.
};

/// The same only between equal builds of the library; not a format to store.
struct PassState {
  std::string bytes;
};

struct Source {
  using Visitor = std::function<void(const Batch&)>;

  /// `show` gives each batch, in order, to a visitor. A fit calls it once per pass.
  template <std::invocable<const Visitor&> Show>
  Source(Show show) : show_(std::move(show)) {}

  void operator()(const Visitor& visit) const { show_(visit); }

  /// A pass costs far more than its arithmetic, and may cut the rows into other batches. The source itself must make
  /// sure that every pass has the same rows.
  bool is_streamed = false;
  /// Optionally, for a stream: some of its rows, drawn evenly, for an iterative fit to start from; and their share.
  const Batch* sample = nullptr;
  double sample_share = 0;
  Replay* replay = nullptr;

 private:
  std::function<void(const Visitor&)> show_;
};

/// A source over batches that are already in memory and outlive it.
inline Source source_of(std::span<const Batch> batches) {
  return [batches](const Source::Visitor& visit) {
    for (const Batch& batch : batches) visit(batch);
  };
}

struct Fingerprint {
  std::uint64_t values = 0;  ///< The sum of a hash of each row, which their order does not change.
  std::uint64_t order = 0;   ///< The sum of each hash times its row's position.
};

/// A column with `hashes` holds codes into them.
Fingerprint fingerprint(const Batch& batch, std::span<const std::vector<std::uint64_t>> hashes);

}  // namespace covary
