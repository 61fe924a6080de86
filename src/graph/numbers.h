#pragma once

#include <limits>
#include <string>

#include "graph/dtype.h"
#include "graph/op.h"

namespace kirsch::core {

// A value known at compile time. It holds any i64, u64 or f64 exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

struct Literal {
  Number value = 0;
  DType type = DType::I64;  // Bool, I64 or F64; or C128, for `value` times the imaginary unit.
};

// The result of a unary or binary `op` on integers, without wrapping: it is exact if it fits in 64 bits.
Number fold_integers(Op op, Number a, Number b);
// The same in f64.
Number fold_reals(Op op, Number a, Number b);

// As Op::Convert, from a value of type `from`.
Number convert_number(Number value, DType from, DType to);
// `value` is one that `type` has, unless that is a float type.
u64 bits_of_number(Number value, DType type);
Number number_of_bits(u64 bits, DType type);
std::string integer_text(Number value);

}  // namespace kirsch::core
