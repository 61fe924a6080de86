#pragma once

#include "impl/impl.h"

namespace kirsch::core {

// A program, a target and an Impl for them, finished or not. It is cheap to copy.
struct Schedule {
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<const Target> target;
  Impl root;
  // The root Spec's names, and where its operands are: sources are the graph's tensors.
  std::shared_ptr<const StageCall> call;

  [[nodiscard]] Schedule with_root(Impl other) const { return {graph, target, std::move(other), call}; }
};

// The graph as one hole. Each tensor's layout and alignment are taken as given. A toy target has one
// thread, whatever `threads` is.
Schedule unscheduled(Graph graph, Target target, int threads);

// `narrow()` rewrites a Graph. So a program of one stage, with no step taken yet, becomes a Compose of that.
// Any other is returned as it is.
Schedule as_compose(const Schedule& schedule);

}  // namespace kirsch::core
