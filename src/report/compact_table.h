#pragma once

#include "impl/schedule.h"

namespace kirsch::core {

// The lines of `print_table`, in few words, and no wider than `columns`. The target is a CPU.
std::string print_compact_table(const Schedule& schedule, std::size_t columns);

}  // namespace kirsch::core
