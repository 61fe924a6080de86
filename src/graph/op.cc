#include "graph/op.h"

#include "base/error.h"

namespace kirsch::core {

std::string_view name_of(Op op) {
  // clang-format off
  switch (op) {
    case Op::Constant: return "constant";
    case Op::Read: return "read";
    case Op::Subscript: return "subscript";
    case Op::Reduced: return "reduced";
    case Op::Require: return "require";
    case Op::Convert: return "convert";
    case Op::Bitcast: return "bitcast";
    case Op::Add: return "add";
    case Op::Subtract: return "subtract";
    case Op::Multiply: return "multiply";
    case Op::Divide: return "divide";
    case Op::MultiplyAdd: return "multiply_add";
    case Op::Negate: return "negate";
    case Op::Abs: return "abs";
    case Op::Sqrt: return "sqrt";
    case Op::Minimum: return "minimum";
    case Op::Maximum: return "maximum";
    case Op::Lesser: return "lesser";
    case Op::Greater: return "greater";
    case Op::Floor: return "floor";
    case Op::Ceil: return "ceil";
    case Op::Round: return "round";
    case Op::Trunc: return "trunc";
    case Op::FloorDivide: return "floor_divide";
    case Op::Modulo: return "modulo";
    case Op::And: return "and";
    case Op::Or: return "or";
    case Op::Xor: return "xor";
    case Op::Not: return "not";
    case Op::ShiftLeft: return "shift_left";
    case Op::ShiftRight: return "shift_right";
    case Op::Equal: return "equal";
    case Op::NotEqual: return "not_equal";
    case Op::Less: return "less";
    case Op::LessEqual: return "less_equal";
    case Op::Select: return "select";
    case Op::Scale: return "scale";
    case Op::Library: return "library";
    case Op::Dot: return "dot";
    case Op::AddHalves: return "add_halves";
    case Op::WidenBytes: return "widen_bytes";
    case Op::MultiplyHigh: return "multiply_high";
    case Op::Sign: return "sign";
    case Op::CopySign: return "copysign";
    case Op::Rsqrt: return "rsqrt";
    case Op::Hypot: return "hypot";
    case Op::Power: return "power";
    case Op::Fmod: return "fmod";
    case Op::Exp: return "exp";
    case Op::Expm1: return "expm1";
    case Op::Log: return "log";
    case Op::Log1p: return "log1p";
    case Op::Log2: return "log2";
    case Op::Log10: return "log10";
    case Op::Erf: return "erf";
    case Op::Sigmoid: return "sigmoid";
    case Op::Relu: return "relu";
    case Op::Gelu: return "gelu";
    case Op::Sin: return "sin";
    case Op::Cos: return "cos";
    case Op::Tan: return "tan";
    case Op::Arcsin: return "arcsin";
    case Op::Arccos: return "arccos";
    case Op::Arctan: return "arctan";
    case Op::Arctan2: return "arctan2";
    case Op::Sinh: return "sinh";
    case Op::Cosh: return "cosh";
    case Op::Tanh: return "tanh";
    case Op::Arcsinh: return "arcsinh";
    case Op::Arccosh: return "arccosh";
    case Op::Arctanh: return "arctanh";
    case Op::Exp2: return "exp2";
    case Op::Cbrt: return "cbrt";
    case Op::Erfc: return "erfc";
  }
  // clang-format on
  KIRSCH_UNREACHABLE();
}

}  // namespace kirsch::core
