#pragma once

#include <vector>

#include "support/grammar.h"

// The patterns that sweep_program.h draws from. Their sizes are M rows, N columns, K taps or features, S
// steps and B bins. `@1` or `@2` says that the program is valid only if no size is less.
namespace kirsch::core {

struct SweepForm {
  const char* pattern;
  // The rule for the type of its values.
  const char* types = "$any_type";
  // Whether a schedule may skip a term that a mask makes zero, whatever its other factors are.
  bool has_masks = false;
};

const std::vector<SweepForm>& sweep_forms();

// Each program binds some more: `type`; `weight` and `damped`, which keep floats from growing; the signs
// `way` and `turn`; and `at`, the start of a stencil's read.
const Grammar::Rules& sweep_rules();

struct SweepOperand {
  const char* name;
  const char* type;  // A pattern.
  std::vector<std::string> shape;
  bool may_be_blocked = false;  // Its subscripts are always plain.
};
// All that the forms may read.
const std::vector<SweepOperand>& sweep_operands();

}  // namespace kirsch::core
