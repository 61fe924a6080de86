#include "ir/passes.h"

#include "ir/fold_increments.h"
#include "ir/print.h"
#include "ir/verify.h"

namespace kirsch::core::ir {
namespace {

template <Function (*Rewrite)(Function)>
Module in_each_function(Module module) {
  for (Function& function : module.functions) function = Rewrite(std::move(function));
  return module;
}

}  // namespace

Module prepare(Module module, const PassLog& log) {
  static constexpr auto passes =
      std::to_array<Pass<Module>>({{"fold_increments", in_each_function<fold_increments>}});
  return run_passes<Module>(std::move(module), passes, log);
}

}  // namespace kirsch::core::ir
