#pragma once

#include <span>

#include "spec/spec.h"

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

// A tensor's second operand is called "x:2".
std::string tensor_of_operand(const std::string& operand);

void add_touches(const Spec& spec, const Names& names, Touches& touches);

// For each of an Impl's stages, given in the order that they run, the user's statements that it computes:
// those that it stores, and those upstream of them that no stage stores. The ones that hold a reduction come
// first, and each kind is in the program's order. `graph` is the program as it was written.
std::vector<std::vector<std::string>> statements_of(const Graph& graph, std::span<const Touches> stages);

}  // namespace kirsch::core
