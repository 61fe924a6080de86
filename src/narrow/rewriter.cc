#include "narrow/rewriter.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "graph/passes/stage_builder.h"
#include "graph/passes/work.h"

namespace kirsch::core {

void Rewriter::run(const Translate& translate) {
  for (FormulaNode node : old_) {
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = renamed_[argument];
    }
    const NodeId id = translate(static_cast<NodeId>(renamed_.size()), node);
    renamed_.push_back(id != no_node ? id : nodes_.add(node));
  }
  rename_roots(stage_.formula, renamed_);
}

NodeId Rewriter::read(const Use& use, DType type) {
  const auto number = static_cast<int>(std::ranges::find(stage_.inputs, use) - stage_.inputs.begin());
  if (number == std::ssize(stage_.inputs)) stage_.inputs.push_back(use);
  return nodes_.read(number, type);
}

NodeId Rewriter::apply(Op op, NodeId value, i64 number) {
  const DType type = nodes_[value].type;
  return nodes_.apply(op, type, value, nodes_.constant_bits(bits_of_integer(number, type), type));
}

NodeId Rewriter::dot(Dot kind, NodeId left, NodeId right, NodeId addend) {
  return nodes_.add({Op::Dot, DType::I32, {left, right, addend, no_node}, {}, static_cast<u64>(kind)});
}

Stage Rewriter::finish_untidied() && {
  stage_.formula.nodes = nodes_.nodes();
  return std::move(stage_);
}

Stage Rewriter::finish() && {
  Stage stage = std::move(*this).finish_untidied();
  return stage.outputs.empty() ? stage : tidy(std::move(stage));
}

Stage value_of(const Stage& stage, NodeId node) {
  std::optional<Stage> part = extract(stage, {node}, {}, {}, std::numeric_limits<std::size_t>::max());
  KIRSCH_CHECK(part.has_value());
  for (IndexInfo& index : part->indices) index = {index.name, index.size};
  return *std::move(part);
}

std::vector<u64> indices_of_nodes(const Stage& stage) {
  std::vector<u64> sets;
  for (const FormulaNode& node : stage.formula.nodes) {
    u64 set = node.op == Op::Read      ? varying_indices(stage.inputs[node.immediate], stage)
              : node.op == Op::Reduced ? ~u64{0}
                                       : 0;
    for (const NodeId argument : node.arguments) set |= argument == no_node ? 0 : sets[argument];
    sets.push_back(set);
  }
  return sets;
}

u64 indices_of_level(const Stage& stage, int level) {
  u64 set = 0;
  for (std::size_t index = 0; index < stage.indices.size(); ++index) {
    if (stage.indices[index].is_reduction && stage.indices[index].level == level) set |= u64{1} << index;
  }
  return set;
}

i64 stride_along(const Use& use, int index, const Tensors& tensors) {
  i64 stride = 0;
  for (std::size_t d = 0; d < use.accesses.size(); ++d)
    stride += use.accesses[d].coefficient_of(index) * tensors[use.tensor].layout[d].stride.typical();
  return stride;
}

int likely_lanes_index(const Stage& stage, u64 among, const Tensors& tensors) {
  const auto stride = [&](int index) { return std::abs(stride_along(stage.outputs[0], index, tensors)); };
  const std::vector<int> indices = indices_in(among & varying_indices(stage.outputs[0], stage));
  return indices.empty() ? -1 : std::ranges::min(indices, {}, stride);
}

bool touches_narrow_numbers(const Stage& stage, const Tensors& tensors) {
  const auto is_narrow = [&](const Use& use) {
    return bytes_of(tensors[use.tensor].type) < 4 && tensors[use.tensor].type != DType::Bool;
  };
  return std::ranges::any_of(stage.inputs, is_narrow) || std::ranges::any_of(stage.outputs, is_narrow);
}

bool has_dot(const Stage& stage) {
  return std::ranges::count(stage.formula.nodes, Op::Dot, &FormulaNode::op) != 0;
}

bool has_subscript(const Stage& stage) {
  return std::ranges::count(stage.formula.nodes, Op::Subscript, &FormulaNode::op) != 0;
}

double elements_read(const Use& use, const Stage& stage, const Tensors& tensors) {
  double points = point_count(stage, varying_indices(use, stage));
  for (const Access& access : use.accesses) points *= static_cast<double>(access.reach.typical() + 1);
  return std::min(points, static_cast<double>(typical_count(tensors[use.tensor].shape)));
}

bool is_known(const Use& use, const Stage& stage, const Tensors& tensors) {
  const TensorInfo& tensor = tensors[use.tensor];
  const Shape extents = extents_of(stage.indices);
  return (tensor.role == Role::Constant || (tensor.role == Role::Counter && !tensor.values)) &&
         std::ranges::all_of(use.accesses, [&](const Access& access) { return is_fixed(access, extents); });
}

bool is_known(const Stage& stage, const Tensors& tensors) {
  return std::ranges::all_of(stage.inputs, [&](const Use& use) { return is_known(use, stage, tensors); }) &&
         std::ranges::count(stage.formula.nodes, Op::Require, &FormulaNode::op) == 0;
}

int add_intermediate(Tensors& tensors, const std::string& stem, DType type, const Shape& shape) {
  std::string name = stem;
  for (int copy = 2; std::ranges::count(tensors, name, &TensorInfo::name) != 0; ++copy)
    name = fmt::format("{}{}", stem, copy);
  tensors.push_back({std::move(name), type, Role::Intermediate, shape, row_major(shape)});
  return static_cast<int>(tensors.size()) - 1;
}

Use add_tensor_along(Tensors& tensors, NewTensor tensor, const std::vector<IndexInfo>& indices, Isa isa) {
  // Every class of sizes shares the layout, so it has the width of a usual register tile.
  constexpr int registers_for_each_vector = 8;
  const u64 widest_block = vector_bytes_of(isa) / 4 * vector_registers_of(isa) / registers_for_each_vector;
  const auto lanes = std::ranges::find(tensor.indices, tensor.lanes_index);
  const bool is_blocked = tensor.is_derived && lanes != tensor.indices.end() && tensor.indices.size() > 1;
  if (is_blocked) std::rotate(tensor.indices.begin(), lanes, lanes + 1);
  Use use;
  Shape shape;
  for (const int index : tensor.indices) {
    use.accesses.push_back(Access::of_index(index));
    shape.push_back(indices[index].size);
  }
  use.tensor = add_intermediate(tensors, tensor.stem, tensor.type, shape);
  tensors.back().is_packed = tensors.back().is_derived = tensor.is_derived;
  if (is_blocked)
    tensors.back().layout =
        blocked(shape, 0, static_cast<i64>(std::bit_ceil(std::min<u64>(shape[0].fixed(), widest_block))));
  return use;
}

std::vector<int> indices_in(u64 set) {
  std::vector<int> indices;
  for (; set != 0; set &= set - 1) indices.push_back(std::countr_zero(set));
  return indices;
}

int plain_counter(Tensors& tensors) {
  const auto found = std::ranges::find_if(
      tensors, [](const TensorInfo& tensor) { return tensor.role == Role::Counter && !tensor.values; });
  if (found != tensors.end()) return static_cast<int>(found - tensors.begin());
  const int number = add_intermediate(tensors, "index", DType::I64, {1});
  tensors.back().role = Role::Counter;
  return number;
}

}  // namespace kirsch::core
