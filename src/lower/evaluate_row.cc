#include "lower/evaluate_row.h"

namespace kirsch::core {
namespace {

class RowEvaluator {
 public:
  RowEvaluator(FunctionBuilder& builder, const Formula& formula, const VectorRow& row,
               const RowInputs& inputs)
      : builder_(builder),
        nodes_(formula.nodes),
        row_(row),
        inputs_(inputs),
        count_(row.vector_count()),
        values_(nodes_.size() * count_),
        varies_(nodes_.size()),
        formula_(formula) {
    for (std::size_t id = 0; id < nodes_.size(); ++id) varies_[id] = varies(nodes_[id]);
  }

  std::vector<RowValues> run(const std::vector<NodeId>& roots) {
    is_vector_ = nodes_in_vectors(nodes_, roots, varies_);
    std::vector<RowValues> results(roots.size());
    const auto finish = [&](std::size_t root) {
      for (int vector = 0; vector < count_; ++vector) results[root].push_back(value_of(roots[root], vector));
      if (inputs_.take_root) inputs_.take_root(root, results[root]);
    };
    for (NodeId id = 0; id < std::ssize(nodes_); ++id) {
      if (!is_vector_[id] || is_deferred(id)) continue;
      for (int vector = 0; vector < count_; ++vector) value_of(id, vector);
      for (std::size_t root = 0; inputs_.take_root && root < roots.size(); ++root) {
        if (roots[root] == id) finish(root);
      }
    }
    for (std::size_t root = 0; root < roots.size(); ++root) {
      if (results[root].empty()) finish(root);
    }
    return results;
  }

 private:
  // A plain read is made just before its first use, so that it holds a register no longer than it must.
  [[nodiscard]] bool is_deferred(NodeId id) const {
    const NodeId subscript = nodes_[id].arguments[0];
    return nodes_[id].op == Op::Read && (subscript == no_node || !is_vector_[subscript]);
  }

  [[nodiscard]] bool varies(const FormulaNode& node) const {
    if (node.op == Op::Reduced) return row_.lanes_index() >= 0;
    if (node.op == Op::Read && row_.varies(static_cast<int>(node.immediate))) return true;
    return std::ranges::any_of(node.arguments,
                               [&](NodeId argument) { return argument != no_node && varies_[argument]; });
  }

  ir::Vec value_of(NodeId id, int vector) {
    if (!varies_[id]) vector = 0;
    const std::size_t slot = (static_cast<std::size_t>(id) * count_) + vector;
    if (values_[slot].id < 0) values_[slot] = emit(nodes_[id], vector);
    return values_[slot];
  }

  ir::Vec emit(const FormulaNode& node, int vector) {
    if (node.op == Op::Read && node.arguments[0] != no_node && !is_vector_[node.arguments[0]]) {
      const int operand = static_cast<int>(node.immediate);
      const Cursor cursor = row_.cursor_of(operand, vector);
      const ir::Scalar address = shared_address({cursor.reg}, node.arguments[0]);
      return load_at(builder_, row_, operand, vector, {address.reg, cursor.offset + address.constant});
    }
    std::array<ir::Vec, 4> arguments;
    for (std::size_t a = 0; a < arguments.size(); ++a) {
      if (node.arguments.at(a) != no_node) arguments.at(a) = value_of(node.arguments.at(a), vector);
    }
    switch (node.op) {
      case Op::Constant:
        return builder_.constant(node.immediate, node.type, row_.lanes());
      case Op::Reduced:
        return inputs_.reduced[vector];
      case Op::Read:
        return read(node, arguments[0], vector);
      case Op::Subscript:
        return subscript(node, arguments[0], arguments[1]);
      case Op::Require:
        builder_.emit(ir::Require{arguments[1], row_.active_lanes(vector), static_cast<int>(node.immediate),
                                  arguments[2]});
        return arguments[0];
      default:
        return builder_.compute_once({{}, node.op, arguments, node.immediate}, node.type);
    }
  }

  ir::Vec read(const FormulaNode& node, ir::Vec offsets, int vector) {
    const int operand = static_cast<int>(node.immediate);
    if (row_.spec.operand(operand).role == Role::Counter) {
      return builder_.ramp(builder_.value_of(row_.cursor_of(operand, vector)),
                           row_.lane_stride(operand).fixed(), {node.type, row_.lanes()});
    }
    if (offsets.id >= 0) return read_gathered(builder_, row_, operand, vector, offsets);
    if (inputs_.readers[operand] != nullptr) return inputs_.readers[operand]->read(row_, vector);
    return TileReader(builder_, row_.spec, operand, row_.position).read(row_, vector);
  }

  ir::Vec subscript(const FormulaNode& node, ir::Vec position, ir::Vec earlier) {
    const Axis& axis = row_.spec.axes_of(subscripted_operand(node))[subscripted_dimension(node)];
    const auto with = [&](Op op, ir::Vec value, Size number) {
      if (op == Op::Multiply && number == 1) return value;
      return builder_.compute(op, {value, builder_.broadcast(number, row_.lanes())});
    };
    ir::Vec offset =
        with(Op::Multiply, axis.block == 0 ? position : with(Op::Modulo, position, axis.block), axis.stride);
    if (axis.block != 0) {
      offset = builder_.compute(
          Op::Add,
          {offset, with(Op::Multiply, with(Op::FloorDivide, position, axis.block), axis.block_stride)});
    }
    return earlier.id < 0 ? offset : builder_.compute(Op::Add, {offset, earlier});
  }

  ir::Scalar shared_position(NodeId id) {
    const auto [a, b, c, d] = nodes_[id].arguments;
    if (nodes_[id].op == Op::Add && nodes_[b].op == Op::Constant)
      return builder_.moved(shared_position(a), static_cast<i64>(nodes_[b].immediate));
    const auto [entry, is_new] = positions_.try_emplace(id);
    if (!is_new) return {entry->second};
    VectorRow lone = row_;
    lone.is_address = true;
    entry->second = builder_.new_reg();
    builder_.emit(ir::FirstLane{entry->second, evaluate_row(builder_, formula_, {id}, lone,
                                                            {inputs_.readers, inputs_.reduced})[0][0]});
    return {entry->second};
  }

  // `base + step * position`, with the position's constant part apart, so that neighbours share the rest.
  ir::Scalar stepped(ir::Scalar base, Size step, ir::Scalar position) {
    const auto [entry, is_new] = addresses_.try_emplace({base.reg.id, {step}, position.reg.id});
    if (is_new) entry->second = builder_.moved({base.reg}, step, {position.reg});
    return builder_.moved(entry->second, (step * position.constant) + base.constant);
  }

  // Moves `base` to where a Subscript that all lanes share points.
  ir::Scalar shared_address(ir::Scalar base, NodeId id) {
    using Kind = FunctionBuilder::Kind;
    const FormulaNode& node = nodes_[id];
    const Axis& axis = row_.spec.axes_of(subscripted_operand(node))[subscripted_dimension(node)];
    const i64 bytes = bytes_of(row_.spec.operand(subscripted_operand(node)).type);
    if (node.arguments[1] != no_node) base = shared_address(base, node.arguments[1]);
    const ir::Scalar position = shared_position(node.arguments[0]);
    if (axis.block == 0) return stepped(base, axis.stride * bytes, position);
    base = stepped(base, axis.block_stride * bytes, builder_.arithmetic(Kind::Divide, position, axis.block));
    return stepped(base, axis.stride * bytes, builder_.arithmetic(Kind::Remainder, position, axis.block));
  }

  FunctionBuilder& builder_;
  const std::vector<FormulaNode>& nodes_;
  const VectorRow& row_;
  const RowInputs& inputs_;
  int count_;
  std::vector<ir::Vec> values_;
  std::vector<bool> varies_;
  const Formula& formula_;
  std::vector<bool> is_vector_;
  std::map<NodeId, ir::Reg> positions_;
  std::map<std::tuple<int, OffsetKey, int>, ir::Scalar> addresses_;
};

}  // namespace

std::vector<RowValues> evaluate_row(FunctionBuilder& builder, const Formula& formula,
                                    const std::vector<NodeId>& roots, const VectorRow& row,
                                    const RowInputs& inputs) {
  return RowEvaluator(builder, formula, row, inputs).run(roots);
}

}  // namespace kirsch::core
