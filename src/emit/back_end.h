#pragma once

#include <memory>

#include "emit/x86.h"
#include "ir/ir.h"
#include "runtime/executable.h"
#include "target/isa.h"

namespace kirsch::core {

// Whether emit/x86 generates the code. Any other instruction set goes through the system's C compiler.
constexpr bool is_x86(Isa isa) { return isa == Isa::Avx2 || isa == Isa::Avx512; }

// Code for `isa`, from whichever back end has it. The caller checks that the host can run it.
std::unique_ptr<Executable> compile_for(const ir::Module& module, Isa isa);

// The machine code, as text. Refuses unless `has_listing`.
std::vector<ListingLine> list_for(const ir::Module& module, Isa isa);
constexpr bool has_listing(Isa isa) { return is_x86(isa) && KIRSCH_HAS_ZYDIS != 0; }

}  // namespace kirsch::core
