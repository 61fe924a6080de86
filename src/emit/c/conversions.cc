#include "emit/c/conversions.h"

#include <cmath>

#include "emit/c/operations.h"
#include "emit/c/text.h"

namespace kirsch::core::c {
namespace {

constexpr std::string_view round_to_half_text =
    R"(KIRSCH_INLINE float round_to_half(double x, int fraction_bits, int bias) {
  if (isnan(x)) return NAN;
  if (x == 0 || isinf(x)) return (float)x;
  int exponent = ilogb(x) > -bias ? ilogb(x) : 1 - bias;
  double rounded = ldexp(rint(ldexp(x, fraction_bits - exponent)), exponent - fraction_bits);
  return (float)(fabs(rounded) < ldexp(2, bias) ? rounded : copysign(INFINITY, x));
}
)";

std::string reinterpretation(Prelude& prelude, const std::string& name, DType from, DType to) {
  return prelude.once(
      name, fmt::format("KIRSCH_INLINE {0} {1}({2} x) {{ {0} r; memcpy(&r, &x, sizeof r); return r; }}\n",
                        memory_type(to), name, memory_type(from)));
}

std::string from_bits(Prelude& prelude, DType type) {
  return reinterpretation(prelude, fmt::format("{}_from_bits", name_of(type)),
                          type == DType::F64 ? DType::U64 : DType::U32, type);
}

int value_bits_of(DType integer) { return (8 * bytes_of(integer)) - (is_signed_integer(integer) ? 1 : 0); }

std::string converted_lane(Prelude& prelude, const std::string& x, DType from, DType to) {
  if (to == DType::Bool) return x + " != 0";
  if (is_float(to) && bytes_of(to) == 2) {
    return fmt::format("{}((double){}, {})", prelude.once("round_to_half", round_to_half_text), x,
                       to == DType::F16 ? "10, 15" : "7, 127");
  }
  if (!is_float(from) || is_float(to)) return "($M)" + x;
  const std::string limits = fmt::format("{}INT{}", is_signed_integer(to) ? "" : "U", 8 * bytes_of(to));
  const std::string otherwise = is_signed_integer(to) ? fmt::format("{} < 0 ? {}_MIN : 0", x, limits) : "0";
  return fmt::format("{0} >= 0x1p{1} ? {2}_MAX : {0} > {3} ? ($M){0} : {4}", x, value_bits_of(to), limits,
                     is_signed_integer(to) ? fmt::format("-0x1p{}", value_bits_of(to)) : "0", otherwise);
}

// NaN becomes 0, and the rest is clamped to what converts without overflow.
std::string truncate_vector(Prelude& prelude, Shape from, Shape to) {
  const int bits = value_bits_of(to.type);
  const int precision = from.lane_bytes == 4 ? 24 : 53;
  const double limit = std::ldexp(1, bits);
  const auto number = [&](double value) { return fmt::format("{}({:a})", splat(prelude, from), value); };
  const std::string raised =
      fmt::format("{}({}({}(a, a), a, {}), {})", operation(prelude, Op::Greater, from),
                  operation(prelude, Op::Select, from), operation(prelude, Op::Equal, from), number(0),
                  number(is_signed_integer(to.type) ? -limit : 0));
  const std::string body = fmt::format(
      "{} raised = {};\n$T r = __builtin_convertvector({}(raised, {}), $T);\n", prelude.type(from), raised,
      operation(prelude, Op::Lesser, from), number(limit - std::ldexp(1, std::max(bits - precision, 0))));
  if (bits <= precision) return body + "return r;";
  return body + fmt::format("return r | (($T)(raised >= {}) & {});", number(limit),
                            (u64{1} << (bits - precision)) - 1);
}

std::string round_vector_to_half(Prelude& prelude, Shape from, DType type) {
  if (type == DType::F16) {
    return prelude.is_x86() ? "return $X_cvtph_ps($X_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));"
                            : "return vcvt_f32_f16(vcvt_f16_f32(a));";
  }
  const Shape single = from.as(DType::F32);
  return fmt::format(
      "$U bits = ($U)a;\n$U rounded = bits + 0x7fff + (bits >> 16 & 1);\n"
      "return ($T)(($U){}({}(a, a), ($T)rounded, ($T)(bits | 0x400000)) & 0xffff0000u);",
      operation(prelude, Op::Select, single), operation(prelude, Op::Equal, single));
}

// Empty if there is no way better than lane by lane.
std::string convert_vector(Prelude& prelude, Shape from, Shape to) {
  const bool is_from_bool = from.type == DType::Bool;
  if (is_from_bool && to.type != DType::Bool) {
    const bool is_resized = prelude.has_bool_widths() && from.lane_bytes != to.lane_bytes;
    return fmt::format("return {0}({1}, {2}(1), {2}(0));", operation(prelude, Op::Select, to),
                       is_resized ? conversion(prelude, from, to.as(DType::Bool)) + "(a)" : "a",
                       splat(prelude, to));
  }
  if (to.type == DType::Bool && !is_from_bool) {
    return fmt::format("return {}(a, {}(0));", operation(prelude, Op::NotEqual, from), splat(prelude, from));
  }
  if (from.is_padded() != to.is_padded()) return "";
  if (is_float(to.type) && bytes_of(to.type) == 2) {
    if (from.type == DType::F32) return round_vector_to_half(prelude, from, to.type);
    if (bytes_of(from.type) >= 4) return "";
    const Shape single = from.as(DType::F32);
    return fmt::format("return {}({}(a));", conversion(prelude, single, to),
                       conversion(prelude, from, single));
  }
  if (is_float(from.type) && !is_float(to.type))
    return from.lane_bytes < to.lane_bytes ? "" : truncate_vector(prelude, from, to);
  const std::string converted = "__builtin_convertvector(a, $T)";
  return fmt::format("return {};",
                     is_integer(to.type) && bytes_of(to.type) < 4 ? wrapped(to, converted) : converted);
}

}  // namespace

std::string conversion(Prelude& prelude, Shape from, Shape to) {
  return prelude.function(fmt::format("convert_{}_to", prelude.type(from)), to, [&]() -> Prelude::Definition {
    std::string body = prelude.is_plain() ? "" : convert_vector(prelude, from, to);
    if (body.empty())
      body = prelude.each_lane(to, converted_lane(prelude, prelude.lane("a", from), from.type, to.type));
    return {"$T", prelude.type(from) + " a", body};
  });
}

std::string bitcast(Prelude& prelude, Shape from, Shape to) {
  return prelude.function(fmt::format("bitcast_{}_to", prelude.type(from)), to, [&]() -> Prelude::Definition {
    return {"$T", prelude.type(from) + " a",
            prelude.is_plain() ? "$T r; memcpy(&r, &a, sizeof r); return r;" : "return ($T)a;"};
  });
}

std::string element_load(Prelude& prelude, DType type) {
  std::string value = type == DType::Bool ? "x != 0" : "x";
  if (type == DType::BF16) value = fmt::format("{}((uint32_t)x << 16)", from_bits(prelude, DType::F32));
  if (type == DType::F16) {
    value = fmt::format(
        "(x & 0x8000 ? -1.0f : 1.0f) * ((x & 0x7c00) == 0 ? (x & 0x3ff) * 0x1p-24f\n"
        "      : {}(((x & 0x7fffu) << 13) + ((x & 0x7c00) == 0x7c00 ? 0x70000000 : 0x38000000)))",
        from_bits(prelude, DType::F32));
  }
  const std::string name = fmt::format("load_{}", name_of(type));
  return prelude.once(name,
                      prelude.expand(fmt::format("KIRSCH_INLINE $E {}(uint64_t at) {{\n  $M x;\n  memcpy(&x, "
                                                 "KIRSCH_AT(at), sizeof x);\n  return {};\n}}\n",
                                                 name, value),
                                     {type, 2, lane_bytes_of(type)}));
}

std::string element_store(Prelude& prelude, DType type) {
  std::string lines = "$M x = ($M)value;";
  if (is_float(type) && bytes_of(type) == 2) {
    lines = fmt::format("uint32_t bits = {}(value);\n  ",
                        reinterpretation(prelude, "bits_of_f32", DType::F32, DType::U32));
    // The value is already one that the type has.
    lines += type == DType::BF16 ? "$M x = ($M)(bits >> 16);"
                                 : "uint32_t rest = bits & 0x7fffffff;\n"
                                   "  $M x = ($M)((bits >> 16 & 0x8000) | (rest < 0x38800000 ? "
                                   "(uint32_t)(fabsf(value) * 0x1p24f)\n"
                                   "      : (rest - (rest >= 0x7f800000 ? 0x70000000 : 0x38000000)) >> 13));";
  }
  const std::string name = fmt::format("store_{}", name_of(type));
  return prelude.once(name, prelude.expand(fmt::format("KIRSCH_INLINE void {}(uint64_t at, $E value) {{\n  "
                                                       "{}\n  memcpy(KIRSCH_AT(at), &x, sizeof x);\n}}\n",
                                                       name, lines),
                                           {type, 2, lane_bytes_of(type)}));
}

std::string literal(Prelude& prelude, u64 bits, DType type) {
  if (is_signed_integer(type)) return integer_literal(to_integer(bits, type));
  if (!is_float(type)) return fmt::format("{}{}", bits, bits >> 31 == 0 ? "" : "u");
  const double value = to_double(bits, type);
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "-INFINITY";
  if (std::isnan(value))
    return bytes_of(type) == 2 ? "NAN" : fmt::format("{}({:#x}u)", from_bits(prelude, type), bits);
  return type == DType::F64 ? fmt::format("{:#}", value) : fmt::format("{:#}f", static_cast<float>(value));
}

}  // namespace kirsch::core::c
