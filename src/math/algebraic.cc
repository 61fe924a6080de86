#include "math/functions.h"

namespace kirsch::core::math {

Value sign(Value x) {
  if (is_float(x.type())) return select(x > 0, 1, select(x < 0, -1, abs(x)));
  const Value capped = apply(Op::Minimum, x, 1);
  return is_signed_integer(x.type()) ? apply(Op::Maximum, capped, -1) : capped;
}

Value copy_sign(Value magnitude, Value sign) { return flip_sign(abs(magnitude), sign_bit(sign)); }

Value relu(Value x) { return apply(Op::Maximum, x, 0); }

Value rsqrt(Value x) { return 1 / sqrt(x); }

}  // namespace kirsch::core::math
