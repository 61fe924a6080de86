#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Makes a sum whose term adds to several results, as a particle does to its two cells, a scatter for each:
//   sum[p](where(c[p] == g, a, 0) + where(d[p] == g, b, 0))
//   =>   sum[p](where(c[p] == g, a, 0)) + sum[p](where(d[p] == g, b, 0))
[[nodiscard]] Graph split_scatters(Graph graph);
bool is_sum_of_scatters(const Stage& stage, const std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
