#pragma once

#include <span>

#include "emit/c/prelude.h"
#include "ir/ir.h"

namespace kirsch::core::c {

enum class Threads : std::uint8_t {
  OpenMp,
  // Each function first takes a `const struct host *host`; see hosted.h.
  Host,
};

struct ModuleStyle {
  std::string prefix;  // Function i is named this and i.
  Threads threads = Threads::OpenMp;
  std::span<const std::string> impl_lines;  // For comments; without them there are none.
};

// The module's functions, as static C functions of uint64_t parameters. Each returns 0, or one more than the
// number of a check that failed. Pointers are integers too, so that one may pass its tensor's end, or wrap.
std::string write_functions(const ir::Module& module, const ModuleStyle& style, Prelude& prelude);

}  // namespace kirsch::core::c
