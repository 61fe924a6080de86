#pragma once

#include <vector>

#include "ir/ir.h"

namespace kirsch::core::x86 {

// The form in which a register holds a vector of the IR. Where all its readers want another form than its
// lanes, the statements that assign it make that form at once, which is often less work.
enum class Holding : std::uint8_t {
  Lanes,    // As vector.h describes.
  Widened,  // As Op::WidenBytes gives it.
};

// By ir::Vec.
std::vector<Holding> choose_holdings(const ir::Function& function);

}  // namespace kirsch::core::x86
