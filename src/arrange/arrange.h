#pragma once

#include "base/passes.h"
#include "graph/graph.h"

// The rewrite `arrange`, which comes before fusing. It makes a program that is written in the obvious way
// into the one that an expert would have written: see the passes that it runs.
namespace kirsch::core {

// Tensors keep their numbers, and the stages that derive constants come first.
[[nodiscard]] Graph arrange(Graph graph, const PassLog& log = {});

enum class Arranging : std::uint8_t {
  ChangesNothing,
  ChangesLayouts,  // Which may or may not pay.
  SavesWork,
};
Arranging effect_of_arranging(const Graph& graph);

}  // namespace kirsch::core
