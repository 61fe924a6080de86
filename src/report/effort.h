#pragma once

#include <map>

#include "impl/access_plan.h"
#include "impl/schedule.h"
#include "schedule/statements.h"

// What an Impl spends its cycles on, in terms of the program's statements. Cycles are parts of the whole
// schedule's cost, over all executions. What costs next to nothing is left out.
namespace kirsch::core {

// A tensor whose vectors are not contiguous in memory.
struct ScatteredAccess {
  std::string tensor;
  AccessPlan::Kind kind = AccessPlan::Kind::Strided;  // Or Picked, or Transposed.
  bool is_output = false;
  std::string index;         // The lanes'.
  Size step = 0;             // In elements, from one lane to the next.
  double moving_cycles = 0;  // About what moving it alone takes.
};

// A leaf, with its part of the register tile around it.
struct TileEffort {
  double cycles = 0;
  std::string index;       // The lanes', or empty for scalars.
  double lanes = 1;        // Those that are filled, on average.
  int lane_bytes = 4;      // Of the widest value.
  double spill_share = 0;  // The loads and stores of spilled values, among the formula's instructions.
};

// One place in an Impl where a tile of a single stage is computed.
struct StageEffort {
  Spec spec;
  Names names;
  Touches touches;
  std::vector<std::string> statements;  // As `statements_of` gives them. There is at least one.
  double cycles = 0;
  double runs = 1;  // On all threads together.
  // The outermost loop that it may share with other stages, by a number of its own; -1 if there is none.
  int shared_loop = -1;
  bool is_step = false;     // A recurrence runs it many times, in order.
  bool is_scatter = false;  // Likewise a scatter, for each term.
  std::vector<TileEffort> tiles = {};
  std::vector<ScatteredAccess> accesses = {};
};

struct Effort {
  double cycles = 0;
  std::vector<StageEffort> stages;  // In the order of the table. None if the schedule has a hole.
  // The most that pipelines hold of each tensor at once.
  std::map<std::string, double, std::less<>> buffer_bytes;
};

Effort effort_of(const Schedule& schedule);

}  // namespace kirsch::core
