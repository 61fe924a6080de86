#pragma once

#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

// Rough cycles for one vector: only good for telling the cheap from the costly, on any target.
double rough_cycles(const FormulaNode& node);
// Divisions, roots, gathers and functions: never worth doing twice.
inline bool is_costly(const FormulaNode& node) { return rough_cycles(node) >= 4; }

// For each node, how many times a call evaluates it: a term at every point, an epilogue at each parallel one.
std::vector<double> evaluation_counts(const Stage& stage);

// A bit for each index that a Use depends on, and the number of points that such indices span.
u64 varying_indices(const Use& use, const Stage& stage);
double point_count(const Stage& stage, u64 indices);

// At the typical sizes. A counter has none.
double typical_bytes(const TensorInfo& tensor);

// Each amount of padding that a tile can have is a body of its own. Whether an access of fixed sizes would
// take so many that its padding is tested instead.
bool is_deep_padding(const Access& access, Size extent, const Shape& sizes);
// Whether a stage has such an access; or with `Sliding::Maybe`, would have once a window slid over its
// result.
enum class Sliding : std::uint8_t { AsItIs, Maybe };
bool has_deep_padding(const Stage& stage, const std::vector<TensorInfo>& tensors,
                      Sliding sliding = Sliding::AsItIs);

}  // namespace kirsch::core
