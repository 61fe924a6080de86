#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// A value that is computed from narrow constants, such as dequantised weights, would be written out whole at
// each call. This puts its formula into the reductions that read it, where it is derived at compile time or
// converted once for each pack.
[[nodiscard]] Graph inline_weights(Graph graph);

}  // namespace kirsch::core
