#pragma once

#include "cpu/cost/core_work.h"
#include "spec/footprint.h"

// What memory adds to a CPU's cost. Each operand has a residence: the level in which it is expected.
// A loop that touches an operand again pays to fetch it once, and passes on a nearer residence if what
// it touches in between fits that level. A register tile pays for its lines at their residences.
namespace kirsch::core {

// The cycles to bring a tile from `level`, if nothing hides them.
double fetch_cycles(const Spec& spec, int operand, const Footprint& tile, int level, const Target& target);

// Returns a loop's own cycles, and settles its bodies' residences.
double settle_loop(const Spec& spec, Expansion& expansion, const Profile& profile, const Target& target);

// The cycles of a register tile that computes for `compute_cycles`, and starts with `move`.
double with_traffic(const Spec& spec, const MoveAction& move, double compute_cycles, const Target& target);

// No schedule that computes for `compute_cycles` takes less, with its compulsory traffic.
double least_with_traffic(const Spec& spec, double compute_cycles, const Target& target);

}  // namespace kirsch::core
