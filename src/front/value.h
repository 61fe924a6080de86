#pragma once

#include <memory>
#include <span>
#include <variant>

#include "front/functions.h"
#include "front/statement.h"

namespace kirsch::core {

struct ComplexParts;

// An expression's value, as far as it has been built.
struct Value {
  // A constant, an affine function of the indices and run-time sizes, or a node. The node of an f16 or a bf16
  // may be an f32, and that of a weak integer is an i32 if it fits. A complex one has parts: see
  // complex_value.h.
  std::variant<Number, Access, NodeId, std::shared_ptr<const ComplexParts>> form;
  DType type = DType::I64;
  // Takes its neighbour's type. Its own is Bool, I64, F64 or C128, and says only what kind it is.
  bool is_weak = false;
  // A bool or 8-bit read inside a sum, which arithmetic takes as an i32.
  bool widens = false;
  // An f32 made of literals, indices and `let`s of those. It is weak, and so an f64 for now, if those `let`s
  // are stored as f64: see literal_lets.h.
  bool is_of_literals = false;
  // For an integer sum that may wrap, the node of a weak integer that does not.
  NodeId unwrapped = no_node;
  // It adds up products of 32 bits, which only a wider result is worth widening.
  bool is_dot_product = false;

  static Value of(Literal literal);
  static Value of_integer(i64 value) { return of({static_cast<Number>(value), DType::I64}); }
  static Value of_access(const Access& access) {
    const bool is_number = access.terms.empty() && access.offset.is_fixed();
    return is_number ? of_integer(access.offset.fixed()) : Value{access, DType::I64, true};
  }
  static Value of_size(Size size) { return of_access({.offset = size}); }

  [[nodiscard]] const Number* number() const { return std::get_if<Number>(&form); }
  [[nodiscard]] const ComplexParts* parts() const {
    const auto* held = std::get_if<std::shared_ptr<const ComplexParts>>(&form);
    return held != nullptr ? held->get() : nullptr;
  }
  // A weak integer as an Access, if it is one.
  [[nodiscard]] std::optional<Access> affine() const;
  // The same, if it uses no index.
  [[nodiscard]] std::optional<Size> size() const;
};

// Gives Values their types, and makes their nodes in a Definition.
class ValueBuilder {
 public:
  ValueBuilder(Definition& statement, Dialect dialect) : statement_(statement), dialect_(dialect) {}

  [[nodiscard]] Definition& statement() const { return statement_; }
  [[nodiscard]] NodeBuilder& nodes() const { return statement_.nodes; }
  [[nodiscard]] Dialect dialect() const { return dialect_; }

  // A node of exactly `type`, for a real value.
  NodeId node_as(const Value& value, DType type);
  // A node to do arithmetic of `type` on. Refuses an integer literal that the type cannot hold.
  NodeId operand(const Value& value, DType type);
  // `f32(value)` and the like.
  Value convert(const Value& value, DType type);
  // Gives a weak value the type that it has without a neighbour.
  Value settle(const Value& value);
  // A tensor's element at these accesses, which are within it.
  Value read(Use use, DType type) { return {nodes().read(statement_.add_use(std::move(use)), type), type}; }

  Range range_of(const Value& value);

  // The nodes of the f32 values of literals that have been converted to f64.
  [[nodiscard]] const std::vector<NodeId>& widened_literals() const { return widened_literals_; }

 private:
  NodeId recompute_in_f32(NodeId root);

  Definition& statement_;
  Dialect dialect_;
  std::vector<NodeId> widened_literals_;
};

// The type of the nodes for a weak integer with these values.
DType narrowest_type_for(Range range);

}  // namespace kirsch::core
