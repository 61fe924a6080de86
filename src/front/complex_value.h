#pragma once

#include "front/value.h"

// A complex Value is a pair of real ones, and has no node of its own.
namespace kirsch::core {

struct ComplexParts {
  // Both f32, both f64, or both weak.
  Value real;
  Value imag;
  // For a product of two values, those, of which at least one is complex. A sum may do better with them.
  std::vector<Value> factors = {};
  // For an imaginary literal times real numbers, as in `1j * x`, the product with no zero parts multiplied
  // out. That is all that `exp` needs.
  std::optional<Value> angle = std::nullopt;
};

Value complex_value(ComplexParts parts);
// From any real values, in the type that NumPy gives `real + 1j * imag`.
Value complex_of(ValueBuilder& values, const Value& real, const Value& imag);
// Those of a real value are itself and a zero.
ComplexParts parts_of(const Value& value);

// Gives real values one type that a complex number's parts can have, or leaves them all weak.
void unify_parts(ValueBuilder& values, std::span<Value> parts);

// ValueBuilder::convert, from or to a complex type. Refuses to drop an imaginary part.
Value convert_complex(ValueBuilder& values, const Value& value, DType type);

}  // namespace kirsch::core
