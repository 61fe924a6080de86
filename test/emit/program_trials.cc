#include "emit/trials.h"

namespace kirsch::core {
namespace {

using enum DType;
using Kind = ir::Arithmetic::Kind;

// Random statements over a fixed set of registers, which are all assigned first and all compared last.
class ProgramMaker {
 public:
  ProgramMaker(Trial& trial, int vector_bytes, Widths widths)
      : trial_(trial), random_(trial.random), widths_(widths) {
    const DType type =
        widths == Widths::Wide ? random_.pick({I32, U8, I64, F32, F64}) : random_.pick({I8, U8, I16, U16});
    const int lanes =
        vector_bytes / (widths == Widths::Wide ? lane_bytes_of(type) : random_.pick({2, bytes_of(type)}));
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
      trial_.add(
          {ir::Arithmetic{result, random_.pick({Kind::Less, Kind::Equal, Kind::Below}), scalar(), scalar()}});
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
    const Op op =
        is_real ? random_.pick({Op::Convert, Op::Add, Op::Subtract, Op::MultiplyAdd, Op::MultiplyAdd,
                                Op::Select, Op::Negate, Op::Library})
                : random_.pick({Op::Convert, Op::Add, Op::Subtract, Op::Multiply, Op::Xor, Op::And, Op::Or,
                                Op::Maximum, Op::Select, widths_ == Widths::Wide ? Op::Modulo : Op::Minimum});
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
      } else if (choice < 0.72) {
        trial_.add({ir::StoreInterleaved{{operand(1), operand(1), operand(1)}, address()}});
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
  Widths widths_;
  std::vector<ir::Vec> vectors_;
  std::vector<ir::Vec> masks_;
  std::vector<ir::Reg> numbers_;
  std::vector<ir::Reg> pointers_;
  int regions_ = 0;
};

}  // namespace

void add_random_program(Trial& trial, int vector_bytes, Widths widths) {
  ProgramMaker(trial, vector_bytes, widths).make();
}

}  // namespace kirsch::core
