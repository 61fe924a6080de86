#include "front/functions.h"

#include <algorithm>
#include <array>

namespace kirsch::core {
namespace {

constexpr auto operators = std::to_array<Function>({
    {"==", 2, Typing::Compare, Op::Equal, comparison_precedence},
    {"!=", 2, Typing::Compare, Op::NotEqual, comparison_precedence},
    {"<", 2, Typing::Compare, Op::Less, comparison_precedence},
    {"<=", 2, Typing::Compare, Op::LessEqual, comparison_precedence},
    {">", 2, Typing::CompareSwapped, Op::Less, comparison_precedence},
    {">=", 2, Typing::CompareSwapped, Op::LessEqual, comparison_precedence},
    {"|", 2, Typing::Bitwise, Op::Or, 2},
    {"^", 2, Typing::Bitwise, Op::Xor, 3},
    {"&", 2, Typing::Bitwise, Op::And, 4},
    {"<<", 2, Typing::Bitwise, Op::ShiftLeft, 5},
    {">>", 2, Typing::Bitwise, Op::ShiftRight, 5},
    {"+", 2, Typing::Arithmetic, Op::Add, 6},
    {"-", 2, Typing::Arithmetic, Op::Subtract, 6},
    {"*", 2, Typing::Arithmetic, Op::Multiply, 7},
    {"/", 2, Typing::Divide, Op::Divide, 7},
    {"//", 2, Typing::Arithmetic, Op::FloorDivide, 7},
    {"%", 2, Typing::Arithmetic, Op::Modulo, 7},
    {"**", 2, Typing::Arithmetic, Op::Power, power_precedence},
    {"+", 1, Typing::Identity, {}, 8},
    {"-", 1, Typing::Arithmetic, Op::Negate, 8},
    {"~", 1, Typing::Bitwise, Op::Not, 8},
});

constexpr auto named_functions = std::to_array<Function>({
    {"abs", 1, Typing::Arithmetic, Op::Abs},
    {"sign", 1, Typing::Arithmetic, Op::Sign},
    {"relu", 1, Typing::Arithmetic, Op::Relu},
    {"fmod", 2, Typing::Arithmetic, Op::Fmod},
    {"minimum", 2, Typing::Arithmetic, Op::Minimum},
    {"maximum", 2, Typing::Arithmetic, Op::Maximum},
    {"sqrt", 1, Typing::Floating, Op::Sqrt},
    {"rsqrt", 1, Typing::Floating, Op::Rsqrt},
    {"exp", 1, Typing::Floating, Op::Exp},
    {"expm1", 1, Typing::Floating, Op::Expm1},
    {"log", 1, Typing::Floating, Op::Log},
    {"log1p", 1, Typing::Floating, Op::Log1p},
    {"log2", 1, Typing::Floating, Op::Log2},
    {"log10", 1, Typing::Floating, Op::Log10},
    {"erf", 1, Typing::Floating, Op::Erf},
    {"sigmoid", 1, Typing::Floating, Op::Sigmoid},
    {"gelu", 1, Typing::Floating, Op::Gelu},
    {"sin", 1, Typing::Floating, Op::Sin},
    {"cos", 1, Typing::Floating, Op::Cos},
    {"tan", 1, Typing::Floating, Op::Tan},
    {"arcsin", 1, Typing::Floating, Op::Arcsin},
    {"arccos", 1, Typing::Floating, Op::Arccos},
    {"arctan", 1, Typing::Floating, Op::Arctan},
    {"sinh", 1, Typing::Floating, Op::Sinh},
    {"cosh", 1, Typing::Floating, Op::Cosh},
    {"tanh", 1, Typing::Floating, Op::Tanh},
    {"arcsinh", 1, Typing::Floating, Op::Arcsinh},
    {"arccosh", 1, Typing::Floating, Op::Arccosh},
    {"arctanh", 1, Typing::Floating, Op::Arctanh},
    {"arctan2", 2, Typing::Floating, Op::Arctan2},
    {"hypot", 2, Typing::Floating, Op::Hypot},
    {"copysign", 2, Typing::Floating, Op::CopySign},
    {"floor", 1, Typing::Rounding, Op::Floor},
    {"ceil", 1, Typing::Rounding, Op::Ceil},
    {"round", 1, Typing::Rounding, Op::Round},
    {"trunc", 1, Typing::Rounding, Op::Trunc},
    {"isnan", 1, Typing::IsNan},
    {"isinf", 1, Typing::IsInf},
    {"isfinite", 1, Typing::IsFinite},
    {"where", 3, Typing::Where},
    {"clip", 3, Typing::Clip},
    {"pow", 2, Typing::Arithmetic, Op::Power},
    {"exp2", 1, Typing::Floating, Op::Exp2},
    {"cbrt", 1, Typing::Floating, Op::Cbrt},
    {"erfc", 1, Typing::Floating, Op::Erfc},
    {"asin", 1, Typing::Floating, Op::Arcsin},
    {"acos", 1, Typing::Floating, Op::Arccos},
    {"atan", 1, Typing::Floating, Op::Arctan},
    {"atan2", 2, Typing::Floating, Op::Arctan2},
    {"asinh", 1, Typing::Floating, Op::Arcsinh},
    {"acosh", 1, Typing::Floating, Op::Arccosh},
    {"atanh", 1, Typing::Floating, Op::Arctanh},
    {"real", 1, Typing::RealPart},
    {"imag", 1, Typing::ImaginaryPart},
    {"conj", 1, Typing::Conjugate},
    {"angle", 1, Typing::Angle},
    {"complex", 2, Typing::FromParts},
    {"absolute", 1, Typing::Arithmetic, Op::Abs, 0, Dialect::NumPy},
    {"signbit", 1, Typing::SignBit, {}, 0, Dialect::NumPy},
    {"nextafter", 2, Typing::NextAfter, {}, 0, Dialect::NumPy},
    {"copy", 1, Typing::Identity, {}, 0, Dialect::NumPy},
    {"conjugate", 1, Typing::Conjugate, {}, 0, Dialect::NumPy},
    {"ones_like", 1, Typing::Ones, {}, 0, Dialect::NumPy},
});

constexpr std::array<std::string_view, 7> reducer_names = {"sum",    "prod",   "max", "min",
                                                           "argmax", "argmin", "mean"};

bool is_in(const Function& function, Dialect dialect) {
  return function.only_in.value_or(dialect) == dialect;
}

}  // namespace

const Function* find_function(std::string_view name, Dialect dialect) {
  const auto* found = std::ranges::find(named_functions, name, &Function::name);
  return found != named_functions.end() && is_in(*found, dialect) ? found : nullptr;
}

const Function* find_operator(std::string_view symbol, int arity) {
  for (const Function& function : operators) {
    if (function.arity == arity && function.name[0] == symbol[0] && function.name == symbol) return &function;
  }
  return nullptr;
}

std::vector<std::string_view> function_names(Dialect dialect) {
  std::vector<std::string_view> names;
  for (const Function& function : named_functions) {
    if (is_in(function, dialect)) names.push_back(function.name);
  }
  return names;
}

std::optional<Reducer> reducer_named(std::string_view name) {
  const auto* found = std::ranges::find(reducer_names, name);
  if (found == reducer_names.end()) return std::nullopt;
  return static_cast<Reducer>(found - reducer_names.begin());
}

std::string_view name_of(Reducer reducer) { return reducer_names.at(static_cast<std::size_t>(reducer)); }

}  // namespace kirsch::core
