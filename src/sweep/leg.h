#pragma once

#include <vector>

#include "graph/dtype.h"
#include "graph/layout.h"

namespace kirsch::core {

// Gives a symbol the value of a Size.
struct Setting {
  Size symbol;
  Size value;
  Size largest;  // In terms of what is known outside all the legs.
};

// Gives a symbol the value of an integer in memory, or of a counter.
struct Fetch {
  Size symbol;
  int source = 0;
  Size offset;  // In elements.
  DType type = DType::I64;
};

// A piece of the control flow around some parts. It takes `count` turns, and `turn` is the symbol for the
// number of each. A turn fetches and sets symbols, and then runs a part or other legs, if all that it needs
// is positive.
struct Leg {
  Size turn = 0;
  Size count = 1;
  bool is_parallel = false;  // Each turn is a thread's task.
  // A turn does so little that its parts are written in line, and so many turns make one pass of the loop.
  int unroll = 0;
  std::vector<Fetch> fetches = {};
  std::vector<Setting> settings = {};
  Shape needs = {};
  int part = -1;
  std::vector<Leg> legs = {};
};

// Visits a leg, and then those within it.
template <class AnyLeg, class Visit>
void for_each_leg(AnyLeg& leg, const Visit& visit) {
  visit(leg);
  for (AnyLeg& inner : leg.legs) for_each_leg(inner, visit);
}

}  // namespace kirsch::core
