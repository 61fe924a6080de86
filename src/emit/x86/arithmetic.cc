#include "emit/x86/arithmetic.h"

#include <cmath>

#include "emit/x86/divide.h"
#include "emit/x86/logic.h"
#include "emit/x86/shifts.h"

namespace kirsch::core::x86 {
namespace {

Vector binary(Opcode for_4_bytes, Opcode for_8_bytes, const Vector& a, const Vector& b) {
  return a.apply(a.pick(for_4_bytes, for_8_bytes), {a.operand, b.operand});
}

u64 sign_bit_of(const Vector& x) { return u64{1} << ((8 * x.lane_bytes) - 1); }

bool is_constant_number(const Vector& x) {
  const std::optional<u64> bits = x.splatted_bits();
  return bits && !std::isnan(to_double(*bits, x.lane_bytes == 4 ? DType::F32 : DType::F64));
}

// vminps and vmaxps give their second input if either is NaN, so only a NaN in the first needs more work.
Vector float_extreme(Op op, const Vector& a, const Vector& b) {
  const Opcode opcode =
      op == Op::Minimum ? a.pick(Opcode::vminps, Opcode::vminpd) : a.pick(Opcode::vmaxps, Opcode::vmaxpd);
  if (is_constant_number(a)) return a.apply(opcode, {a.operand, b.operand});
  if (is_constant_number(b)) return a.apply(opcode, {b.operand, a.operand});
  if (a.is_avx512()) {
    const Vector is_number = is_not_nan(a);
    const Vector result = a.apply(opcode, {a.operand, b.operand, a.operand});
    a.builder->last().mask = is_number.operand;
    return result;
  }
  // All ones is a NaN. `a` is the accumulator, if there is one, so the comparison is off its chain.
  const Vector nan_in_b = is_nan(b);
  return a.apply(opcode, {b.operand, a.operand}) | nan_in_b;
}

// a * 2^floor(b / 2) * 2^ceil(b / 2). The sum leaves b and twice the bias in a lane's low bits, and half of
// that is the first factor's exponent field.
Vector scale_avx2(const Vector& a, const Vector& b) {
  const int bias = a.lane_bytes == 4 ? 127 : 1023;
  const int fraction_bits = a.lane_bytes == 4 ? 23 : 52;
  const Vector fields = (b + a.splat(std::ldexp(1.0, fraction_bits) + (2 * bias))).as_unsigned();
  const Vector first = (fields << (fraction_bits - 1)) & fields.splat_bits(~low_bits(fraction_bits));
  const Vector second = (fields << fraction_bits) - first;
  return a * first.as(a.type) * second.as(a.type);
}

Vector round_floats(Op op, const Vector& a) {
  constexpr int no_inexact_flag = 8;
  const int direction = op == Op::Round ? 0 : (op == Op::Floor ? 1 : (op == Op::Ceil ? 2 : 3));
  const Opcode opcode = a.is_avx512() ? a.pick(Opcode::vrndscaleps, Opcode::vrndscalepd)
                                      : a.pick(Opcode::vroundps, Opcode::vroundpd);
  return a.apply(opcode, {a.operand}, direction | no_inexact_flag);
}

Vector compute_floats(Op op, const Vector& a) {
  switch (op) {
    case Op::Negate:
      // The immediate tells fold_inputs that this is a negation.
      return a.apply(a.pick(Opcode::vxorps, Opcode::vxorpd),
                     {a.operand, a.splat_bits(sign_bit_of(a)).operand}, 1);
    case Op::Abs:
      return a & a.splat_bits(~sign_bit_of(a));
    case Op::Sqrt:
      return a.apply(a.pick(Opcode::vsqrtps, Opcode::vsqrtpd), {a.operand});
    default:
      KIRSCH_CHECK(op >= Op::Floor && op <= Op::Trunc);
      return round_floats(op, a);
  }
}

Vector compute_floats(Op op, const Vector& a, const Vector& b) {
  switch (op) {
    case Op::Add:
      return binary(Opcode::vaddps, Opcode::vaddpd, a, b);
    case Op::Subtract:
      return binary(Opcode::vsubps, Opcode::vsubpd, a, b);
    case Op::Multiply:
      return binary(Opcode::vmulps, Opcode::vmulpd, a, b);
    case Op::Divide:
      return binary(Opcode::vdivps, Opcode::vdivpd, a, b);
    case Op::Lesser:
      return binary(Opcode::vminps, Opcode::vminpd, a, b);
    case Op::Greater:
      return binary(Opcode::vmaxps, Opcode::vmaxpd, a, b);
    case Op::Minimum:
    case Op::Maximum:
      return float_extreme(op, a, b);
    case Op::Scale:
      return a.is_avx512() ? binary(Opcode::vscalefps, Opcode::vscalefpd, a, b) : scale_avx2(a, b);
    default:
      KIRSCH_UNREACHABLE();
  }
}

// Whether only AVX-512 has the instruction for most operations on these lanes.
bool lacks_64_bit_forms(const Vector& x) { return x.lane_bytes == 8 && !x.is_avx512(); }

Vector sign_lanes(const Vector& x) { return compare(Op::Less, x, x.splat(0)).as(x.type); }

// An instruction for an unsigned type's own width leaves the zeros above it, and so needs no wrapping.
Vector add_or_subtract(const BySize& opcodes, const Vector& a, const Vector& b) {
  if (is_signed_integer(a.type)) return wrap_to_type(a.apply(a.pick(opcodes), {a.operand, b.operand}));
  return a.apply(for_size(opcodes, bytes_of(a.type)), {a.operand, b.operand});
}

// No instruction multiplies bytes, so the even and the odd ones are each multiplied as halves of 16 bits.
Vector multiply_bytes(const Vector& a, const Vector& b) {
  const std::optional<u64> factor = b.splatted_bits();
  if (!factor && a.splatted_bits()) return multiply_bytes(b, a);
  if (factor && std::has_single_bit(*factor)) return a << std::countr_zero(*factor);
  const Vector left = a.in_pieces_of(2);
  const Vector right = factor ? left.splat_bits(*factor) : b.in_pieces_of(2);
  const Vector even = (left * right) & left.splat_bits(0x00ff);
  const Vector odd_factors = factor ? right : right >> 8;
  return a.with((even | ((left & left.splat_bits(0xff00)) * odd_factors)).operand);
}

Vector multiply_integers(const Vector& a, const Vector& b) {
  if (a.lane_bytes == 1) return multiply_bytes(a, b);
  if (bytes_of(a.type) <= 2) {
    const Vector product = a.apply(Opcode::vpmullw, {a.operand, b.operand});
    return a.type == DType::U16 ? product : wrap_to_type(product);
  }
  if (!lacks_64_bit_forms(a)) return binary(Opcode::vpmulld, Opcode::vpmullq, a, b);
  const auto low_product = [](const Vector& x, const Vector& y) {
    return x.apply(Opcode::vpmuludq, {x.operand, y.operand});
  };
  Vector cross = low_product(a.as_unsigned() >> 32, b);
  if (b.splatted_bits().value_or(~u64{0}) > low_bits(32)) {
    cross = cross + low_product(b.as_unsigned() >> 32, a);
  }
  const Vector high = cross << 32;
  return low_product(a, b) + high;
}

Vector integer_extreme(Op op, const Vector& a, const Vector& b) {
  const bool is_minimum = op == Op::Minimum;
  if (lacks_64_bit_forms(a)) return select(compare(Op::Less, a, b), is_minimum ? a : b, is_minimum ? b : a);
  constexpr BySize signed_minima = {Opcode::vpminsb, Opcode::vpminsw, Opcode::vpminsd, Opcode::vpminsq};
  constexpr BySize signed_maxima = {Opcode::vpmaxsb, Opcode::vpmaxsw, Opcode::vpmaxsd, Opcode::vpmaxsq};
  constexpr BySize minima = {Opcode::vpminub, Opcode::vpminuw, Opcode::vpminud, Opcode::vpminuq};
  constexpr BySize maxima = {Opcode::vpmaxub, Opcode::vpmaxuw, Opcode::vpmaxud, Opcode::vpmaxuq};
  const BySize& opcodes = is_signed_integer(a.type) ? (is_minimum ? signed_minima : signed_maxima)
                                                    : (is_minimum ? minima : maxima);
  return a.apply(a.pick(opcodes), {a.operand, b.operand});
}

Vector integer_abs(const Vector& a) {
  if (!is_signed_integer(a.type)) return a;
  if (!lacks_64_bit_forms(a))
    return wrap_to_type(
        a.apply(a.pick({Opcode::vpabsb, Opcode::vpabsw, Opcode::vpabsd, Opcode::vpabsq}), {a.operand}));
  const Vector signs = sign_lanes(a);
  return (a ^ signs) - signs;
}

Vector compute_integers(Op op, const Vector& a, const Vector& b) {
  switch (op) {
    case Op::Add:
      return add_or_subtract({Opcode::vpaddb, Opcode::vpaddw, Opcode::vpaddd, Opcode::vpaddq}, a, b);
    case Op::Subtract:
      return add_or_subtract({Opcode::vpsubb, Opcode::vpsubw, Opcode::vpsubd, Opcode::vpsubq}, a, b);
    case Op::Multiply:
      return multiply_integers(a, b);
    case Op::AddHalves:
      return a.apply(Opcode::vpaddw, {a.operand, b.operand});
    case Op::MultiplyHigh:
      return a.apply(Opcode::vpmulhuw, {a.operand, b.operand});
    case Op::Minimum:
    case Op::Maximum:
      return integer_extreme(op, a, b);
    case Op::ShiftLeft:
      return shift_left(a, b);
    case Op::ShiftRight:
      return shift_right(a, b);
    case Op::FloorDivide:
    case Op::Modulo:
      KIRSCH_CHECK(!a.has_narrow_lanes());
      return divide_integers(op, a, b);
    default:
      KIRSCH_UNREACHABLE();
  }
}

}  // namespace

Vector compute(Op op, const Vector& a) {
  if (is_float(a.type)) return compute_floats(op, a);
  if (op == Op::Not) return ~a;
  if (op == Op::Negate) return a.splat(0) - a;
  if (op == Op::Abs) return integer_abs(a);
  KIRSCH_CHECK(op >= Op::Floor && op <= Op::Trunc);
  return a;
}

Vector compute(Op op, const Vector& a, const Vector& b) {
  const bool is_bool = a.type == DType::Bool;
  if (op == Op::And || (is_bool && (op == Op::Multiply || op == Op::Minimum))) return a & b;
  if (op == Op::Or || (is_bool && (op == Op::Add || op == Op::Maximum))) return a | b;
  if (op == Op::Xor) return a ^ b;
  KIRSCH_CHECK(!is_bool);
  return is_float(a.type) ? compute_floats(op, a, b) : compute_integers(op, a, b);
}

Vector multiply_add(const Vector& a, const Vector& b, const Vector& c) {
  return a.apply(a.pick(Opcode::FusedSingle, Opcode::FusedDouble), {a.operand, b.operand, c.operand});
}

Vector wrap_to_type(const Vector& x) {
  if (!x.is_extended()) return x;
  const int bits = 8 * bytes_of(x.type);
  if (!is_signed_integer(x.type)) return x & x.splat_bits(low_bits(bits));
  const int excess = (8 * x.lane_bytes) - bits;
  return ((x.as_signed() << excess) >> excess).as(x.type);
}

}  // namespace kirsch::core::x86
