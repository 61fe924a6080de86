#pragma once

#include <vector>

#include "ir/ir.h"

namespace kirsch::core::c {

// How a register or a vector is used, which decides how it is declared.
struct VariableUse {
  bool appears = false;
  // Whether it first appears as a result, and nowhere outside the block of that statement. That statement can
  // then declare it.
  bool is_local = false;
  bool is_read = false;  // Other than to compute its own next value.
};

struct VariableUses {
  std::vector<VariableUse> registers;
  std::vector<VariableUse> vectors;
};

VariableUses find_variable_uses(const ir::Function& function);

}  // namespace kirsch::core::c
