#pragma once

#include <optional>

#include "math/simplify.h"

// Formulas written as C++ expressions. Each operator adds one node and rounds once: nothing here is fused or
// reordered afterwards, which the functions' error bounds rely on.
namespace kirsch::core::math {

// A node, or a literal that takes the type of the node that it meets.
class Value {
 public:
  Value(Simplifier& nodes, NodeId id) : nodes_(&nodes), id_(id) {}
  Value(double literal) : literal_(literal) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] bool is_literal() const { return nodes_ == nullptr; }
  // The node for `other`: itself, or the literal in this value's type.
  [[nodiscard]] NodeId id_of(Value other) const {
    return other.is_literal() ? nodes_->constant(other.literal_, type()) : other.id_;
  }
  [[nodiscard]] std::optional<double> constant() const {
    return is_literal() ? literal_ : nodes_->constant_value(id_);
  }

  // The rest is not for literals.
  [[nodiscard]] Simplifier& nodes() const { return *nodes_; }
  [[nodiscard]] NodeId id() const { return id_; }
  [[nodiscard]] DType type() const { return (*nodes_)[id_].type; }
  [[nodiscard]] bool is_f32() const { return type() == DType::F32; }
  // Whichever of the two suits this value's float type.
  [[nodiscard]] double pick(double for_f32, double for_f64) const { return is_f32() ? for_f32 : for_f64; }
  // A constant of this value's type.
  [[nodiscard]] Value with_bits(u64 bits) const { return {*nodes_, nodes_->constant_bits(bits, type())}; }
  [[nodiscard]] Value with_value(double value) const { return with_bits(bits_of(value, type())); }

 private:
  Simplifier* nodes_ = nullptr;
  NodeId id_ = no_node;
  double literal_ = 0;
};

Value apply(Op op, Value a);
Value apply(Op op, Value a, Value b);
Value convert(Value a, DType type);
Value bitcast(Value a, DType type);
Value fma(Value a, Value b, Value c);
Value select(Value condition, Value if_true, Value if_false);
// `function` by the C library where `condition` holds.
Value library(Value condition, Op function, Value a, std::optional<Value> b, Value otherwise);

inline Value operator-(Value a) { return apply(Op::Negate, a); }
inline Value operator!(Value a) { return apply(Op::Not, a); }
inline Value operator+(Value a, Value b) { return apply(Op::Add, a, b); }
inline Value operator-(Value a, Value b) { return apply(Op::Subtract, a, b); }
inline Value operator*(Value a, Value b) { return apply(Op::Multiply, a, b); }
inline Value operator/(Value a, Value b) { return apply(Op::Divide, a, b); }
inline Value operator&(Value a, Value b) { return apply(Op::And, a, b); }
inline Value operator|(Value a, Value b) { return apply(Op::Or, a, b); }
inline Value operator^(Value a, Value b) { return apply(Op::Xor, a, b); }
inline Value operator<<(Value a, Value b) { return apply(Op::ShiftLeft, a, b); }
inline Value operator>>(Value a, Value b) { return apply(Op::ShiftRight, a, b); }
inline Value operator<(Value a, Value b) { return apply(Op::Less, a, b); }
inline Value operator>(Value a, Value b) { return apply(Op::Less, b, a); }
inline Value operator<=(Value a, Value b) { return apply(Op::LessEqual, a, b); }
inline Value operator>=(Value a, Value b) { return apply(Op::LessEqual, b, a); }
inline Value equal(Value a, Value b) { return apply(Op::Equal, a, b); }
inline Value unequal(Value a, Value b) { return apply(Op::NotEqual, a, b); }
inline Value abs(Value a) { return apply(Op::Abs, a); }
inline Value sqrt(Value a) { return apply(Op::Sqrt, a); }
inline Value scale(Value a, Value exponent) { return apply(Op::Scale, a, exponent); }
// A NaN in `x` stays NaN.
inline Value at_most(Value x, Value bound) { return apply(Op::Lesser, bound, x); }
inline Value at_least(Value x, Value bound) { return apply(Op::Greater, bound, x); }

// A float's bits as an integer, and back.
Value as_bits(Value x);
Value as_signed_bits(Value x);
Value as_float(Value bits);
// The bits of `x` with all but the sign cleared.
Value sign_bit(Value x);
// Negates `x` where `sign`, which has no other bit, has its top bit set.
Value flip_sign(Value x, Value sign);
Value is_sign_set(Value x);

// The width of a float type's fraction field, and its exponent's bias.
inline int fraction_bits(Value x) { return x.is_f32() ? 23 : 52; }
inline int exponent_bias(Value x) { return x.is_f32() ? 127 : 1023; }
inline double smallest_normal(Value x) { return x.pick(0x1p-126, 0x1p-1022); }

}  // namespace kirsch::core::math
