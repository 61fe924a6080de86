#include "graph/passes/stage_facts.h"

#include <algorithm>
#include <bit>

#include "graph/passes/stage_builder.h"
#include "graph/passes/work.h"

namespace kirsch::core {

std::vector<int> indices_in(u64 set) {
  std::vector<int> indices;
  for (; set != 0; set &= set - 1) indices.push_back(std::countr_zero(set));
  return indices;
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

bool is_plain_sum(const Stage& stage) {
  return stage.formula.level_count() == 1 && stage.formula.reduction->combine == Op::Add &&
         stage.orders.empty();
}

bool can_shift(const Stage& stage, int index, const Tensors& tensors) {
  for (const auto* uses : {&stage.inputs, &stage.outputs}) {
    for (const Use& use : *uses) {
      for (std::size_t d = 0; d < use.accesses.size(); ++d) {
        if (tensors[use.tensor].layout[d].block != 0 && use.accesses[d].coefficient_of(index) != 0)
          return false;
      }
    }
  }
  return true;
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

}  // namespace kirsch::core
