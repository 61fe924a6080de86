#pragma once

#include "front/value.h"

namespace kirsch::core {

// The arguments that decide a result's type.
inline std::span<Value> typed_arguments(const Function& function, std::span<Value> arguments) {
  return function.rule == Typing::Where ? arguments.subspan(1) : arguments;
}

// The type that NumPy gives these together.
DType common_type(std::span<const Value> arguments);

// Types and builds a function's result by its Typing, from the arguments just as they are.
Value apply_rule(ValueBuilder& values, const Function& function, std::span<const Value> arguments);

}  // namespace kirsch::core
