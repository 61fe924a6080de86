#include "emit/x86/divide.h"

#include <bit>

#include "emit/x86/arithmetic.h"
#include "emit/x86/convert.h"
#include "emit/x86/logic.h"

// There is no instruction for this, so it divides floats. A quotient that is not whole is at least 1 / a of
// itself away from a whole number, so while a has fewer bits than the float, rounding cannot reach that.
namespace kirsch::core::x86 {
namespace {

constexpr int exact_bits_in_double = 50;

Vector floored_quotient(DType real, const Vector& a, const Vector& b) {
  const Vector dividend = convert(a, real);
  return compute(Op::Floor, compute(Op::Divide, dividend, convert(b, real)));
}

// Unspecified where b is 0, and where a 64-bit argument is too long for a double.
Vector integer_quotient(const Vector& a, const Vector& b) {
  if (bytes_of(a.type) < 4) {
    return wrap_to_type(a.apply(Opcode::vcvttps2dq, {floored_quotient(DType::F32, a, b).operand}));
  }
  if (a.lanes * 8 > (a.is_avx512() ? 64 : 32)) {
    const Vector low = integer_quotient(low_half(a), low_half(b));
    const Vector high_a = high_half(a);
    return concatenate(low, integer_quotient(high_a, high_half(b)));
  }
  // Adding 1.5 * 2^52 leaves a small whole number in the low bits, in two's complement.
  const Vector quotient = floored_quotient(DType::F64, a, b);
  const Vector offset = quotient.splat(0x1.8p52);
  const Vector shifted = (quotient + offset).as_signed();
  return a.lane_bytes == 4 ? narrow_lanes(shifted, a.type) : (shifted - offset.as_signed()).as(a.type);
}

Vector is_too_long(const Vector& a, const Vector& b) {
  const auto magnitude = [](const Vector& x) { return compute(Op::Abs, x).as_unsigned(); };
  const Vector first = magnitude(a);
  return compare(Op::NotEqual, (first | magnitude(b)) >> exact_bits_in_double, first.splat(0));
}

}  // namespace

Vector divide_integers(Op op, const Vector& a, const Vector& b) {
  const u64 divisor = b.splatted_bits().value_or(0);
  const bool is_positive = divisor != 0 && divisor >> ((8 * a.lane_bytes) - 1) == 0;
  if (is_positive && std::has_single_bit(divisor)) {
    return op == Op::FloorDivide ? a >> std::countr_zero(divisor) : a & a.splat_bits(divisor - 1);
  }
  Vector result = integer_quotient(a, b);
  if (op == Op::Modulo) result = a - (result * b);
  if (divisor == 0) result = zero_unless(compare(Op::NotEqual, b, b.splat(0)), result);
  return a.lane_bytes == 8 ? call_for_lanes(op, is_too_long(a, b), {a, b}, result) : result;
}

}  // namespace kirsch::core::x86
