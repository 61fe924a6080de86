#include "front/value.h"

#include "front/complex_value.h"
#include "front/promotion.h"

namespace kirsch::core {

Value Value::of(Literal literal) {
  if (!is_complex(literal.type)) return {literal.value, literal.type, true};
  return complex_value(
      {of({0, DType::F64}), of({literal.value, DType::F64}), {}, of({literal.value, DType::F64})});
}

std::optional<Access> Value::affine() const {
  if (const auto* access = std::get_if<Access>(&form)) return *access;
  if (number() == nullptr || !is_integer(type) || !Range{*number(), *number()}.fits(DType::I64)) {
    return std::nullopt;
  }
  return Access{{}, static_cast<i64>(*number()), 0};
}

std::optional<Size> Value::size() const {
  const std::optional<Access> access = affine();
  return access && access->terms.empty() ? std::optional(access->offset) : std::nullopt;
}

DType narrowest_type_for(Range range) { return range.fits(DType::I32) ? DType::I32 : DType::I64; }

Range ValueBuilder::range_of(const Value& value) {
  if (const Number* number = value.number()) return {*number, *number};
  if (const auto* access = std::get_if<Access>(&value.form)) return statement_.indices.range_of(*access);
  return statement_.range_of(std::get<NodeId>(value.form));
}

// A weak float is built in f64, before its neighbour is known. Every f64 node under it is part of it.
NodeId ValueBuilder::recompute_in_f32(NodeId root) {
  const auto is_f64 = [](const FormulaNode&, const FormulaNode& argument) {
    return argument.type == DType::F64;
  };
  std::unordered_map<NodeId, NodeId> narrowed;
  for (const NodeId id : statement_.nodes_under(root, is_f64)) {
    FormulaNode node = nodes()[id];
    if (node.op == Op::Read) {
      narrowed[id] = nodes().convert(id, DType::F32);
      continue;
    }
    node.type = DType::F32;
    if (node.op == Op::Constant) node.immediate = bits_of(to_double(node.immediate, DType::F64), DType::F32);
    for (NodeId& argument : node.arguments) {
      if (const auto entry = narrowed.find(argument); entry != narrowed.end()) argument = entry->second;
    }
    narrowed[id] = nodes().add(node);
  }
  return narrowed[root];
}

NodeId ValueBuilder::node_as(const Value& value, DType type) {
  if (const Number* number = value.number()) {
    return nodes().constant_bits(bits_of_number(convert_number(*number, value.type, type), type), type);
  }
  if (const auto* access = std::get_if<Access>(&value.form)) {
    const DType counter_type = type == DType::I64 ? type : narrowest_type_for(range_of(value));
    return nodes().convert(statement_.counter(*access, counter_type), type);
  }
  const bool is_wider = bytes_of(type) > bytes_of(value.type) || (is_float(type) && !value.is_dot_product);
  const NodeId node = value.unwrapped != no_node && is_wider ? value.unwrapped : std::get<NodeId>(value.form);
  if (value.is_of_literals && !value.is_weak && type == DType::F64) widened_literals_.push_back(node);
  const bool narrows =
      dialect_ == Dialect::Kir && value.is_weak && value.type == DType::F64 && type != DType::F64;
  return nodes().convert(narrows ? recompute_in_f32(node) : node, type);
}

NodeId ValueBuilder::operand(const Value& value, DType type) {
  if (value.is_weak && value.number() != nullptr && is_integer(type) && !range_of(value).fits(type)) {
    refuse("{} does not fit in {}, the type of its neighbour; convert that to a wider type first",
           integer_text(*value.number()), name_of(type));
  }
  if (value.number() == nullptr && is_integer(type) && type != DType::I64 && value.size()) {
    const Range held = range_of_type(type);
    const auto failure = [&] {
      return fmt::format("{} must fit in {}, the type of its neighbour", *value.size(), name_of(type));
    };
    statement_.require(*value.size() - static_cast<i64>(held.low), {}, failure);
    if (type != DType::U64) statement_.require(static_cast<i64>(held.high) - *value.size(), {}, failure);
  }
  return node_as(value, compute_type_of(type));
}

Value ValueBuilder::convert(const Value& value, DType type) {
  if (is_complex(value.type) || is_complex(type)) return convert_complex(*this, value, type);
  if (const Number* number = value.number()) return {convert_number(*number, value.type, type), type};
  return {node_as(value, type), type};
}

Value ValueBuilder::settle(const Value& value) {
  if (!value.is_weak) return value;
  if (is_complex(value.type)) return convert(value, dialect_ == Dialect::Kir ? DType::C64 : DType::C128);
  if (value.type == DType::F64) return convert(value, dialect_ == Dialect::Kir ? DType::F32 : DType::F64);
  if (value.number() != nullptr && !fits_64_bits(*value.number())) refuse("this integer overflows 64 bits");
  const bool needs_u64 = value.number() != nullptr && !range_of(value).fits(DType::I64);
  return convert(value, needs_u64 ? DType::U64 : value.type);
}

}  // namespace kirsch::core
