#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Finds the range of every integer, and uses it to take the dear operations out: a division or a remainder by
// a constant becomes a shift, a mask, a multiply or an index, and a value that never changes becomes a
// constant.
[[nodiscard]] Graph simplify_integers(Graph graph);

}  // namespace kirsch::core
