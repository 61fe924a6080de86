#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Puts the dimensions of each row-major intermediate in the order that suits its stage. A convolution, or a
// product with constant weights, gets its filters innermost, so that vectors run along them. Any other result
// follows its largest operand, so images keep their channels last, and a transpose moves nothing.
[[nodiscard]] Graph choose_layouts(Graph graph);
bool has_layouts_to_change(const Graph& graph);

}  // namespace kirsch::core
