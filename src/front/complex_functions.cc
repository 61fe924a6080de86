#include "front/complex_functions.h"

#include <cmath>
#include <numbers>

// The inverse functions and tanh follow Kahan, "Branch cuts for complex elementary functions".
namespace kirsch::core::formula {
namespace {

using std::numbers::ln2;

// Between these, a sum of two magnitudes neither overflows nor is subnormal.
constexpr double huge = 0x1p120;
constexpr double tiny = 0x1p-100;
// Above this a square may overflow, and 1 is lost beside it.
constexpr double large = 0x1p60;
// Above this, e^x may overflow although its product with a sine does not.
constexpr double large_exponent = 80;
// From here on, tanh x rounds to 1.
constexpr double flat_tanh = 20;

Real larger_magnitude(const Complex& z) { return maximum(abs(z.x), abs(z.y)); }
// Unlike a comparison of the above, it holds for an infinity beside a NaN.
Real is_large(const Complex& z) { return (abs(z.x) > large) | (abs(z.y) > large); }

Complex swapped(const Complex& z) { return {z.y, z.x}; }
Complex times_i(const Complex& z) { return {-z.y, z.x}; }

// What suits the size of z: one value if it is huge, one if it is tiny, and one otherwise.
Real by_size(const Complex& z, double if_huge, double if_tiny, double otherwise) {
  const Real size = larger_magnitude(z);
  return select(size > huge, if_huge, select(size < tiny, if_tiny, otherwise));
}

// |z| / 4 if z is huge, and 2^64 |z| if it is tiny.
struct Scaled {
  Real scale;
  Real magnitude;
};
Scaled scaled_magnitude(const Complex& z) {
  const Real scale = by_size(z, 0.25, 0x1p64, 1);
  return {scale, hypot(z.x * scale, z.y * scale)};
}

Complex sqrt(const Complex& z) {
  const auto [scale, magnitude] = scaled_magnitude(z);
  const Real sum = select(is_infinite(z.y), magnitude, (abs(z.x) * scale) + magnitude);
  const Real root = sqrt(sum * 0.5) * by_size(z, 2, 0x1p-32, 1);
  const Real other = select(equal(root, 0) | is_infinite(z.y), abs(z.y), abs(z.y) / (root + root));
  const Real is_left = z.x < 0;
  return {select(is_left, other, root), copysign(select(is_left, root, other), z.y)};
}

Complex sign(const Complex& z) {
  const auto [scale, magnitude] = scaled_magnitude(z);
  const auto part = [&, scale = scale, magnitude = magnitude](const Real& own, const Real& other) {
    const Real at_infinity = select(is_infinite(own), select(is_infinite(other), NAN, copysign(1, own)), 0);
    return select(equal(magnitude, 0), 0,
                  select(is_infinite(magnitude), at_infinity, own * scale / magnitude));
  };
  return {part(z.x, z.y), part(z.y, z.x)};
}

// log |z|, with a small error beside 1 or beside itself.
Real rough_log_magnitude(const Complex& z) {
  return log(scaled_magnitude(z).magnitude) + by_size(z, 2 * ln2, -64 * ln2, 0);
}

// `excess` is |z|^2 - 1, which is used near the unit circle.
Complex log_with(const Complex& z, const Real& excess) {
  return {select(abs(excess) < 0.5, log1p(excess) * 0.5, rough_log_magnitude(z)), arctan2(z.y, z.x)};
}

Complex log(const Complex& z) {
  const Real larger = larger_magnitude(z);
  const Real smaller = minimum(abs(z.x), abs(z.y));
  return log_with(z, ((larger - 1) * (larger + 1)) + (smaller * smaller));
}

Complex log1p(const Complex& z) { return log_with({z.x + 1, z.y}, (z.x * (z.x + 2)) + (z.y * z.y)); }

Complex scaled(const Complex& z, double factor) { return {z.x * factor, z.y * factor}; }

// An infinite x gives the result a magnitude even where y gives it no direction.
Real cosine_beside(const Complex& z) { return select(is_infinite(z.x) & !is_finite(z.y), 1, cos(z.y)); }

// a * b * rest, in which a zero wins over an infinity or a NaN.
Real product(const Real& a, const Real& b, const Real& rest) {
  return select(equal(a, 0) | equal(b, 0), copysign(0, a) * copysign(1, b), a * b * rest);
}

Complex exp(const Complex& z) {
  const Real is_halved = z.x > large_exponent;
  const Real growth = exp(select(is_halved, z.x * 0.5, z.x));
  const Real rest = select(is_halved, growth, 1);
  const Real sine = select(equal(z.x, -HUGE_VAL) & !is_finite(z.y), copysign(0, z.y), sin(z.y));
  return {growth * cosine_beside(z) * rest, select(equal(z.y, 0), z.y, growth * sine * rest)};
}

Complex expm1(const Complex& z) {
  const Complex whole = exp(z);
  const Real half_sine = sin(z.y * 0.5);
  const Real near = (apply("expm1", {z.x}) * cos(z.y)) - (half_sine * half_sine * 2);
  return {select(abs(z.x) < 1, near, whole.x - 1), whole.y};
}

// sinh x and cosh x, each over `rest`.
struct Hyperbolic {
  Real sine;
  Real cosine;
  Real rest;
};
Hyperbolic hyperbolic(const Real& x) {
  const Real is_halved = abs(x) > large_exponent;
  const Real argument = select(is_halved, x * 0.5, x);
  const Real sine = apply("sinh", {argument});
  const Real cosine = apply("cosh", {argument});
  return {sine, cosine, select(is_halved, cosine + cosine, 1)};
}

Complex sinh(const Complex& z) {
  const auto [sine, cosine, rest] = hyperbolic(z.x);
  return {product(sine, cosine_beside(z), rest), product(cosine, sin(z.y), rest)};
}

Complex cosh(const Complex& z) {
  const auto [sine, cosine, rest] = hyperbolic(z.x);
  return {cosine * cosine_beside(z) * rest, product(sine, sin(z.y), rest)};
}

Complex tanh(const Complex& z) {
  const Real tangent = select(is_infinite(z.x) & !is_finite(z.y), copysign(0, z.y), apply("tan", {z.y}));
  const Real secant_squared = (tangent * tangent) + 1;
  const Real sine = apply("sinh", {z.x});
  const Real divisor = (secant_squared * sine * sine) + 1;
  const Real is_flat = (abs(z.x) > flat_tanh) & !is_nan(tangent);
  const Real x = select(is_flat, copysign(1, z.x), secant_squared * sqrt((sine * sine) + 1) * sine / divisor);
  const Real y = select(is_flat, tangent * 4 / secant_squared * exp(abs(z.x) * -2), tangent / divisor);
  return {select(equal(z.x, 0), z.x, x), select(equal(z.y, 0), z.y, y)};
}

// What arcsin, arccos and arccosh are made of.
struct Arcs {
  Real sine;    // The real part of arcsin z,
  Real cosine;  // and of arccos z.
  Real height;  // The magnitude of either's imaginary part.
};
Arcs arcs_of(const Complex& z) {
  const Complex below = sqrt(Complex{1 - z.x, abs(z.y)});
  const Complex above = sqrt(Complex{1 + z.x, abs(z.y)});
  const Real is_far = is_large(z);
  const Real adjacent = select(is_far, abs(z.y), (below.x * above.x) + (below.y * above.y));
  const Real angle = arctan2(select(is_far, abs(z.y), below.x), select(is_far, z.x, above.x));
  const Real near_height = apply("arcsinh", {(below.x * above.y) + (below.y * above.x)});
  const Real is_upright = equal(z.x, 0);
  return {select(is_upright, z.x, arctan2(z.x, adjacent)),
          select(is_upright, std::numbers::pi / 2, select(is_far, angle, angle + angle)),
          select(is_far, rough_log_magnitude(z) + ln2, near_height)};
}

Complex arcsin(const Complex& z) {
  const Arcs arcs = arcs_of(z);
  return {arcs.sine, copysign(arcs.height, z.y)};
}

Complex arccos(const Complex& z) {
  const Arcs arcs = arcs_of(z);
  return {arcs.cosine, -copysign(arcs.height, z.y)};
}

Complex arccosh(const Complex& z) {
  const Arcs arcs = arcs_of(z);
  return {arcs.height, copysign(arcs.cosine, z.y)};
}

Complex arctanh(const Complex& z) {
  const Real a = abs(z.x);
  const Real distance = hypot(1 - a, z.y);  // From the pole.
  const Real near =
      select(distance < 1 / large, (ln2 - log(distance)) * 0.5, log1p(a * 4 / distance / distance) * 0.25);
  const Real far = select(is_infinite(distance), 0, a / distance / distance);
  const Real is_far = is_large(z);
  const Real angle = arctan2(z.y + z.y, ((1 - a) * (1 + a)) - (z.y * z.y)) * 0.5;
  return {select(equal(z.x, 0), z.x, copysign(select(is_far, far, near), z.x)),
          select(is_far & !is_nan(z.y), copysign(std::numbers::pi / 2, z.y), angle)};
}

}  // namespace

// Smith's method, as in NumPy, but scaled so that no sum overflows.
Complex operator/(const Complex& a, const Complex& b) {
  const Real scale = select(maximum(larger_magnitude(a), larger_magnitude(b)) > huge, 0.25, 1);
  const Real x = a.x * scale;
  const Real y = a.y * scale;
  const Real is_steep = abs(b.x) < abs(b.y);
  const Real larger = select(is_steep, b.y, b.x) * scale;
  const Real smaller = select(is_steep, b.x, b.y) * scale;
  const Real is_zero = equal(larger, 0) & equal(smaller, 0);
  const Real ratio = smaller / larger;
  const Real divisor = select(is_zero, 0, larger + (smaller * ratio));
  const Real real = select(is_steep, (x * ratio) + y, x + (y * ratio));
  const Real imag = select(is_steep, (y * ratio) - x, y - (x * ratio));
  return {select(is_zero, x, real) / divisor, select(is_zero, y, imag) / divisor};
}

// The same with no imaginary part. The zeros give NumPy's signs, which decide the side of a branch cut.
Complex operator/(const Complex& a, const Real& b) {
  const Real ratio = copysign(0, b);
  const Real divisor = b + 0;
  return {(a.x + (a.y * ratio)) / divisor, (a.y - (a.x * ratio)) / divisor};
}

Complex whole_power(const Complex& base, int exponent) {
  std::optional<Complex> result;
  Complex square = base;
  for (int rest = std::abs(exponent); rest != 0; rest /= 2) {
    if (rest % 2 != 0) result = result ? *result * square : square;
    if (rest > 1) square = square * square;
  }
  if (!result) return {apply("ones_like", {base.x}), apply("imag", {base.y})};
  return exponent > 0 ? *result : whole_power(base, 0) / *result;
}

Complex power(const Complex& base, const Complex& exponent) {
  const Complex general = exp(exponent * log(base));
  const Real is_one = equal(exponent.x, 0) & equal(exponent.y, 0);
  const Real is_of_zero = equal(base.x, 0) & equal(base.y, 0);
  const Real of_zero = select(exponent.x > 0, 0, NAN);
  return {select(is_one, 1, select(is_of_zero, of_zero, general.x)),
          select(is_one, 0, select(is_of_zero, of_zero, general.y))};
}

std::optional<Complex> apply_unary(Op op, const Complex& z) {
  switch (op) {
      // clang-format off
    case Op::Negate: return Complex{-z.x, -z.y};
    case Op::Round: return Complex{apply("round", {z.x}), apply("round", {z.y})};
    case Op::Sign: return sign(z);
    case Op::Sqrt: return sqrt(z);
    case Op::Rsqrt: return whole_power(sqrt(z), -1);
    case Op::Exp: return exp(z);
    case Op::Exp2: return exp(scaled(z, ln2));
    case Op::Expm1: return expm1(z);
    case Op::Log: return log(z);
    case Op::Log2: return scaled(log(z), std::numbers::log2e);
    case Op::Log10: return scaled(log(z), std::numbers::log10e);
    case Op::Log1p: return log1p(z);
    case Op::Sinh: return sinh(z);
    case Op::Cosh: return cosh(z);
    case Op::Tanh: return tanh(z);
    case Op::Sin: return swapped(sinh(swapped(z)));
    case Op::Cos: return cosh(times_i(z));
    case Op::Tan: return swapped(tanh(swapped(z)));
    case Op::Arcsin: return arcsin(z);
    case Op::Arccos: return arccos(z);
    case Op::Arctan: return swapped(arctanh(swapped(z)));
    case Op::Arcsinh: return swapped(arcsin(swapped(z)));
    case Op::Arccosh: return arccosh(z);
    case Op::Arctanh: return arctanh(z);
    default: return std::nullopt;
      // clang-format on
  }
}

}  // namespace kirsch::core::formula
