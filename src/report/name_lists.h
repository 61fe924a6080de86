#pragma once

#include <string>
#include <vector>

namespace kirsch::core {

// "a, b ×3, c": each name once, and at most a few of them.
std::string list_counted(const std::vector<std::string>& names);

// "'a', 'b' and 'c'", or "'a', 'b' and 5 more".
std::string list_quoted(const std::vector<std::string>& names);

// Appends a name that is not there yet.
void add_name(std::vector<std::string>& names, const std::string& name);

}  // namespace kirsch::core
