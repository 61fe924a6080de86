#pragma once

#include <algorithm>

#include "ir/fields.h"

namespace kirsch::core::ir {

// What an Arithmetic statement gives for these numbers.
inline i64 calculate(Arithmetic::Kind kind, i64 a, i64 b) {
  using Kind = Arithmetic::Kind;
  switch (kind) {
    case Kind::Copy:
      return a;
    case Kind::Add:
      return wrapping_add(a, b);
    case Kind::Subtract:
      return wrapping_add(a, wrapping_multiply(b, -1));
    case Kind::Multiply:
      return wrapping_multiply(a, b);
    case Kind::Divide:
      return a / b;
    case Kind::Remainder:
      return a % b;
    case Kind::Minimum:
      return std::min(a, b);
    case Kind::And:
      return a & b;
    case Kind::Equal:
      return a == b ? 1 : 0;
    case Kind::Less:
      return a < b ? 1 : 0;
    case Kind::Below:
      return static_cast<u64>(a) < static_cast<u64>(b) ? 1 : 0;
  }
  KIRSCH_UNREACHABLE();
}

}  // namespace kirsch::core::ir
