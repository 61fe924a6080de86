#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace kirsch::core {

// Restates each sum of products of narrow integers with the target's dot-product instructions, on words. A
// factor that its instruction cannot take as it is has an offset taken off, and the sum is corrected:
//   sum((a + p) * (b + q)) = sum(a * b) + q * sum(a) + p * sum(b) + p * q * count
[[nodiscard]] Graph make_dots(Graph graph, const Target& target);

}  // namespace kirsch::core
