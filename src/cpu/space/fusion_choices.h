#pragma once

#include "cpu/cost/formula_work.h"
#include "cpu/space/rules.h"
#include "search/space.h"

namespace kirsch::core {

// The choices for a Compose on a CPU. Elementwise stages are fused first, without search. What is left is
// cut into groups of a few stages, so that the search grows linearly with a program. A group is shared
// among the threads, tiled so that its intermediates stay in a cache, and run as a pipeline.
void add_fusion_choices(const State& state, FormulaWorks& formula_works, const Target& target, Rules rules,
                        std::vector<Choice>& choices);

}  // namespace kirsch::core
