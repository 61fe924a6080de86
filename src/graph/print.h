#pragma once

#include <string>

#include "graph/graph.h"

namespace kirsch::core {

// The tensors that are in use, then each stage with one line for each node of its formula. It also prints a
// Graph that `verify` rejects.
std::string print(const Graph& graph);

}  // namespace kirsch::core
