#pragma once

#include <vector>

#include "emit/x86/vector.h"
#include "ir/ir.h"

namespace kirsch::core::x86 {

// Makes the masks for ranges of lanes. One that is fixed is a constant, and one that is computed is reused
// until its register changes or the block ends.
class LaneMasks {
 public:
  // A bool with the lanes of `shape`, and their width.
  Vector mask_of(const ir::Lanes& lanes, const Vector& shape);
  void forget(ir::Reg reg);
  void forget_all() { computed_.clear(); }

 private:
  struct Computed {
    ir::Scalar end;
    Vector mask;
  };
  std::vector<Computed> computed_;
};

// A general register with `end`, but at least 0 and at most the number of lanes.
Operand clamp_to_lanes(const Vector& shape, const ir::Scalar& end);

// Calls `emit_lane` for each of `count` lanes from `first` that may be active, inside a test of whether it is
// where that is not known.
void for_each_active_lane(Builder& builder, const ir::Lanes& lanes, std::pair<int, int> first_and_count,
                          const std::function<void(int lane)>& emit_lane);

}  // namespace kirsch::core::x86
