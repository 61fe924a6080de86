#pragma once

#include "front/statement.h"

namespace kirsch::core {

struct Verdict {
  enum class Kind : std::uint8_t { Holds, MayFail, Undecided };
  Kind kind = Kind::Holds;
  std::string example;  // For MayFail, the indices' values there: "i = 0, j = 3".
};

// Whether a bool node is true for all values of the indices, and whatever the tensors hold. It halves the
// index space until the ranges of the nodes settle each part, and gives up after a fixed amount of work.
Verdict prove(Definition& statement, NodeId claim);

}  // namespace kirsch::core
