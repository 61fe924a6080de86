#pragma once

#include <vector>

#include "emit/c/prelude.h"

// Interleaved channels, by whole moves and shuffles.
namespace kirsch::core::c {

// The name of a C function of an address, which loads all lanes at a stride of `ways` elements. Not for plain
// C.
std::string interleaved_load(Prelude& prelude, Shape shape, int ways);

// A call that is an ir::StoreInterleaved.
std::string store_interleaved(Prelude& prelude, Shape shape, const std::string& address,
                              const std::vector<std::string>& values);

}  // namespace kirsch::core::c
