#pragma once

#include <string>
#include <vector>

namespace kirsch::core {

// The vector extensions that this processor has and the system has turned on, under their names in Linux's
// /proc/cpuinfo. Each is read for itself, whoever made the processor.
std::vector<std::string> read_features();

bool is_made_by_amd();

}  // namespace kirsch::core
