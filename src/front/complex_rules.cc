#include "front/complex_rules.h"

#include <cmath>

#include "front/complex_functions.h"
#include "front/complex_value.h"
#include "front/operations.h"

namespace kirsch::core {
namespace {

using formula::Complex;
using formula::Real;

// NumPy multiplies out the whole powers below this.
constexpr int least_power_by_logarithm = 100;

[[noreturn]] void refuse_order(std::string_view name) {
  refuse("'{}' does not take complex numbers, which have no order; take abs(z) or real(z) first", name);
}

[[noreturn]] void refuse_complex(const Function& function) {
  const Op op = function.op;
  if (op == Op::Less || op == Op::LessEqual || op == Op::Minimum || op == Op::Maximum || op == Op::Relu ||
      function.rule == Typing::Clip)
    refuse_order(function.name);
  refuse("'{}' does not take complex numbers; {}", function.name,
         op == Op::Xor           ? "for a power, write **"
         : op == Op::FloorDivide ? "divide with /"
                                 : "apply it to real(z) and imag(z)");
}

// All in one type.
std::vector<Complex> unified(ValueBuilder& values, std::span<const Value> arguments) {
  std::vector<Value> parts;
  for (const Value& argument : arguments) {
    const ComplexParts own = parts_of(argument);
    parts.insert(parts.end(), {own.real, own.imag});
  }
  unify_parts(values, parts);
  std::vector<Complex> numbers;
  for (std::size_t n = 0; n < parts.size(); n += 2)
    numbers.push_back({{values, parts[n]}, {values, parts[n + 1]}});
  return numbers;
}

Value value_of(ValueBuilder& values, const Complex& z) {
  return complex_of(values, z.x.value(), z.y.value());
}

// Its angle, if it has one, in the type of `like`.
std::optional<Real> angle_of(ValueBuilder& values, const Value& value, const Real& like) {
  if (value.parts() == nullptr || !value.parts()->angle) return std::nullopt;
  std::array parts = {*value.parts()->angle, like.value()};
  unify_parts(values, parts);
  return Real(values, parts[0]);
}

Value marked(const Value& value, const std::optional<Real>& angle, std::vector<Value> factors = {}) {
  return complex_value({value.parts()->real, value.parts()->imag, std::move(factors),
                        angle ? std::optional(angle->value()) : std::nullopt});
}

// A real factor counts as having an imaginary part of 0, as in NumPy.
Value multiply(ValueBuilder& values, std::span<const Value> given, std::span<const Complex> z) {
  const auto factor = [&](int n) {
    return is_complex(given[n].type) ? value_of(values, z[n]) : z[n].x.value();
  };
  const int real = is_complex(given[0].type) ? 1 : 0;
  const std::optional<Real> angle =
      is_complex(given[real].type) ? std::nullopt : angle_of(values, given[1 - real], z[real].x);
  return marked(value_of(values, z[0] * z[1]), angle ? std::optional(*angle * z[real].x) : angle,
                {factor(0), factor(1)});
}

Value divide(ValueBuilder& values, std::span<const Value> given, std::span<const Complex> z) {
  if (is_complex(given[1].type)) return value_of(values, z[0] / z[1]);
  const std::optional<Real> angle = angle_of(values, given[0], z[1].x);
  return marked(value_of(values, z[0] / z[1].x), angle ? std::optional(*angle / z[1].x) : angle);
}

Complex raise(const Complex& base, const Complex& exponent) {
  const Number* real = exponent.x.value().number();
  const Number* imag = exponent.y.value().number();
  if (real == nullptr || imag == nullptr || *imag != 0) return power(base, exponent);
  if (*real == 0.5) return *apply_unary(Op::Sqrt, base);
  const bool is_whole = std::abs(*real) < least_power_by_logarithm && *real == std::trunc(*real);
  return is_whole ? whole_power(base, static_cast<int>(*real)) : power(base, exponent);
}

Value apply_operation(ValueBuilder& values, const Function& function, std::span<const Value> given) {
  const std::vector<Complex> z = unified(values, given);
  const Complex& a = z.front();
  const Complex& b = z.back();
  switch (function.op) {
    case Op::Add:
      return value_of(values, {a.x + b.x, a.y + b.y});
    case Op::Subtract:
      return value_of(values, {a.x - b.x, a.y - b.y});
    case Op::Multiply:
      return multiply(values, given, z);
    case Op::Divide:
      return divide(values, given, z);
    case Op::Power:
      return value_of(values, raise(a, b));
    case Op::Abs:
      return hypot(a.x, a.y).value();
    case Op::Equal:
    case Op::NotEqual: {
      const Real are_equal = equal(a.x, b.x) & equal(a.y, b.y);
      return (function.op == Op::Equal ? are_equal : !are_equal).value();
    }
    default:
      break;
  }
  const std::optional<Real> angle = angle_of(values, given[0], a.y);
  if (function.op == Op::Exp && angle) return value_of(values, {cos(*angle), sin(*angle)});
  const std::optional<Complex> result = apply_unary(function.op, a);
  if (!result) refuse_complex(function);
  return marked(value_of(values, *result),
                function.op == Op::Negate && angle ? std::optional(-*angle) : std::nullopt);
}

Value choose_complex(ValueBuilder& values, Value condition, std::span<const Value> branches) {
  if (is_complex(condition.type)) condition = call(values, "!=", condition, Value::of_integer(0));
  if (!is_complex(branches[0].type) && !is_complex(branches[1].type))
    return where(values, condition, branches[0], branches[1]);
  const std::vector<Complex> z = unified(values, branches);
  const Real test(values, condition);
  return value_of(values, {select(test, z[0].x, z[1].x), select(test, z[0].y, z[1].y)});
}

// Zeros have no defined sign in a sum, so a real factor just scales each part.
Complex term_of_sum(ValueBuilder& values, const ComplexParts& term) {
  const auto real = std::ranges::find(term.factors, nullptr, &Value::parts);
  if (real == term.factors.end()) return {{values, term.real}, {values, term.imag}};
  const ComplexParts& other = *term.factors[real == term.factors.begin() ? 1 : 0].parts();
  const Real scale(values, *real);
  return {Real(values, other.real) * scale, Real(values, other.imag) * scale};
}

// A reduction has one real accumulator, so this multiplies the magnitudes and adds the angles, in f64. Whole
// quarter turns are counted apart, which keeps a product of real and imaginary factors on its axis.
Value multiply_all(ValueBuilder& values, const std::vector<int>& indices, const Value& term) {
  const ComplexParts wide = parts_of(term.is_weak ? term : values.convert(term, DType::C128));
  const auto total = [&](Op combine, const Real& each) {
    return Real(values, accumulate(values, combine, indices, each.value()));
  };
  const auto turned = [](const Complex& z, const Real& by_quarter, const Real& by_half) -> Complex {
    const Complex once{select(by_quarter, 0 - z.y, z.x), select(by_quarter, z.x, z.y)};
    return {select(by_half, 0 - once.x, once.x), select(by_half, 0 - once.y, once.y)};
  };
  const Complex z{{values, wide.real}, {values, wide.imag}};
  const Real is_steep = abs(z.x) < abs(z.y);
  const Real is_left = select(is_steep, 0 - z.y, z.x) < 0;
  const Complex level = turned(z, is_steep, is_left);
  const Real angle = total(Op::Add, arctan2(level.y, abs(level.x)));
  const Real quarters = total(Op::Add, select(is_steep, 3, 0) + select(is_left, 2, 0));
  const Real magnitude = total(Op::Multiply, hypot(z.x, z.y));
  const Complex unturned{magnitude * cos(angle), select(equal(angle, 0), 0, magnitude * sin(angle))};
  const auto remainder = [&](double divisor) { return formula::apply("%", {quarters, divisor}); };
  const Value product = value_of(values, turned(unturned, remainder(2) > 0, remainder(4) > 1));
  return term.is_weak ? product : values.convert(product, term.type);
}

}  // namespace

Value apply_to_complex(ValueBuilder& values, const Function& function, std::span<const Value> arguments) {
  const ComplexParts first = parts_of(arguments[0]);
  const Complex z{{values, first.real}, {values, first.imag}};
  switch (function.rule) {
    case Typing::Where:
      return choose_complex(values, arguments[0], arguments.subspan(1));
    case Typing::Identity:
      return arguments[0];
    case Typing::RealPart:
      return first.real;
    case Typing::ImaginaryPart:
      return first.imag;
    case Typing::Conjugate:
      return marked(value_of(values, {z.x, -z.y}),
                    first.angle ? std::optional(-Real(values, *first.angle)) : std::nullopt);
    case Typing::Angle:
      return arctan2(z.y, z.x).value();
    case Typing::Ones:
      return value_of(values, whole_power(z, 0));
    case Typing::IsNan:
      return (is_nan(z.x) | is_nan(z.y)).value();
    case Typing::IsInf:
      return (is_infinite(z.x) | is_infinite(z.y)).value();
    case Typing::IsFinite:
      return (is_finite(z.x) & is_finite(z.y)).value();
    case Typing::FromParts:
      refuse("'complex' takes two real numbers; write a + 1j * b");
    default:
      return apply_operation(values, function, arguments);
  }
}

Value reduce_complex(ValueBuilder& values, Reducer reducer, const std::vector<int>& indices,
                     const Value& term) {
  if (reducer == Reducer::Prod) return indices.empty() ? term : multiply_all(values, indices, term);
  if (reducer != Reducer::Sum) refuse_order(name_of(reducer));
  const Complex each = term_of_sum(values, *term.parts());
  const Value real = accumulate(values, Op::Add, indices, each.x.value());
  return complex_of(values, real, accumulate(values, Op::Add, indices, each.y.value()));
}

}  // namespace kirsch::core
