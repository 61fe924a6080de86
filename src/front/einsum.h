#pragma once

#include <string_view>

#include "graph/graph.h"

namespace kirsch::core {

struct EinsumOperand {
  Shape shape;
  DType type = DType::F32;
};

// numpy.einsum. Tensor i of the Graph is operand i ("a", "b", ...), row-major, and the last is "output".
// With a `type`, the operands are converted to it first.
Graph einsum_graph(std::string_view subscripts, const std::vector<EinsumOperand>& operands,
                   std::optional<DType> type = std::nullopt);

}  // namespace kirsch::core
