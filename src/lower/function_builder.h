#pragma once

#include <deque>
#include <map>

#include "ir/ir.h"

namespace kirsch::core {

// Writes one function of vector IR. Blocks are open in a stack, and a statement may go to any of them: it
// then runs before the loops that are open above that block.
class FunctionBuilder {
 public:
  using Kind = ir::Arithmetic::Kind;

  FunctionBuilder() : blocks_(1) {}

  // All parameters come before the first other register.
  ir::Reg add_parameter(std::string name);
  ir::Reg new_reg() { return {function_.register_count++}; }
  ir::Vec new_vector(DType type, int lanes);
  ir::Vec constant(u64 bits, DType type, int lanes);
  [[nodiscard]] ir::VectorInfo info(ir::Vec vector) const { return function_.vectors[vector.id]; }

  [[nodiscard]] int depth() const { return static_cast<int>(blocks_.size()) - 1; }
  template <class Node>
  void emit_at(int depth, Node node) {
    blocks_[depth].push_back({std::move(node)});
  }
  template <class Node>
  void emit(Node node) {
    emit_at(depth(), std::move(node));
  }
  void open_block() { blocks_.emplace_back(); }

  ir::Block close_block();

  template <class Body>
  void loop(ir::Scalar count, Body body) {
    open_block();
    body();
    emit(ir::Loop{count, close_block()});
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

  // A branch that is seldom taken, and then costs its loop no jump.
  template <class Then>
  void rarely(ir::Reg condition, Then then) {
    open_block();
    then();
    emit(ir::If{condition, close_block(), {}, true});
  }

  // A new vector with the type of the last of `arguments`.
  ir::Vec compute(Op op, std::initializer_list<ir::Vec> arguments);

  // These fold constants, and so may return an argument's own register.
  ir::Scalar arithmetic(Kind kind, ir::Scalar a, ir::Scalar b);
  ir::Scalar arithmetic(Kind kind, ir::Scalar a, i64 b) { return arithmetic(kind, a, {{}, b}); }
  ir::Reg in_register(ir::Scalar value) {
    return value.reg.id >= 0 && value.constant == 0 ? value.reg : copy(value);
  }
  ir::Reg copy(ir::Scalar value);
  void advance(ir::Reg reg, i64 amount) { emit(ir::Arithmetic{reg, Kind::Add, {reg}, {{}, amount}}); }

  ir::Function finish() &&;

 private:
  ir::Function function_;
  std::deque<ir::Block> blocks_;
  std::map<std::tuple<u64, DType, int>, ir::Vec> constants_;
};

}  // namespace kirsch::core
