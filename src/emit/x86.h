#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/ir.h"
#include "runtime/executable.h"
#include "target/isa.h"

namespace kirsch::core {

// Machine code for `isa`, which is Avx2 or Avx512. The caller checks that the host can run it.
std::unique_ptr<Executable> compile_x86(const ir::Module& module, Isa isa);

struct ListingLine {
  std::string text;
  int origin = -1;  // The line of the printed Impl that it comes from, or -1.
};

// The same code disassembled, with labels, the parameters' names and the data section. Any host can ask.
std::vector<ListingLine> list_x86(const ir::Module& module, Isa isa);

}  // namespace kirsch::core
