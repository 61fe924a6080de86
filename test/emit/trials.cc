#include "emit/trials.h"

#include <cmath>
#include <limits>

#include "emit/avoid_bochs_faults.h"
#include "emit/trial_shapes.h"

namespace kirsch::core {
namespace {

using enum DType;
using Kind = ir::Arithmetic::Kind;

// Mostly numbers at or beside a tie of some rounding, or an end of some range.
u64 awkward_bits(Random& random, DType type) {
  if (type == Bool || random.chance(0.3)) return random_bits(random, type, Data::Extremes);
  if (is_integer(type)) {
    const i64 top = random.between(0, 8 * bytes_of(type) - 1);
    const i64 tie = top - random.pick({0, 1, 8, 11, 24, 53});
    const u64 bits = (u64{1} << top) + (tie >= 0 ? u64{1} << tie : 0) + random.between(-1, 1);
    return bits_of_integer(static_cast<i64>(random.chance(0.3) ? -bits : bits), type);
  }
  const int exponent = random.pick({-149, -134, -130, -126, -25, -20, -14, -1, 0,  1,  3,  7,
                                    8,    15,   16,   23,   31,  32,  40,  52, 62, 63, 64, 127});
  const double tie = std::ldexp(random.pick({0, 1, 3}), -random.pick({1, 4, 8, 11, 24}));
  const u64 bits = bits_of(std::ldexp(random.chance(0.3) ? -1 - tie : 1 + tie, exponent), type);
  return (bits + random.between(-1, 1)) & (~u64{0} >> (64 - (8 * bytes_of(type))));
}

std::vector<Op> primitives_for(DType type) {
  std::vector<Op> ops = {Op::Select, Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual};
  const auto add = [&](std::initializer_list<Op> more) { ops.insert(ops.end(), more); };
  if (type == F16 || type == BF16) return {Op::Select};
  add({Op::Add, Op::Multiply, Op::Minimum, Op::Maximum});
  if (type != Bool) add({Op::Subtract, Op::Negate, Op::Abs});
  if (!is_float(type)) add({Op::And, Op::Or, Op::Xor, Op::Not});
  if (is_integer(type)) add({Op::FloorDivide, Op::Modulo, Op::ShiftLeft, Op::ShiftRight});
  if (is_float(type)) {
    add({Op::Divide, Op::MultiplyAdd, Op::Sqrt, Op::Lesser, Op::Greater, Op::Floor, Op::Ceil, Op::Round,
         Op::Trunc, Op::Scale, Op::Library});
  }
  if (bytes_of(type) >= 4) add({Op::Bitcast});
  if (type == U16) add({Op::MultiplyHigh});
  return ops;
}

u64 argument_bits(Random& random, Op op, DType type, int position) {
  if (op == Op::Scale) {
    const i64 limit = random.chance(0.5) ? 20 : (type == F32 ? 230 : 2020);
    return position == 0 ? bits_of(0.5 + random.fraction(), type)
                         : bits_of_integer(random.between(-limit, limit), type);
  }
  if (position == 1 && op >= Op::FloorDivide && op <= Op::ShiftRight && random.chance(0.7)) {
    return bits_of_integer(random.between(-3, random.chance(0.5) ? 9 : 66), type);
  }
  if (op >= Op::Equal && op <= Op::LessEqual && random.chance(0.5))
    return random_bits(random, type, Data::SmallIntegers);
  const u64 bits = awkward_bits(random, type);
  // Of two zeros, Minimum and Maximum may give either.
  return (op == Op::Minimum || op == Op::Maximum) && to_double(bits, type) == 0 ? 0 : bits;
}

void add_operation(Trial& trial, int vector_bytes, Op op, ir::VectorInfo shape, int constant_position) {
  const DType type = shape.type;
  const auto argument = [&](int position) {
    const auto next = [&] {
      const u64 bits = argument_bits(trial.random, op, type, position);
      return op == Op::ShiftRight && position == 1 ? shift_count_for_bochs(bits, type) : bits;
    };
    return position == constant_position ? trial.vec(type, shape.lanes, next())
                                         : trial.given(type, shape.lanes, next);
  };
  const auto maybe_negated = [&](int position) {
    return trial.random.chance(0.4) ? trial.compute(Op::Negate, type, {argument(position)})
                                    : argument(position);
  };
  ir::Vec result;
  if (op == Op::Select) {
    result = trial.compute(op, type, {trial.given(Bool, shape.lanes), argument(0), argument(1)});
  } else if (op == Op::Library) {
    const auto callee = static_cast<u64>(trial.random.pick({Op::Sin, Op::Fmod}));
    result = trial.compute(op, type, {trial.given(Bool, shape.lanes), argument(0), argument(1), argument(2)},
                           callee);
  } else if (op == Op::MultiplyAdd) {
    result = trial.compute(op, type, {maybe_negated(0), maybe_negated(1), maybe_negated(2)});
  } else if (op == Op::Bitcast) {
    result = trial.compute(op, bytes_of(type) == 4 ? (type == F32 ? I32 : F32) : (type == F64 ? U64 : F64),
                           {argument(0)});
  } else if (op == Op::Not || (op >= Op::Negate && op <= Op::Sqrt) || (op >= Op::Floor && op <= Op::Trunc)) {
    result = trial.compute(op, type, {argument(0)});
  } else {
    result =
        trial.compute(op, op >= Op::Equal && op <= Op::LessEqual ? Bool : type, {argument(0), argument(1)});
  }
  const std::string label =
      fmt::format("{} of {}, constant {}", name_of(op), name_of(type), constant_position);
  trial.expect(result, label);
  expect_extended(trial, result, vector_bytes, label);
}

}  // namespace

void add_operations(Trial& trial, int vector_bytes, double share, Widths widths) {
  for_each_shape(vector_bytes, widths, [&](DType type, int lanes) {
    for (const Op op : primitives_for(type)) {
      for (const int constant_position : {-1, 0, 1}) {
        const bool is_shift = op == Op::ShiftLeft || op == Op::ShiftRight;
        const bool needs_wide_lanes =
            op == Op::FloorDivide || op == Op::Modulo || (is_shift && constant_position != 1);
        if (widths == Widths::Narrow && needs_wide_lanes) continue;
        if (trial.random.chance(share))
          add_operation(trial, vector_bytes, op, {type, lanes}, constant_position);
      }
    }
  });
}

void add_conversions(Trial& trial, int vector_bytes, double share, Widths widths) {
  for_each_shape(vector_bytes, widths, [&](DType from, int lanes) {
    for_each_shape(vector_bytes, widths, [&](DType to, int to_lanes) {
      if (to_lanes != lanes || !trial.random.chance(share)) return;
      const auto next = [&] {
        return conversion_source_for_bochs(awkward_bits(trial.random, from), from, to);
      };
      const ir::Vec source =
          trial.random.chance(0.1) ? trial.vec(from, lanes, next()) : trial.given(from, lanes, next);
      const ir::Vec result = trial.compute(Op::Convert, to, {source});
      const std::string label = fmt::format("convert {} to {}", name_of(from), name_of(to));
      trial.expect(result, label);
      expect_extended(trial, result, vector_bytes, label);
      // What is only stored is converted in another way.
      if (is_integer(to) && bytes_of(to) < 4)
        trial.expect(trial.compute(Op::Convert, to, {source}), label + " to store");
    });
  });
}

void add_shuffles(Trial& trial, int vector_bytes, double share, Widths widths) {
  for_each_shape(vector_bytes, widths, [&](DType type, int lanes) {
    if (!trial.random.chance(share)) return;
    const ir::Vec a = trial.given(type, lanes);
    const ir::Vec b = trial.given(type, lanes);
    const ir::Vec result = trial.vec(type, lanes);
    for (int group = 1; group < lanes && widths == Widths::Wide; group *= 2) {
      for (const ir::Zip::Half half : {ir::Zip::Half::Even, ir::Zip::Half::Odd}) {
        trial.add({ir::Zip{result, a, b, group, half}});
        trial.expect(result, fmt::format("zip by {}", group));
      }
    }
    trial.add({ir::Blend{result, a, b, random_lanes(trial, lanes).lanes}});
    trial.expect(result, "blend");
    if (type == F16 || type == BF16) return;
    for (const Op op : type == Bool ? std::vector{Op::And, Op::Or}
                                    : std::vector{Op::Add, Op::Multiply, Op::Minimum, Op::Maximum}) {
      trial.add({ir::Fold{result, op, a}});
      trial.expect(result, fmt::format("fold {}", name_of(op)), 1);
    }
    if (!is_integer(type)) return;
    for (const ir::Reg first : {ir::Reg{}, trial.given(static_cast<i64>(trial.random.bits()))}) {
      trial.add({ir::Ramp{result, {first, -5}, trial.random.pick<i64>({0, 1, -3, 37, i64{1} << 35})}});
      trial.expect(result, "ramp");
      expect_extended(trial, result, vector_bytes, "ramp");
    }
  });
}

void add_scalar_arithmetic(Trial& trial, double share) {
  constexpr i64 most = std::numeric_limits<i64>::max();
  constexpr auto numbers =
      std::to_array<i64>({0, 1, 3, 7, 64, 1000, (i64{1} << 31) + 1, i64{1} << 40, most - 1, most, -1, -most});
  for (int kind = 0; kind <= static_cast<int>(Kind::Below); ++kind) {
    const bool divides =
        static_cast<Kind>(kind) == Kind::Divide || static_cast<Kind>(kind) == Kind::Remainder;
    const auto scalar = [&](i64 number) {
      return trial.random.chance(0.3) ? ir::Scalar{{}, number} : ir::Scalar{trial.given(number - 1), 1};
    };
    for (const i64 a : numbers) {
      for (const i64 b : numbers) {
        if ((divides && (a < 0 || b <= 0)) || !trial.random.chance(share)) continue;
        const ir::Reg result = trial.reg();
        trial.add({ir::Arithmetic{result, static_cast<Kind>(kind), scalar(a),
                                  divides ? ir::Scalar{{}, b} : scalar(b)}});
        trial.expect(result, fmt::format("kind {} of {} and {}", kind, a, b));
      }
    }
  }
}

void add_calls(Trial& trial, int argument_count) {
  // The callee takes a task's number, a pointer and some numbers, and stores a hash of those.
  Trial callee(0);
  callee.function = {std::vector<std::string>(argument_count + 2, "parameter"), argument_count + 2};
  const ir::Reg task{0};
  const ir::Reg pointer{1};
  const ir::Reg hash = callee.reg();
  callee.add({ir::Arithmetic{hash, Kind::Multiply, {task, 0}, {{}, 16}}});
  callee.add({ir::Arithmetic{pointer, Kind::Add, {pointer, 0}, {hash, 0}}});
  callee.add({ir::Loop{{{}, 2}, callee.block([&] {
                         for (int i = 2; i < argument_count + 2; ++i) {
                           callee.add({ir::Arithmetic{hash, Kind::Multiply, {hash, 0}, {{}, 31}}});
                           callee.add({ir::Arithmetic{hash, Kind::Add, {hash, 0}, {{i}, 0}}});
                           callee.add({ir::Arithmetic{{i}, Kind::Add, {{i}, 0}, {{}, 1}}});
                         }
                       })}});
  const ir::Vec lanes = callee.vec(I64, 2);
  callee.add({ir::Ramp{lanes, {hash, 0}, 1}});
  callee.add({ir::Store{lanes, {pointer}, 8, callee.all_lanes(lanes)}});
  callee.add({ir::Ramp{lanes, {task, 0}, 1}});
  callee.add(
      {ir::Require{callee.compute(Op::NotEqual, Bool, {lanes, callee.vec(I64, 2, 2)}), {0, {{}, 1}}, 7}});
  callee.add(
      {ir::Require{callee.compute(Op::NotEqual, Bool, {lanes, callee.vec(I64, 2, 5)}), {0, {{}, 1}}, 8}});
  const auto number = static_cast<int>(trial.callees.size());
  trial.callees.push_back(callee.function);

  std::vector<ir::Scalar> arguments = {{Trial::output, trial.expect_region(I64, 10, "tasks").displacement}};
  std::vector<ir::Reg> numbers(20);
  for (ir::Reg& reg : numbers) reg = trial.given(static_cast<i64>(trial.random.bits()));
  for (int i = 0; i < argument_count; ++i) arguments.push_back({trial.random.pick(numbers), i});
  trial.add({ir::Loop{{{}, 2}, trial.block([&] {
                        trial.add({ir::Parallel{number, 4, arguments}});
                        arguments.insert(arguments.begin(), {{}, 4});
                        trial.add({ir::Call{number, arguments}});
                        for (const ir::Reg reg : numbers)
                          trial.add({ir::Arithmetic{reg, Kind::Multiply, {reg, 0}, {{}, 3}}});
                      })}});
}

}  // namespace kirsch::core
