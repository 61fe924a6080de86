#include "emit/trial_shapes.h"

#include <algorithm>

namespace kirsch::core {

void for_each_shape(int vector_bytes, Widths widths, const std::function<void(DType, int)>& visit) {
  using enum DType;
  for (const DType type : {Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64}) {
    for (int lanes = 2; lanes * (is_float(type) ? lane_bytes_of(type) : bytes_of(type)) <= vector_bytes;
         lanes *= 2) {
      if ((4 * lanes > vector_bytes) == (widths == Widths::Narrow)) visit(type, lanes);
    }
  }
}

void expect_extended(Trial& trial, ir::Vec x, int vector_bytes, const std::string& label) {
  using enum DType;
  const auto [type, lanes, constant] = trial.info(x);
  if (bytes_of(type) >= 4 || bytes_of(type) * lanes == vector_bytes) return;
  trial.expect(trial.compute(Op::Convert, 4 * lanes > vector_bytes ? I16 : (is_float(type) ? F32 : I32), {x}),
               label);
}

ActiveLanes random_lanes(Trial& trial, int count) {
  Random& random = trial.random;
  if (random.chance(0.25)) return {{0, {{}, count}}, 0, count};
  if (random.chance(0.6)) {
    const auto first = static_cast<int>(random.chance(0.5) ? 0 : random.between(0, count - 1));
    const auto end = static_cast<int>(random.between(first + 1, count));
    return {{first, {{}, end}}, first, end};
  }
  const i64 end = random.chance(0.8) ? random.between(-1, count + 1)
                                     : random.pick<i64>({-(i64{1} << 40) + 2, 257, (i64{1} << 32) + 1});
  const i64 constant = random.pick({0, -16, 5});
  const bool has_start = random.chance(0.3);
  const auto first = static_cast<int>(has_start ? random.between(0, count) : 0);
  const ir::Scalar start = has_start ? ir::Scalar{trial.given(first - constant), constant} : ir::Scalar{};
  return {{0, {trial.given(end - constant), constant}, start},
          first,
          static_cast<int>(std::clamp<i64>(end, 0, count))};
}

}  // namespace kirsch::core
