#pragma once

#include "front/value.h"

namespace kirsch::core {

// Applies a function or an operator, where an argument is complex. Refuses one that is for real numbers.
Value apply_to_complex(ValueBuilder& values, const Function& function, std::span<const Value> arguments);

// The sum or the product of a complex term. Refuses the reducers that need an order.
Value reduce_complex(ValueBuilder& values, Reducer reducer, const std::vector<int>& indices,
                     const Value& term);

}  // namespace kirsch::core
