#pragma once

#include <string>

#include "graph/dtype.h"

namespace kirsch::core {

struct ProgramLimits {
  int most_statements = 4;
  i64 most_points = 4000;     // Of one statement's index space.
  double dynamic_chance = 0;  // That an index has a size that is given at run time.
};

// The source of a valid `.kir` program whose checks never fail, drawn from all that the language has: types,
// layouts, views, reductions, contractions, convolutions, gathers and pipelines, at awkward sizes.
std::string random_program(u64 seed, ProgramLimits limits = {});

}  // namespace kirsch::core
