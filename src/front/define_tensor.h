#pragma once

#include <span>

#include "front/graph_builder.h"
#include "front/literal_lets.h"
#include "front/syntax.h"

namespace kirsch::core {

// What a program's statements can see of those before them.
struct ProgramContext {
  const SyntaxTree& tree;
  std::vector<Size> sizes;
  LiteralLets literal_lets;
  GraphBuilder graph = {};
  std::vector<int> tensors = {};  // For each of the tree's so far, its number in the graph.
};

// Adds one statement's tensor to the graph, with the stages that compute it, and returns its number.
int define_tensor(ProgramContext& context, const TensorSyntax& syntax);

}  // namespace kirsch::core
