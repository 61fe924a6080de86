#pragma once

#include <span>

#include "graph/graph.h"

namespace kirsch::core {

// The tensors that a stage of an Impl reads and writes, by name. Rewrites may have added some of them.
struct Touches {
  struct Write {
    std::string tensor;
    bool is_reduced = false;  // Its formula has a reduction.
  };
  std::vector<std::string> reads;
  std::vector<Write> writes;
};

// For each of an Impl's stages, given in the order that they run, the user's statements that it computes:
// those that it stores, and those upstream of them that no stage stores. The ones that hold a reduction come
// first, and each kind is in the program's order. `graph` is the program as it was written.
std::vector<std::vector<std::string>> statements_of(const Graph& graph, std::span<const Touches> stages);

}  // namespace kirsch::core
