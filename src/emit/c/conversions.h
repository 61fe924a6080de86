#pragma once

#include "emit/c/prelude.h"

// As in operations.h, each function adds a C function and returns its name.
namespace kirsch::core::c {

// (a): Op::Convert, or a bool to another width.
std::string conversion(Prelude& prelude, Shape from, Shape to);
// (a): Op::Bitcast.
std::string bitcast(Prelude& prelude, Shape from, Shape to);

// (address) and (address, a lane's value): one element in memory.
std::string element_load(Prelude& prelude, DType type);
std::string element_store(Prelude& prelude, DType type);

// Not a function but an expression: the value of a lane with these bits.
std::string literal(Prelude& prelude, u64 bits, DType type);

}  // namespace kirsch::core::c
