#include "lower/function_builder.h"

#include <algorithm>

#include <numeric>
#include "base/interrupts.h"
#include "interpret/evaluate.h"
#include "ir/arithmetic.h"
#include "lower/carry_stores.h"
#include "lower/loop_invariants.h"

namespace kirsch::core {

ir::Reg FunctionBuilder::add_parameter(std::string name) {
  KIRSCH_CHECK(std::ssize(function_.parameters) == function_.register_count);
  function_.parameters.push_back(std::move(name));
  return new_reg();
}

ir::Vec FunctionBuilder::new_vector(DType type, int lanes) {
  note_progress();
  function_.vectors.push_back({type, lanes});
  return {static_cast<int>(function_.vectors.size()) - 1};
}

ir::Vec FunctionBuilder::constant(u64 bits, DType type, int lanes) {
  const auto [entry, is_new] = constants_.try_emplace({bits, type, lanes});
  if (is_new) {
    entry->second = new_vector(type, lanes);
    function_.vectors.back().constant = bits;
  }
  return entry->second;
}

ir::Block FunctionBuilder::close_block() {
  ir::Block block = std::move(blocks_.back().statements);
  blocks_.pop_back();
  return block;
}

void FunctionBuilder::emit_hoisted(ir::Scalar count, ir::Block body) {
  ir::Block before = take_invariants(body, function_);
  emit_after(std::move(before), {count, std::move(body)});
}

void FunctionBuilder::emit_carrying(ir::Scalar count, ir::Block body) {
  ir::Block before = take_invariants(body, function_, Invariants::OfVectors);
  std::ranges::move(carry_stores(body, function_), std::back_inserter(before));
  emit_after(std::move(before), {count, std::move(body)});
}

void FunctionBuilder::emit_after(ir::Block before, ir::Loop loop) {
  when(before.empty() ? ir::Scalar{{}, 1} : arithmetic(Kind::Less, {}, loop.count), [&] {
    std::ranges::move(before, std::back_inserter(blocks_.back().statements));
    emit(std::move(loop));
  });
}

void FunctionBuilder::hide_block() {
  hidden_.push_back(std::move(blocks_.back()));
  blocks_.pop_back();
}

void FunctionBuilder::show_block() {
  blocks_.push_back(std::move(hidden_.back()));
  hidden_.pop_back();
}

ir::Vec FunctionBuilder::compute(Op op, std::initializer_list<ir::Vec> arguments) {
  const ir::VectorInfo like = info(*std::prev(arguments.end()));
  ir::Compute statement{new_vector(like.type, like.lanes), op, {}};
  std::ranges::copy(arguments, statement.arguments.begin());
  emit(statement);
  return statement.result;
}

std::size_t FunctionBuilder::ValueKeyHash::operator()(const ValueKey& key) const {
  return std::accumulate(key.begin(), key.end(), u64{0},
                         [](u64 hash, i64 part) { return (hash * 1000003) + part; });
}

template <class Node>
ir::Vec FunctionBuilder::emit_once(const ValueKey& key, Node node, ir::VectorInfo shape) {
  for (const OpenBlock& block : blocks_) {
    if (const auto found = block.values.find(key); found != block.values.end()) return found->second;
  }
  node.result = blocks_.back().values[key] = new_vector(shape.type, shape.lanes);
  emit(node);
  return node.result;
}

ir::Vec FunctionBuilder::compute_once(ir::Compute statement, DType type) {
  const auto [a, b, c, d] = statement.arguments;
  if (statement.op == Op::Select && info(a).constant) return info(a).constant != 0 ? b : c;
  std::array<u64, 4> known{};
  bool is_known = !is_float(type) && !is_float(info(a).type) && statement.op != Op::Library;
  for (std::size_t n = 0; is_known && n < known.size() && statement.arguments.at(n).id >= 0; ++n) {
    is_known = info(statement.arguments.at(n)).constant.has_value();
    known.at(n) = info(statement.arguments.at(n)).constant.value_or(0);
  }
  if (is_known)
    return constant(evaluate(statement.op, type, info(a).type, known, statement.immediate), type,
                    info(a).lanes);
  return emit_once({static_cast<i64>(statement.op), static_cast<i64>(type),
                    static_cast<i64>(statement.immediate), a.id, b.id, c.id, d.id},
                   statement, {type, info(a).lanes});
}

ir::Vec FunctionBuilder::ramp(ir::Scalar first, i64 step, ir::VectorInfo shape) {
  if (first.reg.id < 0 && step == 0)
    return constant(bits_of_integer(first.constant, shape.type), shape.type, shape.lanes);
  return emit_once({static_cast<i64>(Op::Read), static_cast<i64>(shape.type), shape.lanes, first.reg.id,
                    first.constant, step},
                   ir::Ramp{{}, first, step}, shape);
}

ir::Scalar FunctionBuilder::arithmetic(Kind kind, ir::Scalar a, ir::Scalar b) {
  const bool is_commutative = kind == Kind::Add || kind == Kind::Multiply || kind == Kind::And;
  if (is_commutative && a.reg.id < 0) std::swap(a, b);
  if (b.reg.id < 0) {
    if (a.reg.id < 0) return {{}, ir::calculate(kind, a.constant, b.constant)};
    if (kind == Kind::Add || kind == Kind::Subtract)
      return {a.reg, ir::calculate(kind, a.constant, b.constant)};
    if (kind == Kind::Multiply && b.constant == 0) return {};
    if ((kind == Kind::Multiply || kind == Kind::Divide) && b.constant == 1) return a;
    if (kind == Kind::And) return b.constant != 0 ? a : b;  // Only conditions are joined this way.
  }
  if (invariant_depth(a) < 0 || invariant_depth(b) < 0) {
    const ir::Reg result = new_reg();
    emit(ir::Arithmetic{result, kind, a, b});
    return {result};
  }
  const int outermost = std::max(invariant_depth(a), invariant_depth(b));
  const auto [entry, is_new] =
      blocks_[outermost].invariants.try_emplace({kind, a.reg.id, a.constant, b.reg.id, b.constant});
  if (is_new) {
    entry->second = new_reg();
    invariant_depths_[entry->second.id] = outermost;
    emit_at(outermost, ir::Arithmetic{entry->second, kind, a, b});
  }
  return {entry->second};
}

int FunctionBuilder::invariant_depth(ir::Scalar value) const {
  if (value.reg.id < 0) return 0;
  const auto found = invariant_depths_.find(value.reg.id);
  return found == invariant_depths_.end() ? -1 : found->second;
}

ir::Reg FunctionBuilder::copy(ir::Scalar value) {
  const ir::Reg result = new_reg();
  emit(ir::Arithmetic{result, Kind::Copy, value, {}});
  return result;
}

ir::Function FunctionBuilder::finish() && {
  function_.body = close_block();
  return std::move(function_);
}

}  // namespace kirsch::core
