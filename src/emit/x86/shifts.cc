#include "emit/x86/shifts.h"

#include "emit/x86/arithmetic.h"
#include "emit/x86/logic.h"

// The instructions take the count as unsigned and do not wrap it, which is just what NumPy does. None shifts
// bytes, so those are shifted in pairs, and lose the bits that came from their neighbours.
namespace kirsch::core::x86 {
namespace {

struct ShiftOpcodes {
  BySize by_immediate;
  std::array<Opcode, 2> by_lanes;
};

constexpr ShiftOpcodes leftwards = {{Opcode::vpsllw, Opcode::vpsllw, Opcode::vpslld, Opcode::vpsllq},
                                    {Opcode::vpsllvd, Opcode::vpsllvq}};
constexpr ShiftOpcodes rightwards = {{Opcode::vpsrlw, Opcode::vpsrlw, Opcode::vpsrld, Opcode::vpsrlq},
                                     {Opcode::vpsrlvd, Opcode::vpsrlvq}};
constexpr ShiftOpcodes rightwards_signed = {{Opcode::vpsraw, Opcode::vpsraw, Opcode::vpsrad, Opcode::vpsraq},
                                            {Opcode::vpsravd, Opcode::vpsravq}};

std::optional<int> constant_count(const Vector& count) {
  const std::optional<u64> bits = count.splatted_bits();
  KIRSCH_CHECK(bits || !count.has_narrow_lanes());
  return bits ? std::optional(static_cast<int>(std::min<u64>(*bits, 64))) : std::nullopt;
}

Vector shift(const ShiftOpcodes& opcodes, const Vector& a, const Vector& count) {
  if (const std::optional<int> bits = constant_count(count))
    return a.apply(a.pick(opcodes.by_immediate), {a.operand}, *bits);
  return a.apply(a.pick(opcodes.by_lanes[0], opcodes.by_lanes[1]), {a.operand, count.operand});
}

// Flipping the place where the sign has gone, and subtracting it, extends the sign.
Vector shift_bytes_right(const Vector& a, int count) {
  if (a.type == DType::U8)
    return shift(rightwards, a, a.splat(count)) & a.splat_bits(0xffU >> std::min(count, 8));
  count = std::min(count, 7);
  const Vector sign = a.splat_bits(0x80U >> count);
  return (shift_bytes_right(a.as_unsigned(), count).as(a.type) ^ sign) - sign;
}

}  // namespace

Vector shift_left(const Vector& a, const Vector& count) {
  const std::optional<int> bits = constant_count(count);
  if (!bits || bytes_of(a.type) >= 4) return wrap_to_type(shift(leftwards, a, count));
  if (a.is_extended() && is_signed_integer(a.type)) {
    const int excess = 8 * (a.lane_bytes - bytes_of(a.type));
    return ((a.as_signed() << (*bits + excess)) >> excess).as(a.type);
  }
  if (bytes_of(a.type) == 2) return a.apply(Opcode::vpsllw, {a.operand}, *bits);
  if (bits == 1) return a + a;
  return shift(leftwards, a, count) & a.splat_bits((0xffU << std::min(*bits, 8)) & 0xffU);
}

Vector shift_right(const Vector& a, const Vector& count) {
  if (a.lane_bytes == 1) return shift_bytes_right(a, constant_count(count).value());
  if (!is_signed_integer(a.type)) return shift(rightwards, a, count);
  if (a.lane_bytes < 8 || a.is_avx512()) return shift(rightwards_signed, a, count);
  const Vector signs = compare(Op::Less, a, a.splat(0)).as(a.type);
  return signs ^ shift(rightwards, (a ^ signs).as_unsigned(), count);
}

}  // namespace kirsch::core::x86
