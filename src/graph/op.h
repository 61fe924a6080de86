#pragma once

#include <cstdint>
#include <string_view>

namespace kirsch::core {

// A scalar operation. Arguments have the result's type unless noted. f16 and bf16 values are only read,
// converted, selected and written; arithmetic on them is done in f32. Integers wrap.
enum class Op : std::uint8_t {
  // Leaves and memory. These exist in formulas alone, not in the vector IR.
  Constant,   // The immediate's bits.
  Read,       // Operand number `immediate`. An optional argument, a Subscript, picks the element.
  Subscript,  // (i64 position, optional earlier Subscript): the place, in elements, of a position along a
              // gathered dimension, which is always in range. The immediate is `subscript_immediate`.
  Reduced,    // The finished reduction of level `immediate`; see Formula::inner.
  Require,    // (value, bool condition, optional integer): the value. Where the condition is false the call
              // fails, naming check number `immediate` and that integer.

  // Primitives: every back end has them, for every type that they make sense for.
  Convert,  // From any type. Float to integer truncates and saturates, NaN giving 0; to bool is `!= 0`.
            // Between integers, an immediate of `value_fits` says that no active lane wraps.
  Bitcast,  // Between f32, i32 and u32, or between f64, i64 and u64.
  Add,
  Subtract,
  Multiply,
  Divide,       // Floats.
  MultiplyAdd,  // Floats: a * b + c, rounded once.
  Negate,
  Abs,
  Sqrt,
  Minimum,  // Floats propagate NaN; of two zeros, either may result.
  Maximum,
  Lesser,   // Floats: a < b ? a : b.
  Greater,  // Floats: a > b ? a : b.
  Floor,
  Ceil,
  Round,  // To the nearest; ties to even.
  Trunc,
  FloorDivide,  // As NumPy. A primitive for integers (x // 0 is 0), a function for floats.
  Modulo,       // Likewise.
  And,          // Integers and bool.
  Or,
  Xor,
  Not,
  ShiftLeft,   // As NumPy: a count that is negative or past the width shifts every bit out.
  ShiftRight,  // Arithmetic for signed types.
  Equal,       // Comparisons give bool, from two arguments of one type.
  NotEqual,
  Less,
  LessEqual,
  Select,   // (bool, if true, if false).
  Scale,    // Floats: a * 2^b, rounded once. b is a whole number or NaN, |b| <= 252 (f32) or 2044 (f64).
            // a is NaN if b is, and a * 2^floor(b / 2) is exact.
  Library,  // (bool use_library, a, b, otherwise): where the first is true, the function `Op(immediate)`
            // of a (and b, if it takes two) by the C library. It is slow, and meant to be rare.

  // Primitives for narrow integers, which only the rewrite `narrow` makes.
  Dot,           // i32: the `Dot(immediate)` of two words, and of its addend if it has one. See graph/dot.h.
  AddHalves,     // i32: adds the low halves, and the high halves, with no carry between them.
  WidenBytes,    // To i32, from i16 or u16: each byte becomes one half, extended as that type is.
  MultiplyHigh,  // u16: a * b >> 16, without wrapping.

  // Functions: math/ expands them into primitives. Sign, Power, Fmod and Relu also take integers.
  Sign,
  CopySign,
  Rsqrt,
  Hypot,
  Power,
  Fmod,
  Exp,
  Expm1,
  Log,
  Log1p,
  Log2,
  Log10,
  Erf,
  Sigmoid,
  Relu,
  Gelu,
  Sin,
  Cos,
  Tan,
  Arcsin,
  Arccos,
  Arctan,
  Arctan2,
  Sinh,
  Cosh,
  Tanh,
  Arcsinh,
  Arccosh,
  Arctanh,
  Exp2,
  Cbrt,
  Erfc,
};

constexpr std::uint64_t value_fits = 1;

constexpr bool is_function(Op op) { return op >= Op::Sign; }

// In snake case: "multiply_add".
std::string_view name_of(Op op);

}  // namespace kirsch::core
