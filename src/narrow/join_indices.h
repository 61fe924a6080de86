#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace kirsch::core {

// A read such as `w[k, n // 2]` splits `n` in two, which leaves a sum no index long enough for its vectors.
// If only constants need the split, this joins the index again, and has them gathered at compile time. So it
// does with a summed index whose parts no word would fill, as for five ternary digits to a byte.
[[nodiscard]] Graph join_indices(Graph graph, const Target& target);

}  // namespace kirsch::core
