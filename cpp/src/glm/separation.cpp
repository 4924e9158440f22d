#include "glm/separation.hpp"

#include <cmath>

#include "design/pass.hpp"

namespace covary {
namespace {

/// A margin past this is a probability within 0.001 of the outcome.
constexpr double kSaturated = 7;
/// A margin past this has a probability that is the outcome itself, in a double.
constexpr double kUnderflow = 750;
/// One row's rounding may be this many times the root mean square.
constexpr double kRowMargin = 100;

/// Calls `add(TileRows, links, changes, Sums&)` with the signed margins of each tile's rows.
template <class MakeSums, class Add>
auto reduce_margins(const GlmRows& rows, const Iterate& iterate, bool quadratic, MakeSums make_sums, Add add) {
  const auto with_margins = [&](const TileRows& part, auto& sums) {
    const Tile tile = part.predictors();
    double *links = part.reader.spare(0), *changes = part.reader.spare(1);
    kernels().combine(tile, 1, iterate.coefficients.data(), iterate.coefficients[0], links);
    kernels().combine(tile, 1, iterate.direction.data(), iterate.direction[0], changes);
    double sides[kMostTileRows];
    rows.family.irls->write_sides(part.response(), part.count, sides);
    for (Index i = 0; i < part.count; ++i) {
      links[i] *= sides[i];
      // A row with no side is fitted worse by any change.
      changes[i] = sides[i] == 0 ? -std::abs(changes[i]) : sides[i] * changes[i];
    }
    add(part, links, changes, sums);
  };
  return reduce_source(rows.design, rows.source, rows.axes, {rows.every, quadratic, 2}, make_sums, with_margins).sums;
}

/// For each candidate direction, whether some row is against it and whether some row is for it.
struct Votes {
  enum : std::uint8_t { kAgainst = 1, kFor = 2 };
  std::vector<std::uint8_t> of;

  auto fields() { return std::tie(of); }
  void add(Index candidate, double margin, double rounding) {
    of[candidate] |= margin < -rounding ? kAgainst : margin > rounding ? kFor : 0;
  }
  void merge(const Votes& other) { std::ranges::transform(of, other.of, of.begin(), std::bit_or{}); }
};

}  // namespace

void Margins::merge(const Margins& other) {
  least_link = std::min(least_link, other.least_link);
  least_change = std::min(least_change, other.least_change);
  moved = std::max(moved, other.moved);
  unsettled = std::max(unsettled, other.unsettled);
}

Margins margins_of(const GlmRows& rows, const Iterate& iterate) {
  const auto add = [](const TileRows& part, const double* links, const double* changes, Margins& margins) {
    for (Index i = 0; i < part.count; ++i) {
      if (!(part.weights()[i] > 0)) continue;
      const double size = std::abs(changes[i]);
      margins.merge({links[i], changes[i], links[i] - size < kUnderflow ? size : 0, links[i] < kSaturated ? size : 0});
    }
  };
  return reduce_margins(rows, iterate, false, [] { return Margins{}; }, add);
}

std::vector<NullDirection> faint_directions(const GlmRows& rows, std::span<const Index> kept, const Iterate& iterate,
                                            double still) {
  const QrReduction method(rows.design.coefficient_count(), true);
  const auto add = [&](const TileRows& part, const double* links, const double* changes, Products& products) {
    double* weights = part.weights();
    for (Index i = 0; i < part.count; ++i) {
      const bool is_settled = links[i] < kUnderflow && std::abs(changes[i]) < still;
      weights[i] = weights[i] > 0 && (links[i] < kSaturated || is_settled);
    }
    method.add_tile(part.tile, true, products);
  };
  const Matrix r = reduce_margins(rows, iterate, true, [&] { return method.empty(); }, add).matrix;
  if (r(0, 0) == 0) return {};
  return null_directions(r, rows.design, rows.axes, rows.precision, kept);
}

void write_directions(const Tile& tile, std::span<const NullDirection> directions, double* scratch) {
  for (Index k = std::ssize(directions) - 1; k >= 0; --k) {  // each involves only earlier columns
    const NullDirection& direction = directions[k];
    Tile earlier = tile;
    earlier.columns = direction.column + 1;
    kernels().combine(earlier, 1, direction.combination.data(), direction.combination[0], scratch);
    const double rounding = kRowMargin * direction.rounding;
    double* column = tile.column(direction.column);
    for (Index i = 0; i < tile.rows; ++i) column[i] = std::abs(scratch[i]) > rounding ? scratch[i] : 0;
  }
}

std::optional<std::vector<double>> separating_direction(const GlmRows& rows, std::span<const NullDirection> faint,
                                                        const Iterate& iterate) {
  const Index count = std::ssize(faint);
  const std::vector<double>* const mixtures[] = {&iterate.direction, &iterate.coefficients};
  const auto add = [&](const TileRows& part, Votes& votes) {
    const Tile tile = part.predictors();
    write_directions(tile, faint, part.reader.spare());
    // A row with no side is never saturated, so every faint direction is 0 there.
    double sides[kMostTileRows];
    rows.family.irls->write_sides(part.response(), part.count, sides);
    for (Index i = 0; i < part.count; ++i) {
      if (!(tile.column(0)[i] > 0)) continue;
      double margins[2] = {}, roundings[2] = {};
      for (Index k = 0; k < count; ++k) {
        const double margin = sides[i] * tile.column(faint[k].column)[i];
        if (margin == 0) continue;
        votes.add(k, margin, 0);
        for (int m = 0; m < 2; ++m) {
          const double share = (*mixtures[m])[faint[k].column];
          margins[m] += share * margin;
          roundings[m] += std::abs(share) * kRowMargin * faint[k].rounding;
        }
      }
      for (int m = 0; m < 2; ++m) votes.add(count + m, margins[m], roundings[m]);
    }
  };
  const auto empty = [&] { return Votes{std::vector<std::uint8_t>(count + 2)}; };
  const Votes votes = reduce_source(rows.design, rows.source, rows.axes, {rows.every, true}, empty, add).sums;

  std::vector<double> direction(iterate.coefficients.size());
  const auto add_to_direction = [&](Index k, double share) {
    for (std::size_t j = 0; j < direction.size(); ++j) direction[j] += share * faint[k].combination[j];
  };
  bool is_found = false;
  for (Index k = 0; k < count; ++k) {
    if (votes.of[k] != Votes::kFor && votes.of[k] != Votes::kAgainst) continue;
    add_to_direction(k, votes.of[k] == Votes::kFor ? 1 : -1);
    is_found = true;
  }
  for (int m = 0; m < 2 && !is_found; ++m) {
    is_found = votes.of[count + m] == Votes::kFor;
    for (Index k = 0; k < count && is_found; ++k) add_to_direction(k, (*mixtures[m])[faint[k].column]);
  }
  return is_found ? std::optional(std::move(direction)) : std::nullopt;
}

}  // namespace covary
