#pragma once

#include <optional>
#include <string>
#include <vector>

namespace kirsch::core {

// Runs a program from the PATH, with no shell, and waits for it. Returns nothing if it succeeds; else why it
// could not start, or how it ended and the start of what it printed.
std::optional<std::string> failure_of_program(std::vector<std::string> arguments);

}  // namespace kirsch::core
