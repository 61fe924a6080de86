#pragma once

#include <string>
#include <vector>

namespace kirsch::core {

// The `kirsch` program. `arguments` leave out the program's name. It uses the process's standard streams,
// throws nothing, and returns the exit status. Ctrl-C is its own until it returns.
int run_command_line(const std::vector<std::string>& arguments);

}  // namespace kirsch::core
