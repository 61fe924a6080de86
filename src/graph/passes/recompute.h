#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace kirsch::core {

// By tensor, the elementwise stage with one output that computes it.
using Derivations = std::unordered_map<int, Stage>;

// Whether a derivation only moves elements: a slice, transpose, broadcast, reshape, pad or change of sign
// type.
bool is_view(const Stage& derivation);

// What to do with a read that can fall outside a derivation's tensor, if its fill cannot be handed to the
// source.
enum class PaddedReads : std::uint8_t {
  Keep,
  TestPosition,  // May add a counter to `tensors`.
};

// Replaces the reads of the tensors that have derivations by those derivations. A read stays if it is
// gathered, if no split of the reader's indices lines it up with the derivation's, or if the stage has no
// room for more operands.
[[nodiscard]] Stage recompute_inputs(Stage reader, const Derivations& derivations,
                                     std::vector<TensorInfo>& tensors, PaddedReads padded_reads);

}  // namespace kirsch::core
