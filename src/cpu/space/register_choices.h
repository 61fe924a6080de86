#pragma once

#include "cpu/space/rules.h"
#include "search/space.h"

namespace kirsch::core {

// The choices for a Spec that is one register tile, or is within one. They move the output of a
// reduction, split, then move each operand just outside the first loop that reuses it.
void add_register_choices(const State& state, const Target& target, Rules rules,
                          std::vector<Choice>& choices);

}  // namespace kirsch::core
