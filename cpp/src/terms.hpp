// What each of a design's columns is a product of. Aliasing, cluster errors and origins all turn on that.
#pragma once

#include <map>

#include "covary/axis.hpp"
#include "covary/design.hpp"

namespace covary {

class Terms {
 public:
  /// The columns that are products of the same variables, and differ only in their levels.
  struct Term {
    std::vector<Index> variables;  ///< Steps, in order and with repeats. A factor is the input of its codes.
    std::vector<Index> columns = {};
    bool is_categorical = false;  ///< Whether every variable is a factor.

    /// Whether the other is a product of some, but not all, of these variables.
    bool has_marginal(const Term& other) const;
  };

  /// A number in interactions, from which a constant can be taken without changing what the model spans.
  struct Centrable {
    Index input;
    std::vector<Index> columns = {};  ///< All that it enters, in order. One may be the number by itself.
    std::vector<Cofactor> cofactors = {};
  };

  explicit Terms(const Design& design);

  const std::vector<Term>& all() const { return terms_; }
  const Term& of(Index column) const { return terms_[term_of_[column]]; }
  bool has_factors() const { return !indicators_.empty(); }
  /// The steps whose product is a column, in order and with repeats. Those of a factor are indicators.
  const std::vector<Index>& parts(Index column) const { return parts_[column]; }
  /// The column that is the product of these parts, or -1. With no parts it is the constant.
  Index column_of(const std::vector<Index>& parts) const;
  /// The input whose level a step indicates, or -1.
  Index factor_of(Index step) const { return factor_of_[step]; }
  const std::vector<Centrable>& centrable() const { return centrable_; }

 private:
  using Combination = std::vector<std::pair<Index, double>>;

  std::optional<Combination> as_columns(const Design& design, const std::vector<Index>& parts, Index before,
                                        std::vector<Index> expanded = {}) const;
  std::optional<Centrable> as_centrable(const Design& design, Index input) const;

  std::vector<Term> terms_;
  std::vector<Index> term_of_, factor_of_;
  std::vector<std::vector<Index>> parts_;
  std::map<std::vector<Index>, Index> column_of_;
  std::map<Index, std::vector<Index>> indicators_;  ///< By factor.
  std::vector<Centrable> centrable_;
};

/// `parts` with one of `part` taken out.
std::vector<Index> without(std::vector<Index> parts, Index part);

}  // namespace covary
