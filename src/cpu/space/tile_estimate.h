#pragma once

#include "cpu/cost/formula_work.h"
#include "search/space.h"

namespace kirsch::core {

// What a register tile of a Spec would take, roughly. It shortlists tiles before any is searched and priced.
class TileEstimate {
 public:
  TileEstimate(const Spec& spec, const FormulaWork& formula_work, const Target& target)
      : spec_(spec), operation_(*spec.operation), formula_work_(formula_work), target_(target) {}

  // Whether the term gains more from interleaving than it loses to a few spills.
  [[nodiscard]] bool has_long_chain() const;
  // The registers that a tile takes, if its operands are moved as add_register_choices moves them.
  [[nodiscard]] double registers_for(const RegisterTile& tile) const;
  // The vectors that one step of the reduction takes of an operand with these indices.
  [[nodiscard]] double loads_for(const RegisterTile& tile, IndexSet indices) const;
  // For the whole Spec: the ports, the second level's bandwidth, and finishing the results.
  [[nodiscard]] double cycles_for(const RegisterTile& tile) const;

 private:
  // An input that is not contiguous along the vectors is transposed once at least.
  [[nodiscard]] double transposing_cycles(const RegisterTile& tile) const;

  const Spec& spec_;
  const Operation& operation_;
  const FormulaWork& formula_work_;
  const Target& target_;
};

}  // namespace kirsch::core
