#pragma once

#include <kirsch/kernel.hpp>

#include "gil.h"

namespace kirsch::python {

// From a mapping of names to arrays, or None. Each constant's owner is its array.
Constants constants_from(nb::handle mapping, const Program& program);

// Calls `compile` with such a mapping's constants, and without the GIL. A read-only array is taken not to
// change. A writable one gets no owner, and so is copied.
template <class Compile>
Kernel compile_with(nb::handle mapping, const Program& program, Compile compile) {
  const Constants held = constants_from(mapping, program);
  Constants constants = held;
  for (auto& [name, constant] : constants) {
    if (constant.view.is_writable()) constant.owner = nullptr;
  }
  return without_gil([&] { return compile(constants); });
}

}  // namespace kirsch::python
