#pragma once

#include "front/value.h"

// Formulas on real Values, written as C++ expressions. They have the language's own types and folding.
namespace kirsch::core::formula {

// A Value, or a weak literal that needs no builder until it meets one.
class Real {
 public:
  Real(ValueBuilder& values, Value value) : values_(&values), value_(std::move(value)) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Real(double literal) : value_(Value::of({literal, DType::F64})) {}

  [[nodiscard]] const Value& value() const { return value_; }
  // Null for a literal.
  [[nodiscard]] ValueBuilder* builder() const { return values_; }

 private:
  ValueBuilder* values_ = nullptr;
  Value value_;
};

// The function or operator of an array expression with this name. Some argument is no literal.
Real apply(std::string_view name, std::initializer_list<Real> arguments);

inline Real operator-(const Real& a) { return apply("-", {a}); }
inline Real operator!(const Real& a) { return apply("~", {a}); }
inline Real operator+(const Real& a, const Real& b) { return apply("+", {a, b}); }
inline Real operator-(const Real& a, const Real& b) { return apply("-", {a, b}); }
inline Real operator*(const Real& a, const Real& b) { return apply("*", {a, b}); }
inline Real operator/(const Real& a, const Real& b) { return apply("/", {a, b}); }
inline Real operator&(const Real& a, const Real& b) { return apply("&", {a, b}); }
inline Real operator|(const Real& a, const Real& b) { return apply("|", {a, b}); }
inline Real operator<(const Real& a, const Real& b) { return apply("<", {a, b}); }
inline Real operator>(const Real& a, const Real& b) { return apply(">", {a, b}); }
inline Real equal(const Real& a, const Real& b) { return apply("==", {a, b}); }
inline Real select(const Real& test, const Real& a, const Real& b) { return apply("where", {test, a, b}); }
inline Real copysign(const Real& a, const Real& b) { return apply("copysign", {a, b}); }
inline Real hypot(const Real& a, const Real& b) { return apply("hypot", {a, b}); }
inline Real arctan2(const Real& y, const Real& x) { return apply("arctan2", {y, x}); }
inline Real maximum(const Real& a, const Real& b) { return apply("maximum", {a, b}); }
inline Real minimum(const Real& a, const Real& b) { return apply("minimum", {a, b}); }
inline Real abs(const Real& a) { return apply("abs", {a}); }
inline Real sqrt(const Real& a) { return apply("sqrt", {a}); }
inline Real exp(const Real& a) { return apply("exp", {a}); }
inline Real log(const Real& a) { return apply("log", {a}); }
inline Real log1p(const Real& a) { return apply("log1p", {a}); }
inline Real sin(const Real& a) { return apply("sin", {a}); }
inline Real cos(const Real& a) { return apply("cos", {a}); }
inline Real is_nan(const Real& a) { return apply("isnan", {a}); }
inline Real is_infinite(const Real& a) { return apply("isinf", {a}); }
inline Real is_finite(const Real& a) { return apply("isfinite", {a}); }

}  // namespace kirsch::core::formula
