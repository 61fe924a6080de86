#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace kirsch::core {

// What a program asks of any machine, as written and whatever its schedule.
struct Demand {
  // Scalar operations. A math function counts as one, and a conversion as none. A reduction with a condition
  // on its indices counts as one term, since a schedule may skip any number of them.
  double operations = 0;
  // The same, with a float multiply and the add that it feeds as one, and 8-byte operations as two: the
  // 4-byte vector lanes that they take.
  double lane_slots = 0;
  bool is_integer = false;  // No operation is on floats.
  // Each input, constant and output once, and no intermediate.
  double read_bytes = 0;
  double written_bytes = 0;

  [[nodiscard]] double bytes() const { return read_bytes + written_bytes; }
};

Demand demand_of(const Graph& graph);
// The same, with the fewer slots that the target's narrow lanes and dot products take.
Demand demand_of(const Graph& graph, const Target& target);

}  // namespace kirsch::core
