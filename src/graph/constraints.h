#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/access.h"
#include "graph/formula.h"

namespace kirsch::core {

// A margin is an Access that stands for the claim that it is never negative. This one holds just where
// `margin` does not.
inline Access opposite(const Access& margin) { return add_scaled({.offset = -1}, margin, -1); }
// Holds where `low` <= `high`.
inline Access margin_between(const Access& low, const Access& high) { return add_scaled(high, low, -1); }

// The points of an index space at which some margins hold. Its answers are sure when they are true; false may
// mean that no proof was found.
class Constraints {
 public:
  explicit Constraints(Shape extents) : extents_(std::move(extents)) {}

  void add(Access margin) { margins_.push_back(std::move(margin)); }
  [[nodiscard]] const std::vector<Access>& margins() const { return margins_; }

  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] bool implies(const Access& margin) const;
  // Whether it holds at every point, or at none.
  [[nodiscard]] std::optional<bool> decide(const Access& margin) const;

 private:
  [[nodiscard]] bool contradicts(const Access& margin) const;

  Shape extents_;
  std::vector<Access> margins_;
};

// Gives the positions that a node counts through, if it reads a counter.
using CounterReader = std::function<std::optional<Access>(const FormulaNode&)>;

// Adds what is sure to hold of the indices wherever a bool node has this value.
void assume(Constraints& constraints, const std::vector<FormulaNode>& nodes, const CounterReader& counted,
            NodeId condition, bool value);

}  // namespace kirsch::core
