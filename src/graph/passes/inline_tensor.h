#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"

namespace kirsch::core {

// The cause, in the user's names, if `inline_tensor` cannot be applied.
std::optional<std::string> why_not_inline(const Graph& graph, int tensor);

// Leaves an intermediate with no writer and no reader. An elementwise one is recomputed wherever it is
// read; the readers of a reduction's result become that reduction's epilogue. Tensors keep their numbers.
[[nodiscard]] Graph inline_tensor(Graph graph, int tensor);

}  // namespace kirsch::core
