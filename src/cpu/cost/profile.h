#pragma once

#include "spec/operation.h"

namespace kirsch::core {

// What computing one vector takes, once functions are expanded into primitives.
struct OperationCounts {
  double arithmetic = 0;
  double divides = 0;  // In f32 divides; an f64 one takes longer.
  double depth = 0;    // Operations on the longest chain.
  int live = 0;        // The most values that are held at once, constants aside.
};

struct Profile {
  OperationCounts term;  // With the step that accumulates it, if there is a reduction.
  OperationCounts epilogue;
};

class Profiles {
 public:
  const Profile& of(const Shared<Operation>& operation);

 private:
  OperationMap<Profile> known_;
  Shared<Operation> last_operation_;
  const Profile* last_ = nullptr;
};

}  // namespace kirsch::core
