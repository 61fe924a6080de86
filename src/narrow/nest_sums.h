#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// A sum of narrow products that is one term of another reduction has more results than any operand has
// elements. This makes it an inner level of that reduction, so that they never leave the registers:
//   t[m, n, b] = sum[k](x[m, b, k] * w[n, b, k]); y[m, n] = sum[b](s[n, b] * f32(t[m, n, b]))   =>   one
//   stage
[[nodiscard]] Graph nest_sums(Graph graph);

}  // namespace kirsch::core
