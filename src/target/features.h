#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace kirsch::core {

// The vector extensions that this processor has and the system has turned on, under their names in Linux's
// /proc/cpuinfo. Each is read for itself, whoever made the processor.
std::vector<std::string> read_features();

// The built-in fit whose processor is most like this one.
Fit nearest_fit();

}  // namespace kirsch::core
