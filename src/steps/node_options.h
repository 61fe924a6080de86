#pragma once

#include <string>

#include "impl/impl.h"

namespace kirsch::core {

// What a table shows of a loop or a move, in brackets: its step's arguments, with the defaults that were
// chosen for it, and without the requests that have no effect there.
std::string loop_options(const ImplData& impl, const Names& names, const Target& target);
std::string move_options(const ImplData& impl, const Names& names, const Target& target);

}  // namespace kirsch::core
