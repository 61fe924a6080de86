#pragma once

#include "front/define_tensor.h"

namespace kirsch::core {

// Adds all the statements to the context's graph. Those that read themselves or later ones, and those between
// them, are taken together: first their shapes, then their types, and then their stages and the order of
// those.
void define_program(ProgramContext& context);

}  // namespace kirsch::core
