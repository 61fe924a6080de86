#pragma once

#include "cpu/space/rules.h"
#include "search/space.h"

namespace kirsch::core {

std::unique_ptr<SearchSpace> make_cpu_space(const Target& target, Rules rules);

}  // namespace kirsch::core
