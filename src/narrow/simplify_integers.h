#pragma once

#include "graph/graph.h"

namespace kirsch::core {

// Finds the range of every integer, and uses it to take the dear operations out: a division or a remainder by
// a constant becomes a shift, a mask or an index, a value that never changes becomes a constant, and a
// check that cannot fail goes.
[[nodiscard]] Graph simplify_integers(Graph graph);
// The same, and a division of 16 bits by a constant becomes a multiply. That hides a remainder's range.
[[nodiscard]] Graph lower_divisions(Graph graph);

// A Compose's counters start wherever its tile does. One that runs over all its values is in no loop, and
// becomes one whose start is known.
[[nodiscard]] Graph settle_counters(Graph graph);

}  // namespace kirsch::core
