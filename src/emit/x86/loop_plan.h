#pragma once

#include "emit/x86/liveness.h"
#include "emit/x86/register_file.h"

namespace kirsch::core::x86 {

// What a loop has in registers at its head.
struct LoopPlan {
  struct Resident {
    int value;
    bool is_written;
    // Whether the body may need its register for something else. It is then stored once, before the loop.
    bool may_be_evicted;
  };
  std::vector<Resident> residents;
};

// Leaves the body the registers that its own values need, and gives out the rest: first to the values that
// the loop uses, the most used at the greatest depth first; then to its constants, likewise; and last to
// values that only pass through it and have a register already.
class LoopPlanner {
 public:
  explicit LoopPlanner(const MachineFunction& function)
      : function_(function), usage_(function.values.size()) {}

  LoopPlan plan(const Region& loop, const RegisterFile& registers);

 private:
  struct Usage {
    float weight = 0;
    bool is_written = false;
  };

  // Returns whether the loop calls a function.
  bool weigh_uses(const Region& loop);
  void plan_bank(Bank bank, const Region& loop, const RegisterFile& registers, LoopPlan& plan) const;

  const MachineFunction& function_;
  std::vector<Usage> usage_;  // Meaningful for the values that are live at the head.
};

}  // namespace kirsch::core::x86
