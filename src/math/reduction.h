#pragma once

#include "math/value.h"

// The steps that bring an argument into a polynomial's interval, where several families share them.
namespace kirsch::core::math {

// A small number plus this is rounded to a whole one, which the sum's low bits then hold.
inline double rounding_shift(Value x) { return x.pick(0x1.8p23, 0x1.8p52); }

// 2^(n * factor), for whole n and a result in the normal range.
Value power_of_two(Value n, double factor);

// A constant as the sum of two floats of one type.
struct SplitConstant {
  double high;
  double low;
};

// ln 2, with a high part short enough that its product with any exponent is exact.
SplitConstant short_ln2(Value x);
Value nearest_multiple_of_ln2(Value x);

// x = n ln 2 + r, with n whole and |r| at most ln(2) / 2.
struct Octaves {
  Value n;
  Value r;
};
Octaves split_into_octaves(Value x);

// An argument brought into the range of Op::Scale. Where e^x rounds to zero it becomes 0, since scaling into
// an underflow is slow.
struct ExpArgument {
  Value is_zero;
  Value argument;
};
ExpArgument limit_for_exp(Value x);

// A positive, finite number as 2^exponent * (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
struct LogArgument {
  Value exponent;
  Value fraction;
};
LogArgument split_for_log(Value x);
// Likewise, if the number is not subnormal.
LogArgument split_normal_for_log(Value x);

// `logarithm` where x is positive and finite, and elsewhere what every logarithm of x is.
Value with_log_limits(Value x, Value logarithm);

}  // namespace kirsch::core::math
