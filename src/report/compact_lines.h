#pragma once

#include "schedule/table.h"

namespace kirsch::core {

struct CompactLine {
  std::string text;                // Not indented.
  bool is_one_of_several = false;  // It starts a body of a loop that has others, or a stage of a pipeline.
};

// Each row in few words, with the names that `graph` has: "for m in 1024 by 6", "load right 1×64".
std::vector<CompactLine> compact_lines(const std::vector<Row>& rows, const Graph& graph,
                                       const Target& target);

}  // namespace kirsch::core
