#include "math/value.h"

namespace kirsch::core::math {

Value apply(Op op, Value a) { return {a.nodes(), a.nodes().apply(op, a.type(), a.id())}; }

Value apply(Op op, Value a, Value b) {
  const Value typed = a.is_literal() ? b : a;
  const DType type = op >= Op::Equal && op <= Op::LessEqual ? DType::Bool : typed.type();
  return {typed.nodes(), typed.nodes().add({op, type, {typed.id_of(a), typed.id_of(b), no_node, no_node}})};
}

Value convert(Value a, DType type) { return {a.nodes(), a.nodes().apply(Op::Convert, type, a.id())}; }
Value bitcast(Value a, DType type) { return {a.nodes(), a.nodes().apply(Op::Bitcast, type, a.id())}; }

Value fma(Value a, Value b, Value c) {
  const Value typed = a.is_literal() ? b : a;
  const FormulaNode node = {
      Op::MultiplyAdd, typed.type(), {typed.id_of(a), typed.id_of(b), typed.id_of(c), no_node}};
  return {typed.nodes(), typed.nodes().add(node)};
}

Value select(Value condition, Value if_true, Value if_false) {
  const Value typed = if_true.is_literal() ? if_false : if_true;
  const FormulaNode node = {
      Op::Select, typed.type(), {condition.id(), typed.id_of(if_true), typed.id_of(if_false), no_node}};
  return {typed.nodes(), typed.nodes().add(node)};
}

Value library(Value condition, Op function, Value a, std::optional<Value> b, Value otherwise) {
  const FormulaNode node = {Op::Library,
                            a.type(),
                            {condition.id(), a.id(), a.id_of(b.value_or(a)), a.id_of(otherwise)},
                            {},
                            static_cast<u64>(function)};
  return {a.nodes(), a.nodes().add(node)};
}

Value as_bits(Value x) { return bitcast(x, x.is_f32() ? DType::U32 : DType::U64); }
Value as_signed_bits(Value x) { return bitcast(x, x.is_f32() ? DType::I32 : DType::I64); }
Value as_float(Value bits) { return bitcast(bits, bytes_of(bits.type()) == 4 ? DType::F32 : DType::F64); }

Value sign_bit(Value x) {
  const Value bits = as_bits(x);
  return bits & bits.with_bits(bits_of(-0.0, x.type()));
}

Value flip_sign(Value x, Value sign) { return as_float(as_bits(x) ^ sign); }

Value is_sign_set(Value x) { return as_signed_bits(x) < 0; }

}  // namespace kirsch::core::math
