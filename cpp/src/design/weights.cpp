#include "covary/weights.hpp"

#include "data/keys.hpp"
#include "data/relay.hpp"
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
    WeightValues own;
    source([&](const Batch& batch) {
      const Column& column = batch.columns.at(design.input_of(kWeightColumn));
      double weights[kKeyStretch];
      for (Index first = 0; first < column.rows() && !own.has_fraction; first += kKeyStretch) {
        const Index count = std::min(kKeyStretch, column.rows() - first);
        column.load(first, count, weights);
        for (const double weight : std::span(weights, count)) own.merge({weight > 0 && !is_whole(weight), weight > 1});
      }
    });
    return own;
  });
  return found.has_several && !found.has_fraction;
}

}  // namespace covary
