#pragma once

#include <compare>
#include <cstdint>

#include "base/small_vector.h"

namespace kirsch::core {

// A model's guess at where an operand will be found, on a machine whose caches fill themselves. It goes
// beside a Spec and is no part of it: two models may guess differently, and the code is the same.
struct Residence {
  std::uint8_t level = 0;
  // Each tile continues the last one's runs of memory, so the hardware prefetcher follows them.
  bool is_followed = false;
  // A later stage expects to find it in a cache, so it must not be stored past them.
  bool is_read_again = false;

  auto operator<=>(const Residence&) const = default;
};

// One for each of a Spec's operands, or none if the model makes no guess there.
using Residences = SmallVector<Residence, 8>;

}  // namespace kirsch::core
