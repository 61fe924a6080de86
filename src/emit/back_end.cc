#include "emit/back_end.h"

#include "emit/c.h"
#include "emit/x86.h"

namespace kirsch::core {

std::unique_ptr<Executable> compile_for(const ir::Module& module, Isa isa) {
  return is_x86(isa) ? compile_x86(module, isa) : compile_with_cc(module, isa);
}

}  // namespace kirsch::core
