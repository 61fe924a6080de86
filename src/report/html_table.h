#pragma once

#include <string>

#include "impl/schedule.h"

namespace kirsch::core {

// The schedule's table as an HTML fragment, for notebooks. It takes its colours from the page around it.
std::string html_table(const Schedule& schedule);

}  // namespace kirsch::core
