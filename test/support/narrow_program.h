#pragma once

#include <string>

#include "base/arithmetic.h"

namespace kirsch::core {

// The source of a valid `.kir` program on 8- and 16-bit values: a contraction or a convolution of masked,
// shifted and unpacked factors, one with block scales, one of half floats, or arithmetic on an image.
// `dynamic_chance` is that of each size to be given at run time.
std::string random_narrow_program(u64 seed, double dynamic_chance = 0);

}  // namespace kirsch::core
