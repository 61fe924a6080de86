#pragma once

#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

// An input or an output of a stage.
struct Port {
  int stage = -1;
  int operand = -1;
};

// Who writes and who reads a tensor. The readers are in the order of the stages.
struct Wiring {
  Port writer;
  std::vector<Port> readers;
};

// One for each tensor.
std::vector<Wiring> wiring_of(const Graph& graph);

// Drops the intermediates that no output depends on, and the stages left with nothing to write.
[[nodiscard]] Graph remove_dead_stages(Graph graph);

}  // namespace kirsch::core
