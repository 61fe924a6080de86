#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Stages that wait for each other's results, with no order of their indices in which they could run.
struct Cycle {
  std::vector<int> tensors;       // The writer of each reads the next, and that of the last the first.
  bool has_uneven_steps = false;  // It has an order, but within steps whose number is not the same for all.
};

// Sorts the stages from `first` on so that each comes after those that it reads, and gives those that read
// each other their orders. Recurrences are numbered by `count`.
std::optional<Cycle> order_recurrences(Graph& graph, int first, int& count);

}  // namespace kirsch::core
