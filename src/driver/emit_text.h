#pragma once

#include <kirsch/impl.hpp>

#include "emit/c.h"
#include "lower/lower.h"

namespace kirsch::core {

// What the C emitter needs to know of a schedule and its lowered form.
StandaloneKernel standalone_kernel(const Schedule& schedule, Lowered lowered, std::string_view name);

// A complete schedule as source text. `name` is the C function's; the C source needs no header of its own.
std::string emit_text(const Schedule& schedule, Format format, std::string_view name);

}  // namespace kirsch::core
