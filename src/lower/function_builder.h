#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "graph/size.h"
#include "ir/ir.h"

namespace kirsch::core {

// An address in bytes or, for a counter, its value. In a register tile, the part of its offset that depends
// on run-time strides is added only where it is used.
struct Cursor {
  Cursor(ir::Scalar scalar = {}) : reg(scalar.reg), offset(scalar.constant) {}
  Cursor(ir::Reg reg, Size offset = 0) : reg(reg), offset(offset) {}
  ir::Reg reg;
  Size offset;
};

// Writes one function of vector IR. Blocks are open in a stack, and a statement may go to any of them: it
// then runs before the loops that are open above that block.
class FunctionBuilder {
 public:
  using Kind = ir::Arithmetic::Kind;

  FunctionBuilder() : blocks_(1) {}

  // All parameters come before the first other register.
  ir::Reg add_parameter(std::string name);
  // A parameter that is the value of symbol `number`. One that is given none is 0.
  void add_symbol(int number, std::string name);
  ir::Reg new_reg() { return {function_.register_count++}; }
  ir::Vec new_vector(DType type, int lanes);
  ir::Vec constant(u64 bits, DType type, int lanes);
  [[nodiscard]] ir::VectorInfo info(ir::Vec vector) const { return function_.vectors[vector.id]; }

  [[nodiscard]] int depth() const { return static_cast<int>(blocks_.size()) - 1; }
  template <class Node>
  void emit_at(int depth, Node node) {
    blocks_[depth].statements.push_back({std::move(node)});
  }
  template <class Node>
  void emit(Node node) {
    emit_at(depth(), std::move(node));
  }
  // Runs `write` as if the blocks above `depth` were not open.
  template <class Write>
  void at_depth(int depth, Write write) {
    const std::ptrdiff_t count = this->depth() - depth;
    for (std::ptrdiff_t n = 0; n < count; ++n) hide_block();
    write();
    for (std::ptrdiff_t n = 0; n < count; ++n) show_block();
  }

  void open_block() { blocks_.emplace_back(); }

  ir::Block close_block();

  template <class Body>
  void loop(ir::Scalar count, Body body) {
    open_block();
    body();
    emit(ir::Loop{count, close_block()});
  }

  // The same, with what no pass changes computed beforehand. See take_invariants for what the body may do.
  template <class Body>
  void hoisting_loop(ir::Scalar count, Body body) {
    open_block();
    body();
    emit_hoisted(count, close_block());
  }

  // The same, with what a pass loads of the last one's stores kept in registers; see lower/carry_stores.h.
  template <class Body>
  void carrying_loop(ir::Scalar count, Body body) {
    open_block();
    body();
    emit_carrying(count, close_block());
  }

  // A constant condition leaves just one side.
  template <class Then, class Otherwise>
  void branch(ir::Scalar condition, Then then, Otherwise otherwise) {
    if (condition.reg.id < 0) return condition.constant != 0 ? then() : otherwise();
    const ir::Reg reg = in_register(condition);
    open_block();
    then();
    ir::Block taken = close_block();
    open_block();
    otherwise();
    emit(ir::If{reg, std::move(taken), close_block()});
  }

  template <class Then>
  void when(ir::Scalar condition, Then then) {
    branch(condition, then, [] {});
  }

  // A branch that is seldom taken, and then costs its loop no jump.
  template <class Then>
  void rarely(ir::Reg condition, Then then) {
    open_block();
    then();
    emit(ir::If{condition, close_block(), {}, true});
  }

  // A new vector with the type of the last of `arguments`.
  ir::Vec compute(Op op, std::initializer_list<ir::Vec> arguments);

  // These give the vector of an equal statement in an open block, if there is one, so the rows of a tile
  // share what they compute from the operands that it holds. The arguments are never assigned again.
  ir::Vec compute_once(ir::Compute statement, DType type);
  ir::Vec ramp(ir::Scalar first, i64 step, ir::VectorInfo shape);

  // These fold constants, and so may return an argument's own register. What depends on run-time sizes alone
  // is computed once, in the outermost block that knows them.
  ir::Scalar arithmetic(Kind kind, ir::Scalar a, ir::Scalar b);
  ir::Scalar arithmetic(Kind kind, ir::Scalar a, i64 b) { return arithmetic(kind, a, {{}, b}); }
  ir::Reg in_register(ir::Scalar value) {
    return value.reg.id >= 0 && value.constant == 0 ? value.reg : copy(value);
  }
  ir::Reg copy(ir::Scalar value);
  void advance(ir::Reg reg, Size amount);

  // Gives `size`, which is fixed or is a symbol, its value for as long as `body` runs.
  template <class Body>
  void with_size(Size size, ir::Scalar value, Body body) {
    if (size.is_fixed()) return body();
    const ir::Scalar outer = symbols_.at(size.symbol()->number);
    bind(size.symbol()->number, value);
    body();
    bind(size.symbol()->number, outer);
  }
  [[nodiscard]] ir::Scalar symbol(int number) const { return symbols_.at(number); }
  ir::Scalar value_of(Size size);
  ir::Scalar value_of(Cursor cursor);
  // An i64 vector.
  ir::Vec broadcast(Size size, int lanes);
  // `base + count * step`
  ir::Scalar moved(ir::Scalar base, Size step, ir::Scalar count = {{}, 1}) {
    return arithmetic(Kind::Add, base, arithmetic(Kind::Multiply, count, value_of(step)));
  }

  ir::Function finish() &&;

 private:
  using ValueKey = std::array<i64, 8>;
  struct ValueKeyHash {
    std::size_t operator()(const ValueKey& key) const;
  };
  struct OpenBlock {
    std::unordered_map<ValueKey, ir::Vec, ValueKeyHash> values;
    ir::Block statements;
    std::map<std::tuple<Kind, int, i64, int, i64>, ir::Reg> invariants;
    std::vector<std::pair<Cursor, ir::Reg>> addresses;  // Of cursors with no constant part.
  };

  void bind(int number, ir::Scalar value);
  template <class Node>
  ir::Vec emit_once(const ValueKey& key, Node node, ir::VectorInfo shape);
  void emit_hoisted(ir::Scalar count, ir::Block body);
  void emit_carrying(ir::Scalar count, ir::Block body);
  void emit_after(ir::Block before, ir::Loop loop);
  void hide_block();
  void show_block();
  // The block whose end a value stays the same until, or -1 if it may change.
  [[nodiscard]] int invariant_depth(ir::Scalar value) const;
  ir::Scalar value_of(const Factor& factor);

  ir::Function function_;
  std::vector<OpenBlock> blocks_;
  std::vector<OpenBlock> hidden_;
  std::array<ir::Scalar, max_symbols> symbols_;
  std::unordered_map<int, int> invariant_depths_;  // By register.
  std::map<std::tuple<u64, DType, int>, ir::Vec> constants_;
};

}  // namespace kirsch::core
