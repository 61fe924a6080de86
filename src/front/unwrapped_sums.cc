#include "front/unwrapped_sums.h"

#include "front/operations.h"
#include "front/rules.h"

namespace kirsch::core {
namespace {

// An integer of up to 32 bits, as a weak one.
Value without_wrapping(ValueBuilder& values, const Value& value) {
  if (value.unwrapped != no_node) return {value.unwrapped, DType::I64, true};
  if (value.is_weak) return value;
  if (value.number() != nullptr) return Value::of({*value.number(), DType::I64});
  return {values.node_as(value, narrowest_type_for(values.range_of(value))), DType::I64, true};
}

NodeId node_of_weak(ValueBuilder& values, const Value& value) {
  return values.node_as(value, narrowest_type_for(values.range_of(value)));
}

}  // namespace

Value accumulate_both_ways(ValueBuilder& values, Op combine, const std::vector<int>& indices,
                           const Value& term) {
  Value result = accumulate(values, combine, indices, term);
  if (!is_integer(term.type) || term.is_weak || bytes_of(term.type) == 8) return result;
  const Value exact = accumulate(values, combine, indices, without_wrapping(values, term));
  if (values.range_of(exact).fits(term.type)) return result;
  result.unwrapped = node_of_weak(values, exact);
  const auto* node = std::get_if<NodeId>(&term.form);
  result.is_dot_product =
      bytes_of(term.type) == 4 && node != nullptr && values.nodes()[*node].op == Op::Multiply;
  return result;
}

Value apply_to_sums(ValueBuilder& values, const Function& function, std::span<Value> arguments) {
  Value result = apply_rule(values, function, arguments);
  const std::span<Value> typed = typed_arguments(function, arguments);
  const DType type = common_type(typed);
  const auto is_sum = [&](const Value& value) { return value.unwrapped != no_node && value.type == type; };
  if (std::ranges::none_of(typed, is_sum)) return result;
  const Op op = function.op;
  const bool is_dot_product = std::ranges::any_of(typed, &Value::is_dot_product);
  // These give the same low bits either way, so the wide form is needed only if a later step asks for it.
  const bool can_wait = function.rule == Typing::Where || op == Op::Add || op == Op::Subtract ||
                        op == Op::Multiply || op == Op::Negate;
  const bool needs_magnitude = op == Op::FloorDivide || op == Op::Less || op == Op::LessEqual;
  if (!can_wait && (!needs_magnitude || is_dot_product)) return result;
  std::vector<Value> wide(arguments.begin(), arguments.end());
  for (Value& value : typed_arguments(function, wide)) value = without_wrapping(values, value);
  const Value exact = apply_rule(values, function, wide);
  if (!can_wait) result = values.convert(exact, result.type);
  if (result.type == DType::Bool || result.number() != nullptr) return result;
  result.unwrapped = node_of_weak(values, exact);
  result.is_dot_product = is_dot_product;
  return result;
}

}  // namespace kirsch::core
