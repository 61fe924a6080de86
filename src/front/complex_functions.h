#pragma once

#include "front/real_formula.h"

// Complex arithmetic as real formulas, with NumPy's branch cuts and special values. A weak value is built
// before its precision is known, so every threshold here suits both f32 and f64.
namespace kirsch::core::formula {

struct Complex {
  Real x;
  Real y;
};

inline Complex operator*(const Complex& a, const Complex& b) {
  return {(a.x * b.x) - (a.y * b.y), (a.x * b.y) + (a.y * b.x)};
}
Complex operator/(const Complex& a, const Complex& b);
Complex operator/(const Complex& a, const Real& b);

// By multiplying.
Complex whole_power(const Complex& base, int exponent);
// By the logarithm.
Complex power(const Complex& base, const Complex& exponent);

// Nothing if `op` is no function of one complex number that gives another.
std::optional<Complex> apply_unary(Op op, const Complex& z);

}  // namespace kirsch::core::formula
