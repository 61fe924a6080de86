#pragma once

#include "cpu/cost/formula_work.h"
#include "cpu/space/rules.h"
#include "search/space.h"
#include "spec/footprint.h"

namespace kirsch::core {

// A single stage whose register tile is chosen, with what its rules ask about it, and the choices that they
// add.
struct Nest {
  Nest(const State& state, const FormulaWork& formula_work, const Target& target, Rules rules,
       std::vector<Choice>& choices);

  const State& state;
  const Spec& spec;
  const Operation& operation;
  const Form& form;
  const RegisterTile& tile;
  const FormulaWork& formula_work;
  const Target& target;
  Rules rules;
  // The parallel indices that are longer than the register tile. Those that subscript the same inputs are a
  // family, and are cut together. Without a reduction nothing is worth reusing, so there is one family.
  SmallVector<IndexSet, 4> families;
  SmallVector<Footprint, 6> footprints;
  double bytes = 0;  // Of all operands.

  [[nodiscard]] int output() const { return operation.input_count; }
  [[nodiscard]] double capacity(int level) const {
    return static_cast<double>(target.levels[level].capacity);
  }
  [[nodiscard]] double operand_bytes(int number) const { return footprints[number].lines * target.line; }
  [[nodiscard]] double reduced_volume() const { return volume_of(spec, operation.reduction_indices); }
  // Whether a loop that is still to come, and is not over `except`, would read the operand again.
  [[nodiscard]] bool is_reused(int number, IndexSet except = 0) const;
  // The level for a buffer of the operand's.
  [[nodiscard]] int level_with_room(int operand, double buffer_bytes) const;

  [[nodiscard]] bool has_choice() const { return choices.size() > first_choice; }
  void add(Action action, const Form& after) const { choices.push_back({std::move(action), after}); }
  // Adds a loop, with the prefetches that suit it.
  void add_loop(LoopAction loop, Form after) const;
  // The same, unless it cuts nothing or has been added.
  void add_new_loop(const LoopAction& loop, const Form& after) const;

  std::vector<Choice>& choices;
  std::size_t first_choice;
};

}  // namespace kirsch::core
