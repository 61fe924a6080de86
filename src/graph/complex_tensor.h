#pragma once

#include "graph/graph.h"

// A complex tensor has two descriptions. Users and callers see c64[M, N], with strides in complex elements,
// and a Graph holds f32[M, N, 2], marked `is_complex`. Each function leaves any other tensor as it is.
namespace kirsch::core {

// As a Graph holds it. Refuses a rank that leaves no room for the parts.
[[nodiscard]] TensorInfo as_real(TensorInfo tensor);
// As callers see it.
[[nodiscard]] TensorInfo as_declared(TensorInfo tensor);

}  // namespace kirsch::core
