#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dot.h"
#include "target/target.h"

namespace kirsch::core {

// A dot-product instruction of one instruction set.
struct DotInstruction {
  Dot dot;
  Isa isa;
  std::string_view feature;  // What a processor needs besides the instruction set, if anything.
  double instructions;       // To add a word's products to a sum of 32 bits.
};

std::span<const DotInstruction> dot_instructions();

// Those that a processor with this instruction set and these features has.
std::vector<DotInstruction> dots_of(Isa isa, std::span<const std::string> features);

}  // namespace kirsch::core
