#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

// A row-major input, to give to the constructors below.
TensorInfo dense_tensor(std::string name, DType type, const Shape& shape);

// The constructors of the scheduling language. Operands keep their names, types, roles and layouts, and are
// the Graph's first tensors; one without a name gets its parameter's. The last tensor is "output", row-major.
// Types are those of a `.kir` sum.

// output[m, n] = sum[k](left[m, k] * right[k, n])
Graph matmul_graph(TensorInfo left, TensorInfo right);
// output[h, w, f] = sum[r, s](image[h + r, w + s] * filters[r, s, f])
Graph direct_conv_graph(TensorInfo image, TensorInfo filters);
// Sums over the last dimension, k. The other indices are m; h, w; h, w, f; or i0, i1, ...
Graph reduce_sum_graph(TensorInfo x);

// Runs `parts` in order, the one output of each being the first tensor of the next. Those become
// intermediates "t1", "t2", ..., and a name that is taken gets a number: "filters2".
Graph compose_graphs(const std::vector<Graph>& parts);

// The programs that the command line has names for.
struct MatmulSizes {
  i64 m = 0;
  i64 k = 0;
  i64 n = 0;
};
struct ConvSizes {
  i64 height = 0;
  i64 width = 0;
  i64 filter_height = 0;
  i64 filter_width = 0;
  i64 filter_count = 0;
};
Graph matmul_graph(MatmulSizes sizes, DType type = DType::F32);
Graph conv_graph(ConvSizes sizes, DType type = DType::F32);
// An 8×8 image, 4 filters of 3×3, a sum over those 4 results, then 4 more filters of 3×3.
Graph convnet_graph(DType type = DType::F32);

}  // namespace kirsch::core
