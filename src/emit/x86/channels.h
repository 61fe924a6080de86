#pragma once

#include <span>

#include "emit/x86/place.h"

// Loads of every channel of the same pixels, which can share what they read.
namespace kirsch::core::x86 {

// If the first statement loads one channel of bytes or words, and the others are loaded before anything
// could change them: all of those loads, in the order of memory.
std::vector<const ir::Load*> find_channels(std::span<const ir::Statement> statements,
                                           const ir::Function& function);

// `place` is the first channel's.
std::vector<Vector> load_channels(const Vector& shape, const Place& place, int ways);

}  // namespace kirsch::core::x86
