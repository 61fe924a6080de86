#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ir/ir.h"
#include "runtime/executable.h"
#include "target/isa.h"

namespace kirsch::core {

// A lowered kernel, to be written as C. The modules and their parameters are as in lower/lower.h.
struct StandaloneKernel {
  std::string name;  // Of the C function.
  // What the source includes, such as "k.h". If it is empty, the source holds the declarations itself.
  std::string header_name;
  Isa isa = Isa::Generic;
  ir::Module main;
  ir::Module pack;
  std::vector<TensorInfo> tensors;  // The inputs, constants and outputs, in the modules' order.
  std::vector<bool> is_touched;     // By `main`, for each of `tensors`.
  i64 pack_parts = 0;
  i64 packed_bytes = 0;
  Size scratch_bytes = 0;
  std::vector<std::string> impl_lines;  // What the Origins refer to.
  std::vector<std::string> checks;      // The message for each Require.
  std::vector<Symbol> symbols;
  std::vector<Requirement> requirements;
};

struct CFiles {
  std::string header;
  std::string source;
};

// C11 that needs only libc and libm; docs/standalone-c.md describes it. The functions take whole buffers, and
// apply each tensor's `offset`. Refuses a name that C cannot take.
CFiles write_standalone_c(const StandaloneKernel& kernel);

// Compiles the module as C with the system's compiler, `cc` or $CC, and loads it: the way to run on a
// processor that has no JIT. The caller checks that the host can run `isa`. Refuses if there is no compiler.
std::unique_ptr<Executable> compile_with_cc(const ir::Module& module, Isa isa);

}  // namespace kirsch::core
