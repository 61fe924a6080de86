#include "emit/trials.h"

#include <cmath>
#include <limits>

#include "emit/avoid_bochs_faults.h"

namespace kirsch::core {
namespace {

using enum DType;
using Kind = ir::Arithmetic::Kind;

void for_each_shape(int vector_bytes, const std::function<void(DType, int)>& visit) {
  for (const DType type : {Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64}) {
    for (int lanes = 2; lanes * lane_bytes_of(type) <= vector_bytes; lanes *= 2) visit(type, lanes);
  }
}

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

void add_operation(Trial& trial, Op op, ir::VectorInfo shape, int constant_position) {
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
  // A store would hide wrong bits above a narrow integer.
  if (is_integer(trial.info(result).type) && bytes_of(type) < 4)
    trial.expect(trial.compute(Op::Convert, I32, {result}), label);
}

// A range of lanes, and where it really ends.
std::pair<ir::Lanes, int> random_lanes(Trial& trial, int count) {
  Random& random = trial.random;
  if (random.chance(0.25)) return {{0, {{}, count}}, count};
  if (random.chance(0.6)) {
    const auto first = static_cast<int>(random.chance(0.5) ? 0 : random.between(0, count - 1));
    const auto end = static_cast<int>(random.between(first + 1, count));
    return {{first, {{}, end}}, end};
  }
  const i64 end = random.chance(0.8) ? random.between(-1, count + 1)
                                     : random.pick<i64>({-(i64{1} << 40) + 2, 257, (i64{1} << 32) + 1});
  const i64 constant = random.pick({0, -16, 5});
  const ir::Scalar start = random.chance(0.3)
                               ? ir::Scalar{trial.given(random.between(0, count) - constant), constant}
                               : ir::Scalar{};
  return {{0, {trial.given(end - constant), constant}, start},
          static_cast<int>(std::clamp<i64>(end, 0, count))};
}

// The same place, at times by a displacement that takes 64 bits.
ir::Address disguise(Trial& trial, const ir::Address& address) {
  if (!trial.random.chance(0.15)) return address;
  const i64 far = trial.random.pick<i64>({i64{1} << 40, -(i64{1} << 33)});
  const ir::Reg base = trial.reg();
  trial.add({ir::Arithmetic{base, Kind::Subtract, {address.base, 0}, {trial.given(far), 0}}});
  return {base, address.displacement + far};
}

void add_strided_access(Trial& trial, DType type, int count, i64 stride) {
  const i64 bytes = bytes_of(type);
  const auto [lanes, end] = random_lanes(trial, count);
  const i64 low = std::min(lanes.first * stride, std::max(end - 1, 0) * stride);
  const i64 high = std::max(lanes.first * stride, std::max(end - 1, 0) * stride) + bytes;
  const std::string label = fmt::format("{}x{} stride {} lanes {}..{}{}", name_of(type), count, stride,
                                        lanes.first, end, lanes.end.reg.id < 0 ? "" : " at run time");
  const ir::Address edge = {Trial::page, trial.random.chance(0.5) ? -low : Trial::page_bytes - high};
  const ir::Vec loaded = trial.vec(type, count);
  trial.add({ir::Load{loaded, disguise(trial, edge), stride, lanes}});
  trial.expect(loaded, "load " + label);
  const ir::Vec value = trial.given(type, count);
  ir::Address region = trial.expect_region(U8, high - low + 64, "store " + label);
  region.displacement += 32 - low;
  trial.add({ir::Store{value, disguise(trial, region), stride, lanes}});
  trial.add({ir::Store{value, edge, stride, lanes}});
}

void add_single_accesses(Trial& trial, DType type, int count) {
  const ir::Address last = {Trial::page, Trial::page_bytes - bytes_of(type)};
  const ir::Vec one = trial.vec(type, count);
  const ir::Vec all = trial.vec(type, count);
  trial.add({ir::ScalarStore{trial.given(type, count), last}});
  trial.add({ir::Prefetch{{Trial::page, Trial::page_bytes}, trial.random.pick({1, 2})}});
  trial.add({ir::ScalarLoad{one, last}});
  trial.add({ir::BroadcastLoad{all, disguise(trial, last)}});
  trial.expect(one, "scalar load");
  trial.expect(all, "broadcast load");
  trial.add({ir::Store{all, trial.expect_region(type, count, "streaming store"), bytes_of(type),
                       trial.all_lanes(all), true}});
  // Only lane 1 is anywhere near memory.
  constexpr i64 huge = i64{1} << 40;
  trial.add({ir::Store{trial.given(type, count), {Trial::page, -huge}, huge, {1, {{}, 2}}}});
  trial.add({ir::Load{one, {Trial::page, -huge}, huge, {1, {{}, 2}}}});
  trial.expect(one, "huge stride");
}

void add_gather(Trial& trial, DType type, int count) {
  const std::pair<ir::Lanes, int> range = random_lanes(trial, count);
  const i64 reach = Trial::page_bytes / 2 / bytes_of(type);
  int lane = -1;
  const ir::Vec offsets = trial.given(I64, count, [&] {
    ++lane;
    return lane >= range.first.first && lane < range.second ? trial.random.between(-reach, reach - 1) : reach;
  });
  const ir::Vec result = trial.vec(type, count);
  trial.add(
      {ir::Gather{result, disguise(trial, {Trial::page, Trial::page_bytes / 2}), offsets, range.first}});
  trial.expect(result, "gather");
}

// Random statements over a fixed set of registers, which are all assigned first and all compared last.
class ProgramMaker {
 public:
  ProgramMaker(Trial& trial, int vector_bytes) : trial_(trial), random_(trial.random) {
    const DType type = random_.pick({I32, U8, I64, F32, F64});
    const int lanes = vector_bytes / lane_bytes_of(type);
    for (i64 i = random_.pick({3, 12, 28, 45}); i > 0; --i) vectors_.push_back(trial.given(type, lanes));
    for (i64 i = random_.pick({1, 4, 10}); i > 0; --i) masks_.push_back(trial.given(Bool, lanes));
    for (i64 i = random_.pick({2, 8, 24}); i > 0; --i)
      numbers_.push_back(trial.given(random_.between(-9, 9)));
    for (i64 i = random_.pick({1, 6, 20}); i > 0; --i) {
      pointers_.push_back(trial.reg());
      trial.add({ir::Arithmetic{pointers_.back(), Kind::Copy, {Trial::page, 0}}});
    }
  }

  void make() {
    add_statements(0);
    for (const ir::Vec vector : vectors_) trial_.expect(vector, "vector");
    for (const ir::Vec mask : masks_) trial_.expect(mask, "mask");
    for (const ir::Reg number : numbers_) trial_.expect(number, "number");
  }

 private:
  [[nodiscard]] ir::VectorInfo shape() const { return trial_.info(vectors_[0]); }
  ir::Scalar scalar() {
    return {random_.chance(0.7) ? random_.pick(numbers_) : ir::Reg{}, random_.pick({0, 0, 1, -3})};
  }

  ir::Reg few_low_bits() {
    const ir::Reg result = trial_.reg();
    if (random_.chance(0.4)) {
      trial_.add({ir::Arithmetic{result, random_.pick({Kind::Less, Kind::Equal}), scalar(), scalar()}});
      return result;
    }
    trial_.add({ir::Arithmetic{result, Kind::And, {random_.pick(numbers_), 0}, {{}, random_.pick({1, 3})}}});
    return result;
  }

  // A pointer moves by at most 16 bytes at a time, and is set back before it can leave the page.
  ir::Address address() {
    const ir::Reg pointer = random_.pick(pointers_);
    const i64 step = bytes_of(shape().type);
    if (!random_.chance(0.3)) return {pointer, step * random_.between(0, 20)};
    const ir::Reg offset = trial_.reg();
    trial_.add({ir::Arithmetic{offset, Kind::Subtract, {pointer, 0}, {Trial::page, 0}}});
    trial_.add({ir::Arithmetic{offset, Kind::And, {offset, 0}, {{}, 1023}}});
    trial_.add({ir::Arithmetic{pointer, Kind::Add, {Trial::page, 0}, {offset, 0}}});
    return {pointer, 0, 2 * step};
  }

  ir::Vec operand(int depth) {
    const auto [type, lanes, constant] = shape();
    if (depth > 2 || random_.chance(0.55)) return random_.pick(vectors_);
    if (random_.chance(0.3))
      return trial_.vec(type, lanes, bits_of_integer(random_.chance(0.3) ? 0 : random_.between(1, 40), type));
    const ir::Vec result = trial_.vec(type, lanes);
    if (random_.chance(0.5)) {
      assign(result, depth + 1);
    } else if (random_.chance(0.4)) {
      trial_.add({ir::BroadcastLoad{result, address()}});
    } else {
      const ir::Lanes some =
          random_.chance(0.7) ? trial_.all_lanes(result) : ir::Lanes{0, {random_.pick(numbers_), 2}};
      trial_.add({ir::Load{result, address(), i64{bytes_of(type)} * random_.pick({1, 1, 1, 3}), some}});
    }
    return result;
  }

  void assign(ir::Vec result, int depth) {
    const bool is_real = is_float(shape().type);
    const Op op = is_real ? random_.pick({Op::Convert, Op::Add, Op::Subtract, Op::MultiplyAdd,
                                          Op::MultiplyAdd, Op::Select, Op::Negate, Op::Library})
                          : random_.pick({Op::Convert, Op::Add, Op::Subtract, Op::Multiply, Op::Xor, Op::And,
                                          Op::Or, Op::Maximum, Op::Select, Op::Modulo});
    ir::Compute node{result, op, {operand(depth)}};
    if (op != Op::Convert && op != Op::Negate) node.arguments[1] = operand(depth);
    if (op == Op::MultiplyAdd || op == Op::Select || op == Op::Library) node.arguments[2] = operand(depth);
    if (op == Op::Select || op == Op::Library) {
      node.arguments[0] = random_.chance(0.5)
                              ? random_.pick(masks_)
                              : trial_.compute(Op::Less, Bool, {node.arguments[0], operand(3)});
    }
    if (op == Op::Library)
      std::tie(node.arguments[3], node.immediate) = std::pair(operand(depth), static_cast<u64>(Op::Arctan));
    trial_.add({node});
  }

  void add_region(int depth) {
    const auto body = [&] {
      return trial_.block([&] {
        if (random_.chance(0.2)) trial_.add({ir::Prefetch{{Trial::page}}});
        add_statements(depth + 1);
      });
    };
    if (random_.chance(0.6)) {
      const ir::Scalar count = random_.chance(0.5) ? ir::Scalar{{}, random_.between(0, 3)}
                                                   : ir::Scalar{few_low_bits(), random_.between(-1, 1)};
      trial_.add({ir::Loop{count, body()}});
    } else {
      trial_.add({ir::If{few_low_bits(), body(), random_.chance(0.5) ? body() : ir::Block{}}});
    }
  }

  void add_statements(int depth) {
    for (i64 left = random_.between(depth == 0 ? 8 : 0, random_.chance(0.2) ? 30 : 8); left > 0; --left) {
      const double choice = random_.fraction();
      if (choice < 0.2 && depth < 4 && ++regions_ < 16) {
        add_region(depth);
      } else if (choice < 0.6) {
        assign(random_.pick(vectors_), 0);
      } else if (choice < 0.7) {
        trial_.add({ir::Compute{random_.pick(masks_), Op::Less, {operand(1), operand(1)}}});
        trial_.add(
            {ir::Compute{random_.pick(masks_), Op::Xor, {random_.pick(masks_), random_.pick(masks_)}}});
      } else if (choice < 0.8) {
        trial_.add({ir::Store{operand(1), address(), bytes_of(shape().type), trial_.all_lanes(vectors_[0])}});
      } else {
        const Kind kind = random_.pick(
            {Kind::Copy, Kind::Add, Kind::Add, Kind::Subtract, Kind::Multiply, Kind::Minimum, Kind::Less});
        const ir::Reg result = random_.pick(numbers_);
        trial_.add(
            {ir::Arithmetic{result, kind, random_.chance(0.4) ? ir::Scalar{result, 0} : scalar(), scalar()}});
      }
    }
  }

  Trial& trial_;
  Random& random_;
  std::vector<ir::Vec> vectors_;
  std::vector<ir::Vec> masks_;
  std::vector<ir::Reg> numbers_;
  std::vector<ir::Reg> pointers_;
  int regions_ = 0;
};

}  // namespace

void add_operations(Trial& trial, int vector_bytes, double share) {
  for_each_shape(vector_bytes, [&](DType type, int lanes) {
    for (const Op op : primitives_for(type)) {
      for (const int constant_position : {-1, 0, 1}) {
        if (trial.random.chance(share)) add_operation(trial, op, {type, lanes}, constant_position);
      }
    }
  });
}

void add_conversions(Trial& trial, int vector_bytes, double share) {
  for_each_shape(vector_bytes, [&](DType from, int lanes) {
    for_each_shape(vector_bytes, [&](DType to, int to_lanes) {
      if (to_lanes != lanes || !trial.random.chance(share)) return;
      const auto next = [&] {
        return conversion_source_for_bochs(awkward_bits(trial.random, from), from, to);
      };
      const ir::Vec source =
          trial.random.chance(0.1) ? trial.vec(from, lanes, next()) : trial.given(from, lanes, next);
      const ir::Vec result = trial.compute(Op::Convert, to, {source});
      const std::string label = fmt::format("convert {} to {}", name_of(from), name_of(to));
      trial.expect(result, label);
      if (bytes_of(to) < 4) trial.expect(trial.compute(Op::Convert, F32, {result}), label);
    });
  });
}

void add_accesses(Trial& trial, int vector_bytes, double share) {
  for_each_shape(vector_bytes, [&](DType type, int lanes) {
    for (const i64 elements : {1, 1, 1, 1, 0, -1, 2, -2, 3}) {
      if (trial.random.chance(share)) add_strided_access(trial, type, lanes, elements * bytes_of(type));
    }
    if (trial.random.chance(share)) add_strided_access(trial, type, lanes, bytes_of(type) + 5);
    if (trial.random.chance(share)) add_single_accesses(trial, type, lanes);
    if (lanes * 8 <= vector_bytes && trial.random.chance(share)) add_gather(trial, type, lanes);
  });
}

void add_shuffles(Trial& trial, int vector_bytes, double share) {
  for_each_shape(vector_bytes, [&](DType type, int lanes) {
    if (!trial.random.chance(share)) return;
    const ir::Vec a = trial.given(type, lanes);
    const ir::Vec b = trial.given(type, lanes);
    const ir::Vec result = trial.vec(type, lanes);
    for (int group = 1; group < lanes; group *= 2) {
      for (const ir::Zip::Half half : {ir::Zip::Half::Even, ir::Zip::Half::Odd}) {
        trial.add({ir::Zip{result, a, b, group, half}});
        trial.expect(result, fmt::format("zip by {}", group));
      }
    }
    trial.add({ir::Blend{result, a, b, random_lanes(trial, lanes).first}});
    trial.expect(result, "blend");
    if (type == F16 || type == BF16) return;
    for (const Op op : type == Bool ? std::vector{Op::And, Op::Or}
                                    : std::vector{Op::Add, Op::Multiply, Op::Minimum, Op::Maximum}) {
      trial.add({ir::Fold{result, op, a}});
      trial.expect(result, fmt::format("fold {}", name_of(op)), 1);
    }
    if (type != I32 && type != I64) return;
    for (const ir::Reg first : {ir::Reg{}, trial.given(static_cast<i64>(trial.random.bits()))}) {
      trial.add({ir::Ramp{result, {first, -5}, trial.random.pick<i64>({1, -3, i64{1} << 35})}});
      trial.expect(result, "ramp");
    }
  });
}

void add_scalar_arithmetic(Trial& trial, double share) {
  constexpr i64 most = std::numeric_limits<i64>::max();
  constexpr auto numbers =
      std::to_array<i64>({0, 1, 3, 7, 64, 1000, (i64{1} << 31) + 1, i64{1} << 40, most - 1, most, -1, -most});
  for (int kind = 0; kind <= static_cast<int>(Kind::Less); ++kind) {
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

void add_random_program(Trial& trial, int vector_bytes) { ProgramMaker(trial, vector_bytes).make(); }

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
