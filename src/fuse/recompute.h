#pragma once

#include <unordered_map>

#include "spec/graph.h"

namespace kirsch::core {

// By tensor, the elementwise stage with one output that computes it.
using Recipes = std::unordered_map<int, Stage>;

// Whether a recipe only moves elements: a slice, transpose, broadcast, reshape, pad or change of sign type.
bool is_view(const Stage& recipe);

// What to do with a read that can fall outside a recipe's tensor, if its fill cannot be handed to the source.
enum class PaddedReads : std::uint8_t {
  Keep,
  TestPosition,  // May add a counter to `tensors`.
};

// Replaces the reads of the tensors that have recipes by those recipes. A read stays if it is gathered, if no
// split of the reader's indices lines it up with the recipe's, or if the stage has no room for more operands.
[[nodiscard]] Stage recompute_inputs(Stage reader, const Recipes& recipes, std::vector<TensorInfo>& tensors,
                                     PaddedReads padded_reads);

}  // namespace kirsch::core
