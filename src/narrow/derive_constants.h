#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace kirsch::core {

// A stage that computes one value of `stage` at compile time, and how `stage` would read that.
struct DerivedValue {
  Stage derivation;
  Use use;
};

// The value must be known then, and fit `type`.
DerivedValue derive_value(const Stage& stage, NodeId node, DType type, Tensors& tensors, Isa isa);

// The scales and zero points that a nested reduction's outer terms take from constants are unpacked at
// compile time, as far as that keeps them small, and laid out along the vectors.
[[nodiscard]] Graph derive_scales(Graph graph, Isa isa);

}  // namespace kirsch::core
