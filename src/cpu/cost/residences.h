#pragma once

#include "cost/model.h"

// Where operands are expected at the root, and below the nodes that make buffers.
namespace kirsch::core {

// Where an element is found if so many bytes have been touched since it last was.
Residence residence_holding(double bytes, const Target& target);

// A kernel is called again and again, so its tensors start in the first level that holds them all.
Residences residences_at_root(const Schedule& schedule, const Target& target);

// Sets the residences of the children of a move to a buffer, a pipeline or a parallel split.
void pass_on_residences(const Spec& spec, const Residences& outer, const Expansion& expansion,
                        const Target& target, std::span<Residences> inner);

}  // namespace kirsch::core
