#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

// A tensor's elements, in row-major order.
using Elements = std::vector<double>;
using NamedElements = std::map<std::string, Elements>;

// Checks all that graph.h and formula.h promise of a Graph.
void expect_well_formed(const Graph& graph);

// Interprets a Graph, and gives its last output. An input's elements repeat until it is full.
Elements run_graph(const Graph& graph, const NamedElements& inputs = {});

// Whether `work` is refused with a message that has `wording` in it.
testing::AssertionResult is_refused(const std::function<void()>& work, const std::string& wording);

}  // namespace kirsch::core
