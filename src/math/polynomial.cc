#include "math/polynomial.h"

namespace kirsch::core::math {
namespace {

// From this many coefficients on, two chains of half the depth are worth their extra multiply.
constexpr std::size_t shortest_split_polynomial = 13;
// The lowest terms decide the rounding error, so they always go by Horner's rule.
constexpr std::size_t unsplit_terms = 3;

// `top`, continued by Horner's rule through every `step`th coefficient, counting from the first.
Value horner(Value x, std::optional<Value> top, std::span<const double> coefficients, std::size_t step) {
  for (std::size_t i = (coefficients.size() + step - 1) / step; i-- > 0;) {
    top = top ? fma(x, *top, coefficients[i * step]) : Value(coefficients[i * step]);
  }
  return *top;
}

}  // namespace

Value polynomial(Value x, std::span<const double> for_f32, std::span<const double> for_f64) {
  const std::span<const double> coefficients = x.is_f32() ? for_f32 : for_f64;
  if (coefficients.size() < shortest_split_polynomial) return horner(x, std::nullopt, coefficients, 1);
  const Value square = raised_square(x);
  const Value even = horner(square, std::nullopt, coefficients.subspan(unsplit_terms), 2);
  const Value odd = horner(square, std::nullopt, coefficients.subspan(unsplit_terms + 1), 2);
  return horner(x, fma(x, odd, even), coefficients.first(unsplit_terms), 1);
}

Value raised_square(Value x) { return fma(x, x, x.pick(0x1p-40, 0x1p-80)); }

}  // namespace kirsch::core::math
