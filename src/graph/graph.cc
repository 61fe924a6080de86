#include "graph/graph.h"

#include <algorithm>

namespace kirsch::core {
namespace {

template <class Named>
bool equal_but_for_name(Named a, const Named& b) {
  a.name = b.name;
  return a == b;
}

// Here and below, a new field stops the binding from compiling.
bool are_stages_alike(const Stage& a, const Stage& b) {
  const auto& [indices, inputs, outputs, formula] = a;
  return inputs == b.inputs && outputs == b.outputs && formula == b.formula &&
         std::ranges::equal(indices, b.indices, equal_but_for_name<IndexInfo>);
}

}  // namespace

bool are_alike(const Graph& a, const Graph& b) {
  const auto& [tensors, stages, checks] = a;
  return checks.size() == b.checks.size() &&
         std::ranges::equal(tensors, b.tensors, equal_but_for_name<TensorInfo>) &&
         std::ranges::equal(stages, b.stages, are_stages_alike);
}

}  // namespace kirsch::core
