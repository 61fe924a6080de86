#pragma once

#include "sweep/axis.h"

// Milakov and Gimelshein, "Online normalizer calculation for softmax" (2018), for any sums of the
// exponentials.
namespace kirsch::core {

// Whether a stage is the maximum of a tensor of floats along one index, and nothing more.
bool is_plain_maximum(const Stage& stage);

// Sets `axis.followers`. False if the loop uses its running maximum in any other way than as exp(x -
// maximum), times other factors, on the way to a sum along the axis.
bool find_scaled_sums(const std::vector<Stage>& stages, const std::vector<TensorInfo>& tensors,
                      SweptAxis& axis);

// A maximum so far, raised to the lowest finite number, so that a block of -inf alone gives zeros.
NodeId finite_maximum(NodeBuilder& nodes, NodeId maximum);

// Divides a sum's result rather than each of its terms, where those are the weights of a softmax:
//   p[i, j] = e[i, j] / total[i]; y[i, d] = sum[j](p[i, j] * v[j, d])   =>   y = sum[j](e * v) / total
// The sum then need not wait for the total.
[[nodiscard]] Graph defer_divisors(Graph graph);

}  // namespace kirsch::core
