#include "covary/weights.hpp"

#include "data/keys.hpp"
#include "data/replay.hpp"
#include "design/row_faults.hpp"

namespace covary {
namespace {

struct WeightValues {
  bool has_fraction = false, has_several = false;

  void merge(const WeightValues& other) {
    has_fraction |= other.has_fraction;
    has_several |= other.has_several;
  }
};

}  // namespace

bool may_be_frequencies(const Design& design, const Source& source) {
  if (!design.has_weights() || design.input_of(kWeightColumn) < 0) return false;
  const WeightValues found = total_of(source, [&] {
    WeightValues part;
    source([&](const Batch& batch) {
      const Column& column = batch.columns.at(design.input_of(kWeightColumn));
      double weights[kLoadRows];
      for (Index first = 0; first < column.rows() && !part.has_fraction; first += kLoadRows) {
        const Index count = std::min(kLoadRows, column.rows() - first);
        column.load(first, count, weights);
        for (const double weight : std::span(weights, count)) part.merge({weight > 0 && !is_whole(weight), weight > 1});
      }
    });
    return part;
  });
  return found.has_several && !found.has_fraction;
}

}  // namespace covary
