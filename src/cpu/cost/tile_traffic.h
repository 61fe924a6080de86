#pragma once

#include "cost/residence.h"
#include "impl/access_plan.h"
#include "target/target.h"

namespace kirsch::core {

// The cycles of a register tile that starts with `move`, and computes for `compute_cycles`.
double with_traffic(const Spec& spec, const Residences& residences, const MoveAction& move,
                    VectorShape vectors, double compute_cycles, const Target& target);

}  // namespace kirsch::core
