#pragma once

#include "impl/schedule.h"
#include "lower/memory_plan.h"

namespace kirsch::core {

// A constant that lies whole in the packed buffer, in a layout that any other schedule can be given.
struct PackedForm {
  int tensor = 0;
  Layout layout;
  i64 offset_bytes = 0;
};

// A part of a program whose constants are packed in one go. Parts run one after another, so that a constant
// can be freed as soon as the last that reads it is done.
struct PackPart {
  Impl impl;
  std::vector<Binding> constants;  // For each of its operands. One that is no constant has no source.
  i64 offset_bytes = 0;
  std::vector<PackedForm> forms = {};
  // If the Impl derives constants, it runs whole, and this has outputs.
  Derivation derivation = {};
  std::string recipe = {};  // Equal recipes derive equal values from the same constants. One that reads a
                            // derived constant has none.
};

// `root` is the schedule's runnable Impl.
std::vector<PackPart> plan_packs(const Schedule& schedule, const Impl& root, MemoryPlan& memory);

}  // namespace kirsch::core
