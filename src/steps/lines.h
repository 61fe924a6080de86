#pragma once

#include "impl/describe.h"
#include "impl/schedule.h"

namespace kirsch::core {

// One line of a printed Impl. Vector IR refers to lines by their position in the list.
struct Line {
  std::string text;  // Not indented.
  int indent = 0;
  int parent = -1;  // The line that it is nested in, moves included.
  // Which child to take at each step from the parent's Impl to this one. Nested pipelines print as one.
  SmallVector<int, 2> path;
  Impl impl;    // What starts on this line; null for a `store`.
  Names names;  // For `impl`'s Spec.
  double executions = 1;
  // An earlier line that has the same Impl. What is nested in it is then not printed again.
  int same_as = -1;
};

// Those of the schedule's runnable Impl.
std::vector<Line> lines_of(const Schedule& schedule);

}  // namespace kirsch::core
