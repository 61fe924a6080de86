#pragma once

#include <limits>

#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// When a value is next read, as a position in the code. One that is next read in a loop's next round counts
// on from the loop's end, and one that a loop never reads comes after all of those.
using NextUse = int;
constexpr NextUse never = std::numeric_limits<int>::max();

struct LiveValue {
  int value;
  NextUse next_use;
};
using LiveSet = std::vector<LiveValue>;

// A loop or an If.
struct Region {
  int begin = 0;
  int end = 0;
  bool has_else = false;
  LiveSet at_begin;  // At a loop's head, or at the start of an If's first branch.
  LiveSet at_else;
  LiveSet at_back_edge;
  LiveSet after;
  // For a loop: the most values that are live at once in it, constants aside.
  std::array<int, bank_count> pressure{};
};

struct Liveness {
  // For an instruction, the next use after it of each value that it reads, and last that of its result.
  using NextUses = std::array<NextUse, Instruction::read_count + 1>;
  struct Span {
    int first = never;
    int last = -1;
  };

  std::vector<NextUses> next_uses;
  std::vector<Region> regions;  // In the order in which they begin.
  std::vector<Span> spans;      // For a value, the positions outside which it is dead.
  std::vector<int> heirs;       // For a value, one that it is copied or turned into in place, or -1.
};

// Also turns the instructions whose results are never read into Nothing.
Liveness find_liveness(MachineFunction& function);

}  // namespace kirsch::core::x86
