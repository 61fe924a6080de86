#pragma once

#include "front/value.h"

namespace kirsch::core {

// Applies a function or an operator, with NumPy's types. Refuses arguments that it does not take.
Value call(ValueBuilder& values, const Function& function, std::span<Value> arguments);
// The same, but a weak result stays weak in either dialect.
Value apply_function(ValueBuilder& values, const Function& function, std::span<Value> arguments);
// The same for a binary operator.
Value call(ValueBuilder& values, std::string_view symbol, Value a, Value b);
Value where(ValueBuilder& values, Value condition, Value a, Value b);

// Makes a read inside a `.kir` sum or product.
inline Value widening(Value read) {
  read.widens = bytes_of(read.type) == 1;
  return read;
}

// Combines `term` over some indices, in its own type; for bool, Add is `or` and Multiply is `and`.
Value accumulate(ValueBuilder& values, Op combine, std::vector<int> indices, const Value& term);
// What a reduction runs over. Each index stands for itself plus its start, if it has one.
struct Terms {
  std::vector<int> indices;
  std::vector<Access> starts = {};
  std::optional<Value> mask = std::nullopt;  // Where the terms count, unless all do.
};
// `sum`, `argmax` and the like, with the dialect's types.
Value reduce(ValueBuilder& values, Reducer reducer, const Terms& terms, const Value& term);
// The mean, from a sum over these indices.
Value divide_by_count(ValueBuilder& values, const std::vector<int>& indices, const Value& sum);

}  // namespace kirsch::core
