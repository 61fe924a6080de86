#include "front/functions.h"

#include <algorithm>
#include <array>

namespace kirsch::core {
namespace {

constexpr auto operators = std::to_array<Function>({
    {"==", 2, Rule::Compare, Op::Equal, comparison_precedence},
    {"!=", 2, Rule::Compare, Op::NotEqual, comparison_precedence},
    {"<", 2, Rule::Compare, Op::Less, comparison_precedence},
    {"<=", 2, Rule::Compare, Op::LessEqual, comparison_precedence},
    {">", 2, Rule::CompareSwapped, Op::Less, comparison_precedence},
    {">=", 2, Rule::CompareSwapped, Op::LessEqual, comparison_precedence},
    {"|", 2, Rule::Bitwise, Op::Or, 2},
    {"^", 2, Rule::Bitwise, Op::Xor, 3},
    {"&", 2, Rule::Bitwise, Op::And, 4},
    {"<<", 2, Rule::Bitwise, Op::ShiftLeft, 5},
    {">>", 2, Rule::Bitwise, Op::ShiftRight, 5},
    {"+", 2, Rule::Arithmetic, Op::Add, 6},
    {"-", 2, Rule::Arithmetic, Op::Subtract, 6},
    {"*", 2, Rule::Arithmetic, Op::Multiply, 7},
    {"/", 2, Rule::Divide, Op::Divide, 7},
    {"//", 2, Rule::Arithmetic, Op::FloorDivide, 7},
    {"%", 2, Rule::Arithmetic, Op::Modulo, 7},
    {"**", 2, Rule::Arithmetic, Op::Power, power_precedence},
    {"+", 1, Rule::Identity, {}, 8},
    {"-", 1, Rule::Arithmetic, Op::Negate, 8},
    {"~", 1, Rule::Bitwise, Op::Not, 8},
});

constexpr auto named_functions = std::to_array<Function>({
    {"abs", 1, Rule::Arithmetic, Op::Abs},
    {"sign", 1, Rule::Arithmetic, Op::Sign},
    {"relu", 1, Rule::Arithmetic, Op::Relu},
    {"fmod", 2, Rule::Arithmetic, Op::Fmod},
    {"minimum", 2, Rule::Arithmetic, Op::Minimum},
    {"maximum", 2, Rule::Arithmetic, Op::Maximum},
    {"sqrt", 1, Rule::Floating, Op::Sqrt},
    {"rsqrt", 1, Rule::Floating, Op::Rsqrt},
    {"exp", 1, Rule::Floating, Op::Exp},
    {"expm1", 1, Rule::Floating, Op::Expm1},
    {"log", 1, Rule::Floating, Op::Log},
    {"log1p", 1, Rule::Floating, Op::Log1p},
    {"log2", 1, Rule::Floating, Op::Log2},
    {"log10", 1, Rule::Floating, Op::Log10},
    {"erf", 1, Rule::Floating, Op::Erf},
    {"sigmoid", 1, Rule::Floating, Op::Sigmoid},
    {"gelu", 1, Rule::Floating, Op::Gelu},
    {"sin", 1, Rule::Floating, Op::Sin},
    {"cos", 1, Rule::Floating, Op::Cos},
    {"tan", 1, Rule::Floating, Op::Tan},
    {"arcsin", 1, Rule::Floating, Op::Arcsin},
    {"arccos", 1, Rule::Floating, Op::Arccos},
    {"arctan", 1, Rule::Floating, Op::Arctan},
    {"sinh", 1, Rule::Floating, Op::Sinh},
    {"cosh", 1, Rule::Floating, Op::Cosh},
    {"tanh", 1, Rule::Floating, Op::Tanh},
    {"arcsinh", 1, Rule::Floating, Op::Arcsinh},
    {"arccosh", 1, Rule::Floating, Op::Arccosh},
    {"arctanh", 1, Rule::Floating, Op::Arctanh},
    {"arctan2", 2, Rule::Floating, Op::Arctan2},
    {"hypot", 2, Rule::Floating, Op::Hypot},
    {"copysign", 2, Rule::Floating, Op::CopySign},
    {"floor", 1, Rule::Rounding, Op::Floor},
    {"ceil", 1, Rule::Rounding, Op::Ceil},
    {"round", 1, Rule::Rounding, Op::Round},
    {"trunc", 1, Rule::Rounding, Op::Trunc},
    {"isnan", 1, Rule::IsNan},
    {"isinf", 1, Rule::IsInf},
    {"isfinite", 1, Rule::IsFinite},
    {"where", 3, Rule::Where},
    {"clip", 3, Rule::Clip},
    {"pow", 2, Rule::Arithmetic, Op::Power},
    {"exp2", 1, Rule::Floating, Op::Exp2},
    {"cbrt", 1, Rule::Floating, Op::Cbrt},
    {"erfc", 1, Rule::Floating, Op::Erfc},
    {"asin", 1, Rule::Floating, Op::Arcsin},
    {"acos", 1, Rule::Floating, Op::Arccos},
    {"atan", 1, Rule::Floating, Op::Arctan},
    {"atan2", 2, Rule::Floating, Op::Arctan2},
    {"asinh", 1, Rule::Floating, Op::Arcsinh},
    {"acosh", 1, Rule::Floating, Op::Arccosh},
    {"atanh", 1, Rule::Floating, Op::Arctanh},
    {"real", 1, Rule::RealPart},
    {"imag", 1, Rule::ImaginaryPart},
    {"conj", 1, Rule::Conjugate},
    {"angle", 1, Rule::Angle},
    {"complex", 2, Rule::FromParts},
    {"absolute", 1, Rule::Arithmetic, Op::Abs, 0, Dialect::NumPy},
    {"signbit", 1, Rule::SignBit, {}, 0, Dialect::NumPy},
    {"nextafter", 2, Rule::NextAfter, {}, 0, Dialect::NumPy},
    {"copy", 1, Rule::Identity, {}, 0, Dialect::NumPy},
    {"conjugate", 1, Rule::Conjugate, {}, 0, Dialect::NumPy},
    {"ones_like", 1, Rule::Ones, {}, 0, Dialect::NumPy},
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
