#include "emit/c/operations.h"

#include <array>

#include "ir/library.h"

namespace kirsch::core::c {
namespace {

// A C expression, or nothing if there is no way better than lane by lane.
using Recipe = std::optional<std::string>;

bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }

int arity_of(Op op) {
  if (op == Op::MultiplyAdd || op == Op::Select) return 3;
  return op == Op::Not || (op >= Op::Negate && op <= Op::Sqrt) || (op >= Op::Floor && op <= Op::Trunc) ? 1
                                                                                                       : 2;
}

// Empty if C has none.
std::string_view sign_of(Op op) {
  // clang-format off
  switch (op) {
    case Op::Add: return "+";
    case Op::Subtract: return "-";
    case Op::Multiply: return "*";
    case Op::Divide: return "/";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return "^";
    case Op::Equal: return "==";
    case Op::NotEqual: return "!=";
    case Op::Less: return "<";
    case Op::LessEqual: return "<=";
    default: return "";
  }
  // clang-format on
}

// The templates for a lane have {0}, {1} and {2} for the arguments.
std::string float_lane(Op op, Shape shape) {
  const std::string_view suffix = shape.lane_bytes == 4 ? "f" : "";
  // clang-format off
  switch (op) {
    case Op::MultiplyAdd: return fmt::format("fma{}({{0}}, {{1}}, {{2}})", suffix);
    case Op::Negate: return "-{0}";
    case Op::Abs: return fmt::format("fabs{}({{0}})", suffix);
    case Op::Minimum: return "{0} < {1} || {0} != {0} ? {0} : {1}";
    case Op::Maximum: return "{0} > {1} || {0} != {0} ? {0} : {1}";
    case Op::Lesser: return "{0} < {1} ? {0} : {1}";
    case Op::Greater: return "{0} > {1} ? {0} : {1}";
    case Op::Round: return fmt::format("rint{}({{0}})", suffix);
    case Op::Scale: return fmt::format("fabs{0}({{1}}) <= 4096 ? ldexp{0}({{0}}, (int){{1}}) : {{1}}", suffix);
    default: return fmt::format("{}{}({{0}})", name_of(op), suffix);
  }
  // clang-format on
}

std::string integer_lane(Op op, Shape shape) {
  const bool is_signed = is_signed_integer(shape.type);
  switch (op) {
    case Op::Negate:
      return "($M)(0 - ($u){0})";
    case Op::Not:
      return "($M)~{0}";
    case Op::Abs:
      return is_signed ? "{0} < 0 ? ($M)(0 - ($u){0}) : {0}" : "{0}";
    case Op::Minimum:
      return "{0} < {1} ? {0} : {1}";
    case Op::Maximum:
      return "{0} > {1} ? {0} : {1}";
    case Op::FloorDivide:
      if (!is_signed) return "{1} == 0 ? 0 : {0} / {1}";
      return "{1} == 0 ? 0 : {1} == -1 ? ($M)(0 - ($u){0}) : {0} / {1} - ({0} % {1} != 0 && ({0} ^ {1}) < 0)";
    case Op::Modulo:
      if (!is_signed) return "{1} == 0 ? 0 : {0} % {1}";
      return "{1} == 0 || {1} == -1 ? 0 : {0} % {1} + ({0} % {1} != 0 && ({0} ^ {1}) < 0 ? {1} : 0)";
    case Op::ShiftLeft:
      return "($u){1} < $W ? ($M)(($u){0} << {1}) : 0";
    case Op::ShiftRight:
      return is_signed ? "{0} >> (($u){1} < $W ? {1} : $W - 1)" : "($u){1} < $W ? {0} >> {1} : 0";
    case Op::Multiply:
      // Two uint16_t would be multiplied as int, and overflow.
      return shape.has_narrow_lanes() ? "($M)((uint32_t){0} * (uint32_t){1})" : "($M)(($u){0} * ($u){1})";
    case Op::MultiplyHigh:
      return "($M)((uint32_t){0} * (uint32_t){1} >> 16)";
    case Op::AddHalves:
      return "($M)(((($u){0} + ($u){1}) & 0xffff) | ((($u){0} >> 16) + (($u){1} >> 16)) << 16)";
    default:
      return sign_of(op).empty() ? "{0}" : fmt::format("($M)(($u){{0}} {} ($u){{1}})", sign_of(op));
  }
}

std::string lane_template(Op op, Shape shape) {
  if (op == Op::Select) return "{0} ? {1} : {2}";
  if (op == Op::Not && shape.type == DType::Bool) return "!{0}";
  if (is_integer(shape.type) && !is_comparison(op)) return integer_lane(op, shape);
  if (!sign_of(op).empty()) return fmt::format("{{0}} {} {{1}}", sign_of(op));
  return shape.type == DType::Bool ? "{0}" : float_lane(op, shape);
}

Recipe bool_recipe(Op op) {
  // clang-format off
  switch (op) {
    case Op::Not: return "($T)~a";
    case Op::Select: return "($T)((a & b) | (~a & c))";
    case Op::Equal: return "($T)~(a ^ b)";
    case Op::NotEqual: return "a ^ b";
    case Op::Less: return "($T)(~a & b)";
    case Op::LessEqual: return "($T)(~a | b)";
    default: return arity_of(op) == 1 ? "a" : fmt::format("a {} b", sign_of(op));
  }
  // clang-format on
}

Recipe comparison_recipe(const Prelude& prelude, Op op, Shape shape) {
  if (prelude.isa() != Isa::Avx512) return fmt::format("($B)(a {} b)", sign_of(op));
  const int which = static_cast<int>(op) - static_cast<int>(Op::Equal);
  if (is_float(shape.type)) {
    return fmt::format("$X_cmp_$P_mask(($F)a, ($F)b, _CMP_{})",
                       std::array{"EQ_OQ", "NEQ_UQ", "LT_OQ", "LE_OQ"}[which]);
  }
  return fmt::format("$X_cmp{}_$J_mask(($I)a, ($I)b)", std::array{"eq", "neq", "lt", "le"}[which]);
}

Recipe select_recipe(const Prelude& prelude, Shape shape) {
  if (prelude.is_x86() && shape.has_narrow_lanes()) {
    return prelude.isa() == Isa::Avx512 ? "($T)$X_mask_blend_epi$W(a, ($I)c, ($I)b)"
                                        : "($T)$X_blendv_epi8(($I)c, ($I)b, ($I)a)";
  }
  if (prelude.isa() == Isa::Avx512) return "($T)$X_mask_blend_$P(a, ($F)c, ($F)b)";
  if (prelude.isa() == Isa::Avx2) return "($T)$X_blendv_$P(($F)c, ($F)b, ($F)a)";
  return "($T)((a & ($B)b) | (~a & ($B)c))";
}

// The lesser or the greater of a and b, or b if they are not ordered.
std::string choose_by_less(Prelude& prelude, Shape shape, bool is_lesser) {
  return fmt::format("{}({}({}), a, b)", operation(prelude, Op::Select, shape),
                     operation(prelude, Op::Less, shape), is_lesser ? "a, b" : "b, a");
}

// a * 2^floor(b / 2) * 2^ceil(b / 2). The sum leaves b and twice the bias in a lane's low bits, and half of
// that is the first factor's exponent field.
std::string scale_in_two_steps(Prelude& prelude, Shape shape) {
  return prelude.function("scale_in_two_steps", shape, [&]() -> Prelude::Definition {
    return {"$T", "$T a, $T b",
            fmt::format("$U fields = ($U)(b + ($E)(0x1p{0} + 2 * {1}));\n"
                        "$U first = fields << ({0} - 1) & ~($u)0 << {0};\n"
                        "return a * ($T)first * ($T)((fields << {0}) - first);",
                        shape.lane_bytes == 4 ? 23 : 52, shape.lane_bytes == 4 ? 127 : 1023)};
  });
}

Recipe x86_float_recipe(const Prelude& prelude, Op op) {
  const bool is_avx512 = prelude.isa() == Isa::Avx512;
  const std::string_view extreme = op == Op::Minimum || op == Op::Lesser ? "min" : "max";
  if (op == Op::MultiplyAdd) return "$X_fmadd_$P(a, b, c)";
  if (op == Op::Sqrt) return "$X_sqrt_$P(a)";
  if (op == Op::Scale) return "$X_scalef_$P(a, b)";
  if (op == Op::Lesser || op == Op::Greater) return fmt::format("$X_{}_$P(a, b)", extreme);
  if (op == Op::Minimum || op == Op::Maximum) {
    // The instructions give their second argument if either is NaN.
    return is_avx512 ? fmt::format("$X_mask_{}_$P(a, $X_cmp_$P_mask(a, a, _CMP_ORD_Q), a, b)", extreme)
                     : fmt::format("$X_or_$P($X_{}_$P(b, a), $X_cmp_$P(b, b, _CMP_UNORD_Q))", extreme);
  }
  constexpr std::array directions = {"NEG_INF", "POS_INF", "NEAREST_INT", "ZERO"};
  return fmt::format("$X_round{}_$P(a, _MM_FROUND_TO_{} | _MM_FROUND_NO_EXC)", is_avx512 ? "scale" : "",
                     directions.at(static_cast<int>(op) - static_cast<int>(Op::Floor)));
}

Recipe neon_float_recipe(Prelude& prelude, Op op, Shape shape) {
  if (op == Op::MultiplyAdd) return "vfmaq_$Q(c, a, b)";
  if (op == Op::Sqrt) return "vsqrtq_$Q(a)";
  if (op == Op::Lesser || op == Op::Greater) return choose_by_less(prelude, shape, op == Op::Lesser);
  if (op == Op::Minimum || op == Op::Maximum)
    return fmt::format("v{}q_$Q(a, b)", op == Op::Minimum ? "min" : "max");
  constexpr std::array directions = {"m", "p", "n", ""};
  return fmt::format("vrnd{}q_$Q(a)", directions.at(static_cast<int>(op) - static_cast<int>(Op::Floor)));
}

Recipe float_recipe(Prelude& prelude, Op op, Shape shape) {
  if (!sign_of(op).empty()) return fmt::format("a {} b", sign_of(op));
  if (op == Op::Negate) return "-a";
  if (op == Op::Abs) return "($T)(($U)a & INT$W_MAX)";
  if (op == Op::Scale && prelude.isa() != Isa::Avx512) return scale_in_two_steps(prelude, shape) + "(a, b)";
  return prelude.is_x86() ? x86_float_recipe(prelude, op) : neon_float_recipe(prelude, op, shape);
}

Recipe integer_recipe(Prelude& prelude, Op op, Shape shape) {
  const bool is_signed = is_signed_integer(shape.type);
  const std::string_view extreme = op == Op::Minimum ? "min" : "max";
  switch (op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
      return wrapped(shape, fmt::format("($U)a {} ($U)b", sign_of(op)));
    case Op::Negate:
      return wrapped(shape, "-($U)a");
    case Op::Not:
      return wrapped(shape, "~a");
    case Op::Abs:
      if (!is_signed) return "a";
      return fmt::format("{}(a, {}(a))", operation(prelude, Op::Maximum, shape),
                         operation(prelude, Op::Negate, shape));
    case Op::Minimum:
    case Op::Maximum:
      if (shape.lane_bytes == 8 && prelude.isa() != Isa::Avx512)
        return choose_by_less(prelude, shape, op == Op::Minimum);
      return prelude.is_x86() ? fmt::format("($T)$X_{}_$J(($I)a, ($I)b)", extreme)
                              : fmt::format("($T)v{}q_$Q(($V)a, ($V)b)", extreme);
    case Op::ShiftLeft:
      return wrapped(shape, "(($U)a << (($U)b & ($W - 1))) & ($U)(($U)b < $W)");
    case Op::ShiftRight:
      return is_signed ? "a >> ((b | ($T)(($U)b >= $W)) & ($W - 1))"
                       : "(a >> (b & ($W - 1))) & ($T)(($U)b < $W)";
    case Op::AddHalves:
      return prelude.is_x86() ? "($T)$X_add_epi16(($I)a, ($I)b)"
                              : "($T)vaddq_u16((uint16x8_t)a, (uint16x8_t)b)";
    case Op::MultiplyHigh:
      if (prelude.is_x86()) return "($T)$X_mulhi_epu16(($I)a, ($I)b)";
      if (shape.is_extended()) return "($T)(($U)a * ($U)b >> 16)";
      return "vuzp2q_u16(($V)vmull_u16(vget_low_u16(a), vget_low_u16(b)), ($V)vmull_high_u16(a, b))";
    case Op::FloorDivide:
    case Op::Modulo:
      return std::nullopt;
    default:
      return arity_of(op) == 1 ? "a" : fmt::format("a {} b", sign_of(op));
  }
}

Recipe recipe_for(Prelude& prelude, Op op, Shape shape) {
  if (prelude.is_plain()) return std::nullopt;
  if (shape.type == DType::Bool) return bool_recipe(op);
  if (op == Op::Select) return select_recipe(prelude, shape);
  if (is_comparison(op)) return comparison_recipe(prelude, op, shape);
  return is_float(shape.type) ? float_recipe(prelude, op, shape) : integer_recipe(prelude, op, shape);
}

}  // namespace

std::string wrapped(Shape shape, std::string_view expression) {
  if (!shape.is_extended()) return fmt::format("($T)({})", expression);
  const int bits = 8 * bytes_of(shape.type);
  if (is_signed_integer(shape.type))
    return fmt::format("($T)(($U)({0}) << {1}) >> {1}", expression, (8 * shape.lane_bytes) - bits);
  return fmt::format("($T)({}) & {:#x}", expression, (1 << bits) - 1);
}

std::string operation(Prelude& prelude, Op op, Shape shape) {
  if (shape.type == DType::Bool && (op == Op::Add || op == Op::Maximum)) op = Op::Or;
  if (shape.type == DType::Bool && (op == Op::Multiply || op == Op::Minimum)) op = Op::And;
  return prelude.function(name_of(op), shape, [&]() -> Prelude::Definition {
    const Shape first = op == Op::Select ? shape.as(DType::Bool) : shape;
    const std::string parameters =
        prelude.type(first) + std::array{" a", " a, $T b", " a, $T b, $T c"}[arity_of(op) - 1];
    const std::string result = is_comparison(op) ? "$B" : "$T";
    if (const Recipe recipe = recipe_for(prelude, op, shape))
      return {result, parameters, fmt::format("return {};", *recipe)};
    const std::string lane = fmt::format(fmt::runtime(lane_template(op, shape)), prelude.lane("a", first),
                                         prelude.lane("b", shape), prelude.lane("c", shape));
    return {result, parameters, prelude.each_lane(is_comparison(op) ? shape.as(DType::Bool) : shape, lane)};
  });
}

std::string library_call(Prelude& prelude, Op callee, Shape shape) {
  const ir::LibraryFunction& function = *ir::library_function(callee);
  const std::string parameters = "$B is_needed, $T a, $T b, $T otherwise";
  const std::string slow =
      prelude.function(fmt::format("call_{}", function.c_name), shape, [&]() -> Prelude::Definition {
        const bool is_binary = function.binary != nullptr;
        const std::string lane =
            fmt::format("{} ? ($E){}({}{}) : {}", prelude.lane("is_needed", shape.as(DType::Bool)),
                        function.c_name, prelude.lane("a", shape),
                        is_binary ? ", " + prelude.lane("b", shape) : "", prelude.lane("otherwise", shape));
        return {"$T", parameters, (is_binary ? "" : "(void)b;\n") + prelude.each_lane(shape, lane), true};
      });
  return prelude.function(fmt::format("library_{}", function.c_name), shape, [&]() -> Prelude::Definition {
    return {"$T", parameters,
            fmt::format("return {}(is_needed) ? {}(is_needed, a, b, otherwise) : otherwise;",
                        any_lane(prelude, shape.as(DType::Bool)), slow)};
  });
}

std::string splat(Prelude& prelude, Shape shape) {
  return prelude.function("splat", shape, [&]() -> Prelude::Definition {
    if (shape.type == DType::Bool) {
      return {"$T", "int x",
              prelude.is_plain() ? prelude.each_lane(shape, "x") : "return ($T)(($T){0} - ($E)(x != 0));"};
    }
    std::string lanes = "x";
    for (int i = 1; i < (prelude.is_plain() ? shape.lanes : shape.bytes() / shape.lane_bytes); ++i)
      lanes += ", x";
    return {"$T", "$E x", fmt::format("return ($T){{{}}};", prelude.is_plain() ? "{" + lanes + "}" : lanes)};
  });
}

std::string any_lane(Prelude& prelude, Shape shape) {
  KIRSCH_CHECK(!shape.has_narrow_lanes());
  return prelude.function("any", shape, [&]() -> Prelude::Definition {
    std::string test = prelude.lane("a", shape, "0");
    for (int i = 1; i < shape.lanes; ++i) test += " | " + prelude.lane("a", shape, std::to_string(i));
    if (prelude.is_x86()) {
      test = fmt::format("{} & {:#x}", prelude.is_bit_mask(shape) ? "a" : "$X_movemask_$P(($F)a)",
                         (1 << shape.lanes) - 1);
    } else if (prelude.isa() == Isa::Neon && !shape.is_padded()) {
      test = "vmaxvq_u32((uint32x4_t)a)";
    }
    return {"int", "$T a", fmt::format("return ({}) != 0;", test)};
  });
}

}  // namespace kirsch::core::c
