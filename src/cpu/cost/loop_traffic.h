#pragma once

#include "cpu/cost/core_work.h"

namespace kirsch::core {

// Returns the own cycles of a loop outside the registers, and sets its children's residences.
double settle_loop(const Spec& spec, const Residences& residences, const Expansion& expansion,
                   const FormulaWork& formula_work, const Target& target, std::span<Residences> inner);

}  // namespace kirsch::core
