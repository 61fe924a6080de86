#pragma once

#include "graph/dot.h"
#include "target/target.h"

namespace kirsch::core {

bool can_run(Isa isa);
bool can_run(Dot dot, Isa isa);

// The best instruction set that this machine runs, or the one that KIRSCH_ISA names.
Isa host_isa();

// The typical target for `isa`, with this machine's features, cores and caches if it can run `isa`.
Target host_target(Isa isa);

// "host", "toy" or an instruction set's name. The dot-product instructions that only some of a set's
// processors have come with "+dot" after it.
std::optional<Target> target_named(std::string_view name);

}  // namespace kirsch::core
