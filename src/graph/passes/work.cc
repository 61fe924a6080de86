#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

constexpr i64 most_borders = 24;

bool reaches_far(const Access& access, Size extent, const Shape& sizes) {
  if (!is_fixed(access, sizes) || !extent.is_fixed()) return false;
  const Ends ends = ends_of(access, sizes);
  return std::max(-ends.first.fixed(), ends.last.fixed() + 1 - extent.fixed()) > most_borders;
}

}  // namespace

double typical_bytes(const TensorInfo& tensor) {
  return tensor.role == Role::Counter
             ? 0
             : static_cast<double>(typical_count(tensor.shape)) * bytes_of(tensor.type);
}

double rough_cycles(const FormulaNode& node) {
  switch (node.op) {
    case Op::Constant:
    case Op::Read:
    case Op::Reduced:
    case Op::Bitcast:
      return 0;
    case Op::Subscript:
    case Op::Divide:
    case Op::Sqrt:
    case Op::FloorDivide:
    case Op::Modulo:
    case Op::Library:
      return 8;
    case Op::Sign:
    case Op::CopySign:
    case Op::Relu:
      return 1;
    default:
      return is_function(node.op) ? 12 : 0.5;
  }
}

std::vector<double> evaluation_counts(const Stage& stage) {
  double parallel_points = 1;
  double points = 1;
  for (const IndexInfo& index : stage.indices) {
    points *= static_cast<double>(typical_extent(index.size));
    if (!index.is_reduction) parallel_points *= static_cast<double>(typical_extent(index.size));
  }
  const Formula& formula = stage.formula;
  std::vector<double> counts(formula.nodes.size(), parallel_points);
  if (!formula.reduction) return counts;
  const std::vector<bool> is_in_term = nodes_needed_by(formula.nodes, {formula.reduction->term});
  for (std::size_t id = 0; id < counts.size(); ++id) {
    if (is_in_term[id]) counts[id] = points;
  }
  return counts;
}

u64 varying_indices(const Use& use, const Stage& stage) {
  u64 indices = 0;
  for (const Access& access : use.accesses) {
    for (const Term& term : access.terms) {
      if (stage.indices[term.index].size != 1) indices |= u64{1} << term.index;
    }
  }
  return indices;
}

double point_count(const Stage& stage, u64 indices) {
  double points = 1;
  for (std::size_t i = 0; i < stage.indices.size(); ++i) {
    if (((indices >> i) & 1) != 0) points *= static_cast<double>(typical_extent(stage.indices[i].size));
  }
  return points;
}

// They are many only where a second index slides far along the padding.
bool is_deep_padding(const Access& access, Size extent, const Shape& sizes) {
  const auto is_long = [&](Term term) { return sizes[term.index].fixed() > most_borders; };
  return reaches_far(access, extent, sizes) && std::ranges::count_if(access.terms, is_long) > 1;
}

bool has_deep_padding(const Stage& stage, const std::vector<TensorInfo>& tensors, Sliding sliding) {
  const auto is_deep = sliding == Sliding::AsItIs ? is_deep_padding : reaches_far;
  for (const Use& use : stage.inputs) {
    for (std::size_t d = 0; use.fill && d < use.accesses.size(); ++d) {
      if (is_deep(use.accesses[d], tensors[use.tensor].shape[d], extents_of(stage.indices))) return true;
    }
  }
  return false;
}

}  // namespace kirsch::core
