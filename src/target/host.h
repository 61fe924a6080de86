#pragma once

#include "target/target.h"

namespace kirsch::core {

bool can_run(Isa isa);

// The best instruction set that this machine runs, or the one that KIRSCH_ISA names.
Isa host_isa();

// The typical target for `isa`, with this machine's features, cores and caches if it can run `isa`.
Target host_target(Isa isa);

// "host", "toy" or an instruction set's name.
std::optional<Target> target_named(std::string_view name);

}  // namespace kirsch::core
