#pragma once

#include <kirsch/impl.hpp>

#include "impl/schedule.h"

namespace kirsch::core {

// A complete schedule as source text. `name` is the C function's; the C source needs no header of its own.
std::string emit_text(const Schedule& schedule, Format format, std::string_view name);

}  // namespace kirsch::core
