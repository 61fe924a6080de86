#pragma once

#include "cpu/cost/formula_work.h"
#include "cpu/space/rules.h"
#include "search/space.h"

namespace kirsch::core {

// The choices for a single stage whose register tile is chosen. In the normal form, constants are packed
// first, and then the threads get their shares. After that come, in any order: one split of the reduction;
// one cut of one family's indices to a block that a cache holds; one pack of each operand, just outside the
// loop that reuses it; and one loop over register tiles for each family.
void add_nest_choices(const State& state, const FormulaWork& formula_work, const Target& target, Rules rules,
                      std::vector<Choice>& choices);

}  // namespace kirsch::core
