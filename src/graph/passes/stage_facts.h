#pragma once

#include <vector>

#include "graph/graph.h"

// Questions that rewrites ask of a stage.
namespace kirsch::core {

// The set's indices in rising order.
std::vector<int> indices_in(u64 set);

// For each node, the indices that its value depends on, one bit each. A reduction's depends on all.
std::vector<u64> indices_of_nodes(const Stage& stage);
u64 indices_of_level(const Stage& stage, int level);

// How far apart, in elements, a use's tensor has the neighbours along an index.
i64 stride_along(const Use& use, int index, const Tensors& tensors);
// Of `among`, the parallel index that the output is most nearly contiguous along, or -1. Vectors will likely
// run along it.
int likely_lanes_index(const Stage& stage, u64 among, const Tensors& tensors);

// Whether the stage is one sum, outside any recurrence.
bool is_plain_sum(const Stage& stage);
// Whether a stage's tiles may start at any position along an index. A blocked dimension forbids it.
bool can_shift(const Stage& stage, int index, const Tensors& tensors);

bool touches_narrow_numbers(const Stage& stage, const Tensors& tensors);
bool has_dot(const Stage& stage);
bool has_subscript(const Stage& stage);
inline bool is_derived(const Stage& stage, const Tensors& tensors) {
  return tensors[stage.outputs[0].tensor].is_derived;
}

// The different elements that a use reads, at most.
double elements_read(const Use& use, const Stage& stage, const Tensors& tensors);

// Whether what a use reads is known at compile time.
bool is_known(const Use& use, const Stage& stage, const Tensors& tensors);
// Whether that holds for all that a stage reads, and it has no check that could fail.
bool is_known(const Stage& stage, const Tensors& tensors);

}  // namespace kirsch::core
