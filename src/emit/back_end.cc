#include "emit/back_end.h"

#include "emit/c.h"
#include "runtime/code_pages.h"
#include "target/target.h"

namespace kirsch::core {
namespace {

// Such a policy still lets the process load a library.
[[maybe_unused]] std::unique_ptr<Executable> compile_as_library(const ir::Module& module, Isa isa,
                                                                const ExecutionDenied& denial) {
  try {
    return compile_with_cc(module, isa);
  } catch (const Error& error) {
    refuse("{}, so {}. Or lift that policy, or link the C that `kirsch emit` writes", denial.what(),
           error.what());
  }
}

}  // namespace

std::unique_ptr<Executable> compile_for(const ir::Module& module, Isa isa) {
  if constexpr (KIRSCH_HAS_XBYAK) {
    try {
      if (is_x86(isa)) return compile_x86(module, isa);
    } catch (const ExecutionDenied& denial) {
      return compile_as_library(module, isa, denial);
    }
  }
  return compile_with_cc(module, isa);
}

std::vector<ListingLine> list_for([[maybe_unused]] const ir::Module& module, Isa isa) {
  if (!is_x86(isa))
    refuse("there is no assembly for {}, which runs through the C compiler; emit c or ir", name_of(isa));
  if constexpr (KIRSCH_HAS_ZYDIS) return list_x86(module, isa);
  refuse(
      "this Kirsch was built without Zydis, or for another processor, and cannot list x86 code; emit c or "
      "ir");
}

}  // namespace kirsch::core
