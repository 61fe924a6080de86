#include "emit/x86/scalar.h"

#include <bit>

#include "ir/fields.h"

namespace kirsch::core::x86 {
namespace {

Operand with_constant(Builder& builder, Opcode by_immediate, Opcode by_register, Operand number,
                      i64 constant) {
  if (fits_int32(constant)) return builder.general(by_immediate, {number}, constant);
  return builder.general(by_register, {number, builder.integer(constant)});
}

Operand multiply_by_constant(Builder& builder, Operand number, i64 factor) {
  return factor == 1 ? number
                     : with_constant(builder, Opcode::MultiplyImmediate, Opcode::Multiply, number, factor);
}

// With n = ceil(log2(divisor)), multiplying by ceil(2^(63 + n) / divisor) and dropping 63 + n bits is exact
// for every dividend below 2^63 (Granlund and Montgomery, 1994).
Operand divide_by_constant(Builder& builder, Operand number, u64 divisor) {
  const int bits = static_cast<int>(std::bit_width(divisor - 1));
  if (std::has_single_bit(divisor)) return builder.general(Opcode::ShiftRight, {number}, bits);
  const auto reciprocal = static_cast<i64>(((__uint128_t{1} << (63 + bits)) / divisor) + 1);
  return builder.general(Opcode::ShiftRight, {builder.general(Opcode::MultiplyHigh, {number}, reciprocal)},
                         bits - 1);
}

Operand remainder_by_constant(Builder& builder, Operand number, i64 divisor) {
  if (std::has_single_bit(static_cast<u64>(divisor))) {
    return with_constant(builder, Opcode::AndImmediate, Opcode::And, number, divisor - 1);
  }
  const Operand whole = multiply_by_constant(builder, divide_by_constant(builder, number, divisor), divisor);
  return builder.general(Opcode::Subtract, {number, whole});
}

}  // namespace

Operand add_constant(Builder& builder, Operand number, i64 constant) {
  return constant == 0 ? number : with_constant(builder, Opcode::AddImmediate, Opcode::Add, number, constant);
}

Operand value_of(Builder& builder, const ir::Scalar& scalar) {
  if (scalar.reg.id < 0) return builder.integer(scalar.constant);
  return add_constant(builder, {scalar.reg.id}, scalar.constant);
}

Operand compute_scalar(Builder& builder, ir::Arithmetic::Kind kind, const ir::Scalar& a,
                       const ir::Scalar& b) {
  using Kind = ir::Arithmetic::Kind;
  const bool is_b_constant = b.reg.id < 0;
  const auto in_registers = [&](Opcode opcode) {
    return builder.general(opcode, {value_of(builder, a), value_of(builder, b)});
  };
  if (a.reg.id < 0 && !is_b_constant && (kind == Kind::Add || kind == Kind::Multiply)) {
    return compute_scalar(builder, kind, b, a);
  }
  switch (kind) {
    case Kind::Copy:
      return value_of(builder, a);
    case Kind::Add:
      if (is_b_constant) return value_of(builder, {a.reg, ir::wrapping_add(a.constant, b.constant)});
      return add_constant(builder, builder.general(Opcode::Add, {Operand{a.reg.id}, Operand{b.reg.id}}),
                          ir::wrapping_add(a.constant, b.constant));
    case Kind::Subtract:
      if (is_b_constant)
        return compute_scalar(builder, Kind::Add, a, {{}, ir::wrapping_multiply(b.constant, -1)});
      return in_registers(Opcode::Subtract);
    case Kind::Multiply:
      if (is_b_constant) return multiply_by_constant(builder, value_of(builder, a), b.constant);
      return in_registers(Opcode::Multiply);
    case Kind::Divide:
      return divide_by_constant(builder, value_of(builder, a), b.constant);
    case Kind::Remainder:
      return remainder_by_constant(builder, value_of(builder, a), b.constant);
    case Kind::Minimum:
      return in_registers(Opcode::Minimum);
    case Kind::And:
      if (is_b_constant)
        return with_constant(builder, Opcode::AndImmediate, Opcode::And, value_of(builder, a), b.constant);
      return in_registers(Opcode::And);
    case Kind::Equal:
      return in_registers(Opcode::IsEqual);
    case Kind::Less:
      return in_registers(Opcode::IsLess);
    case Kind::Below:
      return in_registers(Opcode::IsBelow);
  }
  KIRSCH_UNREACHABLE();
}

}  // namespace kirsch::core::x86
