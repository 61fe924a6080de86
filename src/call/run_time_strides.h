#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Restates the strides of a caller's array in terms of a Graph's symbols, so that other sizes share its code.
// `given` is `tensor` at the symbols' `values`, with the array's layout. A stride that follows from no size
// becomes a new symbol of the Graph, with a value. Returns false if there is no room for one, or there are
// blocks.
bool take_strides(const TensorInfo& given, TensorInfo& tensor, std::vector<Symbol>& symbols, Sizes& values);

}  // namespace kirsch::core
