#include "math/function_cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "interpret/evaluate.h"
#include "math/expand.h"

namespace kirsch::core {
namespace {

constexpr auto all_function_cases = std::to_array<FunctionCase>({
    {Op::Exp, 1, 80},     {Op::Expm1, 1, 4},         {Op::Sigmoid, 1, 20},      {Op::Tanh, 1, 10},
    {Op::Sinh, 1, 4},     {Op::Cosh, 1, 4},          {Op::Erf, 1, 6},           {Op::Gelu, 1, 10},
    {Op::Log, 1, 4},      {Op::Log2, 1, 4},          {Op::Log10, 1, 4},         {Op::Log1p, 1, 2},
    {Op::Arcsinh, 1, 2},  {Op::Arccosh, 1, 2},       {Op::Arctanh, 1, 1},       {Op::Sin, 1, 20},
    {Op::Cos, 1, 20},     {Op::Sin, 1, 20, Op::Cos}, {Op::Cos, 1, 20, Op::Sin}, {Op::Tan, 1, 20},
    {Op::Arcsin, 1, 1},   {Op::Arccos, 1, 1},        {Op::Arctan, 1, 3},        {Op::Rsqrt, 1, 4},
    {Op::Sign, 1, 1},     {Op::Power, 2, 10},        {Op::Arctan2, 2, 4},       {Op::Hypot, 2, 4},
    {Op::CopySign, 2, 1}, {Op::Fmod, 2, 100},        {Op::Modulo, 2, 100},      {Op::FloorDivide, 2, 100},
    {Op::Exp2, 1, 160},   {Op::Cbrt, 1, 30},         {Op::Erfc, 1, 28},
});

struct FloatFormat {
  int precision;
  int lowest_exponent;  // Of a normal number.
};

FloatFormat float_format_of(DType type) {
  return type == DType::F32 ? FloatFormat{24, -126} : FloatFormat{53, -1022};
}

// Where some function changes method, overflows or underflows.
std::vector<double> landmarks_of(DType type) {
  const auto [precision, lowest] = float_format_of(type);
  constexpr double ln2 = std::numbers::ln2;
  return {0.5,
          1,
          2,
          3,
          std::numbers::sqrt2,
          std::numbers::sqrt2 / 2,
          ln2 / 2,
          ln2 / 4,
          std::numbers::pi / 2,
          lowest * ln2,
          (lowest - precision) * ln2,
          (2 - lowest) * ln2,
          (3 - lowest) * ln2,
          0x1p17,
          0x1p32,
          0x1p60,
          std::ldexp(1, precision)};
}

double random_magnitude(Random& random, int low_exponent, int high_exponent) {
  return std::ldexp(1 + random.fraction(), static_cast<int>(random.between(low_exponent, high_exponent)));
}

double random_argument(Random& random, double reach, DType type) {
  const double sign = random.chance(0.5) ? 1 : -1;
  const double nudge =
      1 + (random.pick({-1, 1}) * random_magnitude(random, -float_format_of(type).precision, -3));
  switch (random.between(0, 7)) {
    case 0:
      return to_double(random.bits() >> (64 - (8 * bytes_of(type))), type);
    case 1:
      return sign * random_magnitude(random, -30, 34);
    case 2:
      return sign * nudge * random.pick(landmarks_of(type));
    case 3:
      return sign * nudge * std::floor(random_magnitude(random, 0, 31)) * std::numbers::pi / 4;
    default:
      return sign * reach * random.fraction();
  }
}

}  // namespace

std::span<const FunctionCase> function_cases() { return all_function_cases; }

std::string name_of(const FunctionCase& function) {
  const std::string name(name_of(function.op));
  return function.companion ? fmt::format("{}_with_{}", name, name_of(*function.companion)) : name;
}

Formula expanded_formula(const FunctionCase& function, DType type) {
  NodeBuilder nodes;
  const NodeId x = nodes.read(0, type);
  const NodeId y = function.argument_count == 2 ? nodes.read(1, type) : no_node;
  Formula formula;
  formula.results.push_back(nodes.apply(function.op, type, x, y));
  if (function.companion) formula.results.push_back(nodes.apply(*function.companion, type, x));
  formula.nodes = nodes.nodes();
  formula = expand_functions(formula);
  formula.results.resize(1);
  return remove_dead_nodes(formula);
}

std::vector<Arguments> special_arguments(const FunctionCase& function, DType type) {
  const u64 infinity = bits_of(HUGE_VAL, type);
  const u64 smallest_normal = bits_of(std::ldexp(1, float_format_of(type).lowest_exponent), type);
  std::vector<u64> values = {
      0, 1, smallest_normal - 1, smallest_normal, infinity - 1, infinity, bits_of(NAN, type)};
  for (const double value : {1e-30, 1e-20, 0.5, 1.0, 2.0, 3.0, 10.5, 100.0, 200.0, 1e4, 1e20}) {
    values.push_back(bits_of(value, type));
  }
  if (function.argument_count == 1) {
    for (const double landmark : landmarks_of(type)) {
      for (const int step : {-1, 0, 1}) values.push_back(bits_of(std::abs(landmark), type) + step);
    }
  }
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(values[i] | bits_of(-0.0, type));
  std::vector<Arguments> arguments;
  for (const u64 x : values) {
    if (function.argument_count == 1) {
      arguments.push_back({x, 0});
    } else {
      for (const u64 y : values) arguments.push_back({x, y});
    }
  }
  return arguments;
}

Arguments random_arguments(Random& random, const FunctionCase& function, DType type) {
  double x = random_argument(random, function.reach, type);
  if (function.argument_count == 1) return {bits_of(x, type), 0};
  double y = random_argument(random, function.reach, type);
  if (function.op == Op::Power && random.chance(0.7)) {
    // Spread the results over the whole range.
    const auto [precision, lowest] = float_format_of(type);
    y = (2 * random.fraction() - 1) * (precision - lowest) / std::log2(std::abs(x));
    if (x < 0) y = std::round(y);
  } else if (random.chance(0.2)) {
    y = x * random.pick({-4, 4}) * random.fraction();
  } else if (random.chance(0.2)) {
    x = to_double(bits_of(y, type), type) * std::floor(random_magnitude(random, 0, 55));
  }
  return {bits_of(x, type), bits_of(y, type)};
}

double smallest_error_unit(Op op, DType type) {
  if (op != Op::Gelu) return 0;
  return (type == DType::F32 ? 1e-6 : 1e-15) / error_bound_ulp;
}

double error_in_ulp(Op op, DType type, Arguments arguments, u64 result) {
  const double actual = to_double(result, type);
  // These are defined by their steps in the type itself, and leave no room for error.
  if (op == Op::Fmod || op == Op::Modulo || op == Op::FloorDivide) {
    const u64 expected = evaluate(op, type, type, {arguments[0], arguments[1]});
    return result == expected || (std::isnan(actual) && std::isnan(to_double(expected, type))) ? 0 : HUGE_VAL;
  }
  const long double exact = evaluate_real(op, to_double(arguments[0], type), to_double(arguments[1], type));
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  if (std::signbit(exact) != std::signbit(actual)) return HUGE_VAL;
  if (std::isinf(actual)) return bits_of_real(exact, type) == result ? 0 : HUGE_VAL;
  const auto [precision, lowest] = float_format_of(type);
  if (std::isinf(exact) || (exact == 0 && actual != 0 && op != Op::Gelu)) return HUGE_VAL;
  const long double ulp = std::ldexp(1.0L, std::max(std::ilogb(exact), lowest) + 1 - precision);
  return static_cast<double>(std::abs(actual - exact) /
                             std::max<long double>(ulp, smallest_error_unit(op, type)));
}

bool is_subnormal(long double value, DType type) {
  // Processors take a short cut for a product far below the smallest subnormal.
  const int exponent = value == 0 || !std::isfinite(value) ? 0 : std::ilogb(value);
  return type == DType::F32 ? exponent < -126 && exponent > -160 : exponent < -1022 && exponent > -1090;
}

bool may_be_slow(Op op, DType type, Arguments arguments) {
  const double x = to_double(arguments[0], type);
  const double y = to_double(arguments[1], type);
  // Within a factor of 4 counts as subnormal.
  const auto is_small = [&](long double value) { return is_subnormal(value / 4, type); };
  const double result = to_double(evaluate(op, type, type, {arguments[0], arguments[1]}), type);
  if (is_small(x) || is_small(y) || is_small(result)) return true;
  if (op == Op::Sin || op == Op::Cos || op == Op::Tan) return std::abs(x) > 1e5;
  if (op == Op::Fmod || op == Op::Modulo || op == Op::FloorDivide) {
    return std::abs(x / y) > (type == DType::F32 ? 0x1p23 : 0x1p52) || is_small(std::fmod(x, y));
  }
  // A result on the edge between zero and the smallest subnormal.
  return is_small(evaluate_real(op, x, y) * 0x1p10);
}

std::string describe_call(const FunctionCase& function, DType type, Arguments arguments) {
  const std::string second =
      function.argument_count == 2 ? fmt::format(", {:a}", to_double(arguments[1], type)) : "";
  return fmt::format("{}({:a}{})", name_of(function), to_double(arguments[0], type), second);
}

}  // namespace kirsch::core
