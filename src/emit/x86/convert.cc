#include "emit/x86/convert.h"

#include <cmath>

#include "emit/x86/arithmetic.h"
#include "emit/x86/logic.h"

namespace kirsch::core::x86 {
namespace {

// Clears the low bits, and sets the next one if any of them was set. After this "rounding to odd", rounding
// to at least two bits fewer gives what rounding the original would.
Vector round_to_odd(const Vector& x, int dropped_bits) {
  const Vector bits = x.as_unsigned();
  const Vector dropped = bits.splat_bits(low_bits(dropped_bits));
  return ((bits | ((bits & dropped) + dropped)) & bits.splat_bits(~low_bits(dropped_bits))).as(x.type);
}

// An integer that a float as wide as its lanes holds exactly, and that rounds to a shorter one as x does.
Vector shorten_to_odd(const Vector& x) {
  const int precision = x.lane_bytes == 4 ? 24 : 53;
  const Vector excess = compute(Op::Abs, x).as_unsigned() >> precision;
  const Vector is_exact = compare(Op::Equal, excess, excess.splat(0));
  return select(is_exact, x, round_to_odd(x, (8 * x.lane_bytes) - precision));
}

Vector round_to_f16(const Vector& x) {
  const Operand halves =
      x.builder->vector(Opcode::vcvtps2ph, std::max(16, 2 * x.lanes), {x.operand}, round_to_nearest_even);
  return x.apply(Opcode::vcvtph2ps, {halves}).as(DType::F16);
}

Vector round_to_bf16(const Vector& x) {
  const Vector bits = x.as_unsigned();
  const Vector is_odd = (bits >> 16) & bits.splat(1);
  const Vector rounded = bits + bits.splat(0x7fff) + is_odd;
  const Vector quiet = bits | bits.splat(0x400000);
  return (select(is_nan(x), quiet, rounded) & bits.splat_bits(0xffff0000)).as(DType::BF16);
}

Vector float_to_float(const Vector& x, DType type) {
  if (type == DType::F64) return x.shaped(type).apply(Opcode::vcvtps2pd, {x.operand});
  Vector single = x.as(DType::F32);
  if (x.type == DType::F64) {
    // 13 significant bits are enough for either half format, and exact even in the subnormal f32 that count.
    const Vector source = type == DType::F32 ? x : round_to_odd(x, 40);
    single = x.shaped(DType::F32).apply(Opcode::vcvtpd2ps, {source.operand});
  }
  if (type == DType::F32) return single;
  return type == DType::F16 ? round_to_f16(single) : round_to_bf16(single);
}

// Each half is put in the fraction of a double; only their sum is rounded.
Vector long_to_double_avx2(const Vector& x) {
  const Vector real = x.shaped(DType::F64);
  const double excess = x.type == DType::I64 ? 0x1p63 : 0;
  const Vector high = ((x.as_unsigned() >> 32) ^ real.splat(0x1p84 + excess)).as(DType::F64);
  const Vector low = real.apply(Opcode::vblendps, {x.operand, real.splat(0x1p52).operand}, 0b1010'1010);
  return (high - real.splat(0x1p84 + 0x1p52 + excess)) + low;
}

Vector integer_to_double(const Vector& x) {
  const Vector shape = x.shaped(DType::F64);
  if (x.lane_bytes == 4 && x.type != DType::U32) return shape.apply(Opcode::vcvtdq2pd, {x.operand});
  if (!x.is_avx512()) return long_to_double_avx2(x.type == DType::U32 ? convert(x, DType::U64) : x);
  if (x.type == DType::U32) return shape.apply(Opcode::vcvtudq2pd, {x.operand});
  return shape.apply(x.type == DType::I64 ? Opcode::vcvtqq2pd : Opcode::vcvtuqq2pd, {x.operand});
}

Vector integer_to_single(const Vector& x) {
  const Vector shape = x.shaped(DType::F32);
  if (x.lane_bytes == 4 && x.type != DType::U32) return shape.apply(Opcode::vcvtdq2ps, {x.operand});
  if (x.is_avx512()) {
    return shape.apply(
        x.type == DType::I64 ? Opcode::vcvtqq2ps : x.pick(Opcode::vcvtudq2ps, Opcode::vcvtuqq2ps),
        {x.operand});
  }
  if (x.lane_bytes == 8) return float_to_float(integer_to_double(shorten_to_odd(x)), DType::F32);
  const Vector high = integer_to_single((x >> 16).as_signed());
  return multiply_add(high, shape.splat(0x1p16), integer_to_single((x & x.splat(0xffff)).as_signed()));
}

Vector integer_to_float(const Vector& x, DType type) {
  if (type == DType::F64) return integer_to_double(x);
  if (type == DType::F32) return integer_to_single(x);
  // An integer that is inexact as an f32 is infinite as an f16.
  if (type == DType::F16 || bytes_of(x.type) < 4) return float_to_float(integer_to_single(x), type);
  return float_to_float(x.lane_bytes == 4 ? integer_to_single(shorten_to_odd(x)) : integer_to_double(x),
                        type);
}

// The low 64 bits of whole numbers from -2^63 to 2^64, by the inverse of `long_to_double_avx2`.
Vector double_to_long_avx2(const Vector& x, DType type) {
  const Vector whole = compute(Op::Trunc, x);
  const Vector high = compute(Op::Floor, whole * x.splat(0x1p-32));
  const Vector low = multiply_add(high, x.splat(-0x1p32), whole) + x.splat(0x1p52);
  const Vector upper = (high + x.splat(0x1.8p52)).as(type) << 32;
  return upper.apply(Opcode::vblendps, {low.operand, upper.operand}, 0b1010'1010);
}

// Truncates floats that are in the range of `type`.
Vector truncate_to_integer(const Vector& x, DType type) {
  const Vector shape = x.shaped(type);
  if (shape.lane_bytes == 8) {
    if (!x.is_avx512()) return double_to_long_avx2(x, type);
    return shape.apply(type == DType::I64 ? Opcode::vcvttpd2qq : Opcode::vcvttpd2uqq, {x.operand});
  }
  if (type != DType::U32) return shape.apply(x.pick(Opcode::vcvttps2dq, Opcode::vcvttpd2dq), {x.operand});
  if (x.is_avx512()) return shape.apply(x.pick(Opcode::vcvttps2udq, Opcode::vcvttpd2udq), {x.operand});
  if (x.lane_bytes == 8) return narrow_lanes(compute(Op::Trunc, x) + x.splat(0x1p52), type);
  // From 2^31 up, the signed conversion gives just the top bit.
  const Vector small = truncate_to_integer(x, DType::I32);
  const Vector rest = truncate_to_integer(x - x.splat(0x1p31), DType::I32);
  return (small | (rest & (small >> 31))).as(type);
}

Vector float_to_integer(const Vector& source, DType type) {
  const Vector x = lane_bytes_of(type) == 8 ? convert(source, DType::F64) : source;
  const bool is_signed = is_signed_integer(type);
  const int bits = (8 * bytes_of(type)) - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, bits);
  // Greater gives its second argument for NaN.
  const Vector raised = is_signed ? compute(Op::Greater, zero_unless(is_not_nan(x), x), x.splat(-limit))
                                  : compute(Op::Greater, x, x.splat(0));
  const bool holds_maximum = bits <= (x.lane_bytes == 4 ? 24 : 53);
  if (holds_maximum) return truncate_to_integer(compute(Op::Lesser, raised, x.splat(limit - 1)), type);
  const Vector result = truncate_to_integer(raised, type);
  return select(compare(Op::LessEqual, x.splat(limit), raised), result.splat_bits(low_bits(bits)), result);
}

Vector integer_to_integer(const Vector& x, DType type) {
  const Vector shape = x.shaped(type);
  const bool is_signed = is_signed_integer(x.type);
  if (x.lane_bytes < shape.lane_bytes) {
    return shape.apply(is_signed ? Opcode::vpmovsxdq : Opcode::vpmovzxdq, {x.operand});
  }
  if (x.lane_bytes > shape.lane_bytes) return wrap_to_type(narrow_lanes(x, type));
  const bool keeps_value = bytes_of(x.type) < bytes_of(type) && (!is_signed || is_signed_integer(type));
  return keeps_value ? x.as(type) : wrap_to_type(x.as(type));
}

}  // namespace

Vector convert(const Vector& x, DType type) {
  if (x.type == type) return x;
  if (type == DType::Bool) return compare(Op::NotEqual, x, x.splat(0));
  if (x.type == DType::Bool) return zero_unless(x, x.shaped(type).splat(1));
  if (is_float(x.type)) return is_float(type) ? float_to_float(x, type) : float_to_integer(x, type);
  return is_float(type) ? integer_to_float(x, type) : integer_to_integer(x, type);
}

}  // namespace kirsch::core::x86
