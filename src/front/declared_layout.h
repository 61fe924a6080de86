#pragma once

#include <span>

#include "front/graph_builder.h"
#include "front/syntax.h"

namespace kirsch::core {

// The tensor that a statement declares, with its layout. Refuses a layout that does not suit the shape, or
// that would put two of a result's elements in one place.
TensorInfo declare_tensor(const SyntaxTree& tree, const TensorSyntax& syntax, const Shape& shape,
                          std::span<const Size> sizes, GraphBuilder& graph);

}  // namespace kirsch::core
