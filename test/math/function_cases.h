#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/formula.h"
#include "support/random.h"

// What the math functions are held against, for the tests and for bench/accuracy.
namespace kirsch::core {

constexpr double error_bound_ulp = 3.5;

// One expansion of a function.
struct FunctionCase {
  Op op;
  int argument_count;
  // Ordinary arguments lie within this of zero.
  double reach;
  // Another function of the same argument in the formula, which changes how this one is expanded.
  std::optional<Op> companion = std::nullopt;
};

std::span<const FunctionCase> function_cases();
std::string name_of(const FunctionCase& function);

// The function of operands 0 and 1, expanded. Its first result is the function's.
Formula expanded_formula(const FunctionCase& function, DType type);

// Arguments' bits. A unary function ignores the second.
using Arguments = std::array<u64, 2>;

// Zeros, infinities, NaN, the ends of each range and the points where functions change method.
std::vector<Arguments> special_arguments(const FunctionCase& function, DType type);
// From the whole range, the ordinary range, or close to a point where accuracy is hard to keep.
Arguments random_arguments(Random& random, const FunctionCase& function, DType type);

// The error that counts as one ULP however small the result: not zero for gelu alone.
double smallest_error_unit(Op op, DType type);
// Against long double libm. A wrong NaN, infinity or sign of zero is an infinite error.
double error_in_ulp(Op op, DType type, Arguments arguments, u64 result);

// Whether a processor is slow to multiply by this exact value, or to round a product to it.
bool is_subnormal(long double value, DType type);
// Whether the call is one of those that docs/numerics.md allows to be slow.
bool may_be_slow(Op op, DType type, Arguments arguments);

// As "exp(0x1.8p+1)".
std::string describe_call(const FunctionCase& function, DType type, Arguments arguments);

}  // namespace kirsch::core
