#pragma once

#include "emit/x86.h"
#include "emit/x86/encode.h"

namespace kirsch::core::x86 {

// Disassembles an annotated image of `module`.
std::vector<ListingLine> disassemble(const Image& image, const ir::Module& module);

}  // namespace kirsch::core::x86
