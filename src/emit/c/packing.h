#pragma once

#include "emit/c/prelude.h"

// Elements of 1 or 2 bytes are moved as a vector of just their bytes, the packed form. The texts here are
// templates, and are not for plain C.
namespace kirsch::core::c {

struct PackedForm {
  std::string type;
  std::string prefix;  // Of its intrinsics.
};

PackedForm packed_form(const Prelude& prelude, Shape shape);
// An expression for the vector that the variable `packed` holds.
std::string unpacked(Prelude& prelude, Shape shape);
// Lines that define `packed` from `value`.
std::string packing(Prelude& prelude, Shape shape);

// The names of C functions that move all the lanes, of any type: (address) and (address, value).
std::string whole_load(Prelude& prelude, Shape shape);
std::string whole_store(Prelude& prelude, Shape shape);

}  // namespace kirsch::core::c
