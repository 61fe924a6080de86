#pragma once

#include <string>

#include "impl/schedule.h"

namespace kirsch::core {

// A complete schedule's whole road, in sections: its Graph, that after each pass of its rewrites, its Impl,
// the vector IR after each pass, and the code. Each pass has its time.
std::string dump_passes(const Schedule& schedule);

}  // namespace kirsch::core
