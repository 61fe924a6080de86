#include "front/operations.h"

#include "front/complex_rules.h"
#include "front/promotion.h"
#include "front/rules.h"
#include "front/unwrapped_sums.h"

namespace kirsch::core {
namespace {

// Next to a float, a read stays narrow: as an i32, it would turn an f32 into an f64.
void widen(ValueBuilder& values, const Function& function, std::span<Value> arguments) {
  if (std::ranges::none_of(arguments, &Value::widens)) return;
  const bool is_logic = function.rule == Typing::Bitwise && common_type(arguments) == DType::Bool &&
                        function.op != Op::ShiftLeft && function.op != Op::ShiftRight;
  const auto is_strong_float = [](const Value& value) { return !value.is_weak && is_float(value.type); };
  if (is_logic || std::ranges::any_of(arguments, is_strong_float)) return;
  for (Value& value : arguments) {
    if (value.widens) value = values.convert(value, DType::I32);
  }
}

// Values of literals stay so among themselves. Beside any other they are f32s, of full precision if that is
// an f64. Returns whether the result is of literals, if it is a float.
bool meet_literal_lets(ValueBuilder& values, std::span<Value> arguments) {
  if (std::ranges::none_of(arguments, &Value::is_of_literals)) return false;
  if (std::ranges::all_of(arguments,
                          [](const Value& value) { return value.is_weak || value.is_of_literals; }))
    return true;
  DType type = DType::F32;
  for (const Value& value : arguments) {
    if (!value.is_weak) type = promote(type, value.type);
  }
  for (Value& value : arguments) {
    if (value.is_of_literals && value.is_weak) value = values.convert(value, type);
  }
  return false;
}

}  // namespace

Value apply_function(ValueBuilder& values, const Function& function, std::span<Value> arguments) {
  if (std::ranges::any_of(arguments, is_complex, &Value::type))
    return apply_to_complex(values, function, arguments);
  if (function.rule == Typing::FromParts) return apply_rule(values, function, arguments);
  const bool is_of_literals = meet_literal_lets(values, typed_arguments(function, arguments));
  widen(values, function, typed_arguments(function, arguments));
  const bool has_sum =
      std::ranges::any_of(arguments, [](const Value& value) { return value.unwrapped != no_node; });
  Value result =
      has_sum ? apply_to_sums(values, function, arguments) : apply_rule(values, function, arguments);
  if (!is_of_literals) return result;
  if (!is_float(result.type)) return values.settle(result);
  result.is_of_literals = true;
  return result;
}

Value call(ValueBuilder& values, const Function& function, std::span<Value> arguments) {
  Value result = apply_function(values, function, arguments);
  // NumPy's functions return its own scalars, where operators on Python's, and `.real`, return Python's.
  const bool takes_part = is_complex(arguments[0].type) &&
                          (function.rule == Typing::RealPart || function.rule == Typing::ImaginaryPart);
  return values.dialect() == Dialect::NumPy && function.precedence == 0 && !takes_part ? values.settle(result)
                                                                                       : result;
}

Value call(ValueBuilder& values, std::string_view symbol, Value a, Value b) {
  std::array arguments = {std::move(a), std::move(b)};
  return call(values, *find_operator(symbol, 2), arguments);
}

Value where(ValueBuilder& values, Value condition, Value a, Value b) {
  const Function function{"where", 3, Typing::Where};
  std::array arguments = {std::move(condition), std::move(a), std::move(b)};
  return apply_function(values, function, arguments);
}

}  // namespace kirsch::core
