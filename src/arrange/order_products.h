#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Takes a sum of products apart into contractions of two tensors each, where that saves most of its work:
//   y[i, l] = sum[j, k](a[i, j] * b[j, k] * c[k, l])
//   =>  y.p1[i, k] = sum[j](a[i, j] * b[j, k]); y[i, l] = sum[k](y.p1[i, k] * c[k, l])
[[nodiscard]] Graph order_products(Graph graph);
bool has_cheaper_order(const Stage& stage, const std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
