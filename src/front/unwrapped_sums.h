#pragma once

#include "front/value.h"

// An integer sum has its term's type, but does not wrap on its way to a wider one: the mean of many i16s is
// right. So a sum that may wrap is built twice, and whichever form nothing reads is dropped.
namespace kirsch::core {

// `accumulate`, for a `.kir` sum or product, with Value::unwrapped if it needs that.
Value accumulate_both_ways(ValueBuilder& values, Op combine, const std::vector<int>& indices,
                           const Value& term);

// `apply_rule`, where an argument has Value::unwrapped.
Value apply_to_sums(ValueBuilder& values, const Function& function, std::span<Value> arguments);

}  // namespace kirsch::core
