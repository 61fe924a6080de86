#pragma once

#include "impl/action.h"
#include "target/target.h"

namespace kirsch::core {

// Whether a stage has the reuse of a matmul or a convolution, and so a search of some milliseconds.
bool is_contraction(const Stage& stage);

// The indices of a Compose along which every stage's tile moves: cutting another would compute some stage
// again.
IndexSet shared_indices(const Spec& spec);

// Cuts a Compose into groups of a few neighbouring stages that are worth tiling together. With
// `most_contractions` of 0, those stages stand alone, and the ones between them are grouped.
PipelineAction group_stages(const Spec& spec, int most_contractions, const Target& target);

// Whether an exposed Compose computes a sizeable factor for a contraction, on several threads. The model does
// not price its way from one core to another, so each thread computes the part that it reads.
bool hands_over_factor(const Spec& spec, const Target& target);

}  // namespace kirsch::core
