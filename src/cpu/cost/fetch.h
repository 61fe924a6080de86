#pragma once

#include "cost/residence.h"
#include "spec/footprint.h"
#include "target/target.h"

// What memory adds to a CPU's cost. Each operand has a residence: the level in which it is expected.
// A loop that touches an operand again pays to fetch it once, and passes on a nearer residence if what
// it touches in between fits that level. A register tile pays for its lines at their residences.
namespace kirsch::core {

// A written line's cost over a read one's; 1 for an input.
double write_factor_of(const Spec& spec, int operand, const Target& target);

// The cycles to bring an operand's tile from where it resides, if nothing hides them.
double fetch_cycles(const Spec& spec, int operand, const Footprint& tile, Residence from,
                    const Target& target);

// The share of a fetch from a level that delays the core, even with arithmetic to hide it behind.
double exposed_share(int level, const Weights& weights);

// The pages that a tile touches.
double pages_of(const Footprint& tile, const Target& target);

}  // namespace kirsch::core
