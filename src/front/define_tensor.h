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
  std::set<int> untyped = {};     // Those of the tree's whose types are still being found.
};

// Adds one statement's tensor to the graph, with the stages that compute it, and returns its number.
int define_tensor(ProgramContext& context, const TensorSyntax& syntax);

// The same in two steps, for a statement that is read before it is defined.
int declare_result(ProgramContext& context, const TensorSyntax& syntax, const Shape& shape, DType type);
void define_declared(ProgramContext& context, const TensorSyntax& syntax);
// The type that a declared statement's expression has, and whether that is weak. What is untyped is read as a
// Python scalar of type `unknown`.
std::pair<DType, bool> type_of_result(ProgramContext& context, const TensorSyntax& syntax, DType unknown);

}  // namespace kirsch::core
