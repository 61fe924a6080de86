#pragma once

#include <algorithm>
#include <optional>

#include "graph/graph.h"

// What Winograd's algorithm takes: a sum of products of two reads, where a window slides over one and
// subscripts the other. Batches, groups, further windows and the epilogue may be anything.
namespace kirsch::core {

struct Window {
  int position = 0;   // The parallel index.
  int tap = 0;        // The reduction index.
  int dimension = 0;  // Of the data, whose subscript there is `position + tap`, or `position - tap`.
};

struct Convolution {
  int data = 0;  // Among the stage's inputs.
  int weights = 0;
  std::vector<Window> windows;  // Those that have transforms, by rising position.
};

std::optional<Convolution> find_convolution(const Stage& stage, const std::vector<TensorInfo>& tensors);

// The results that each transform gives along one or two windows, by rising position.
struct WinogradTile {
  int position = 0;
  int results = 0;
  bool operator==(const WinogradTile&) const = default;
};
using WinogradTiles = SmallVector<WinogradTile, 2>;

// Null if it is legal.
const char* why_not_winograd(const Graph& graph, const WinogradTiles& tiles);

// The operations of one way to run a convolution, in elements and not vectors.
struct WinogradWork {
  WinogradTiles tiles;
  double operations = 0;
  double weight_count = 0;  // Once they are transformed.
};
// The ways that take well under the direct sum's operations. None if the stage is no convolution.
std::vector<WinogradWork> ways_that_save_work(const Stage& stage, const std::vector<TensorInfo>& tensors);

// Whether the step `winograd` has made these stages.
inline bool has_sliced_stage(const Graph& graph) {
  return std::ranges::any_of(graph.stages, [](const Stage& stage) { return stage.formula.is_sliced; });
}

// Whether a stage is left a Compose, so that the step `winograd` can take it.
inline bool awaits_winograd(const Stage& stage, const Graph& graph) {
  return graph.is_fast && !ways_that_save_work(stage, graph.tensors).empty();
}

}  // namespace kirsch::core
