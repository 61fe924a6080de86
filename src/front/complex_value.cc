#include "front/complex_value.h"

#include "front/operations.h"
#include "front/promotion.h"

namespace kirsch::core {

Value complex_value(ComplexParts parts) {
  const bool is_weak = parts.real.is_weak && parts.imag.is_weak;
  const bool is_of_literals = parts.real.is_of_literals || parts.imag.is_of_literals;
  const DType type = complex_type_of(parts.real.is_weak ? parts.imag.type : parts.real.type);
  return {.form = std::make_shared<const ComplexParts>(std::move(parts)),
          .type = type,
          .is_weak = is_weak,
          .is_of_literals = is_of_literals};
}

Value complex_of(ValueBuilder& values, const Value& real, const Value& imag) {
  std::array parts = {real, imag};
  unify_parts(values, parts);
  return complex_value({parts[0], parts[1]});
}

ComplexParts parts_of(const Value& value) {
  if (const ComplexParts* parts = value.parts()) return *parts;
  return {value,
          value.is_of_literals ? Value::of({0, DType::F64}) : Value{Number{0}, value.type, value.is_weak}};
}

void unify_parts(ValueBuilder& values, std::span<Value> parts) {
  const auto is_literal = [](const Value& part) { return part.is_weak || part.is_of_literals; };
  if (std::ranges::all_of(parts, is_literal)) {
    for (Value& part : parts) {
      if (!part.is_weak || part.type == DType::F64) continue;
      part.form = values.convert(part, DType::F64).form;
      part.type = DType::F64;
    }
    return;
  }
  SmallVector<DType, 6> strong;
  for (const Value& part : parts) {
    if (part.is_of_literals || !part.is_weak) strong.push_back(part.is_of_literals ? DType::F32 : part.type);
  }
  const DType type = compute_type_of(promote_with_weak(promote(strong), DType::F64));
  for (Value& part : parts) part = values.convert(part, type);
}

Value convert_complex(ValueBuilder& values, const Value& value, DType type) {
  if (type == DType::Bool) return values.convert(call(values, "!=", value, Value::of_integer(0)), type);
  if (!is_complex(type)) {
    refuse("{} has no room for an imaginary part; take real(z), imag(z) or abs(z) first", name_of(type));
  }
  if (value.type == type && !value.is_weak && !value.is_of_literals) return value;
  const ComplexParts parts = parts_of(value);
  const Value real = values.convert(parts.real, part_type_of(type));
  ComplexParts converted{real, values.convert(parts.imag, part_type_of(type))};
  if (parts.angle) converted.angle = values.convert(*parts.angle, part_type_of(type));
  return complex_value(std::move(converted));
}

}  // namespace kirsch::core
