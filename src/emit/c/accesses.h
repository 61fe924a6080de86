#pragma once

#include "emit/c/prelude.h"
#include "ir/ir.h"

// Loads and stores, none of which touches a byte of an inactive lane.
namespace kirsch::core::c {

// An access whose parts are C expressions.
struct Access {
  Shape shape;
  std::string address;
  i64 stride_bytes = 0;
  ir::Lanes lanes;
  std::string range;  // The lanes, as "first, end".
};

// These add what they need to the prelude, and return a call.
std::string load(Prelude& prelude, const Access& access);
std::string broadcast(Prelude& prelude, const Access& access);
std::string gather(Prelude& prelude, const Access& access, const std::string& offsets);
std::string store(Prelude& prelude, const Access& access, const std::string& value);
std::string store_streaming(Prelude& prelude, const Access& access, const std::string& value);

}  // namespace kirsch::core::c
