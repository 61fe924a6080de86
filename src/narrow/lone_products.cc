#include "narrow/lone_products.h"

#include <algorithm>

#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "narrow/ranges.h"
#include "target/dots.h"

namespace kirsch::core {
namespace {

constexpr i64 low_half = 0xffff;
// Clearing a factor's high half pays only if that is done once for this many products.
constexpr double least_cleared_reuse = 4;

Stage with_lone_dot(Stage stage, Dot dot, const Tensors& tensors) {
  if (!stage.formula.reduction) return stage;
  const int level = stage.formula.level_count() - 1;
  const auto [combine, term] = stage.formula.level(level);
  const FormulaNode product = stage.formula.nodes[term];
  if (combine != Op::Add || product.op != Op::Multiply || product.type != DType::I32) return stage;
  const std::vector<Range> ranges = node_ranges(stage, tensors);
  const std::vector<u64> indices = indices_of_nodes(stage);
  const auto values_of = [&](NodeId id) { return point_count(stage, indices[id]); };
  NodeId large = product.arguments[0];
  NodeId small = product.arguments[1];
  if (values_of(large) < values_of(small)) std::swap(large, small);
  const bool must_clear = ranges[large].low < 0 && ranges[small].low < 0;
  if (!ranges[large].fits(DType::I16) || !ranges[small].fits(DType::I16) ||
      (must_clear && least_cleared_reuse * values_of(small) > point_count(stage, ~u64{0})))
    return stage;

  Rewriter rewriter(std::move(stage));
  rewriter.run([](NodeId /*id*/, const FormulaNode& /*node*/) { return no_node; });
  NodeId right = rewriter.renamed(small);
  if (must_clear) right = rewriter.apply(Op::And, right, low_half);
  const NodeId addend = info_of(dot).has_addend ? rewriter.nodes().constant_bits(0, DType::I32) : no_node;
  rewriter.stage().formula.level(level).term = rewriter.dot(dot, rewriter.renamed(large), right, addend);
  return std::move(rewriter).finish();
}

}  // namespace

Graph dot_lone_products(Graph graph, const Target& target) {
  std::vector<DotInstruction> dots = dots_of(target.isa, target.features);
  std::erase_if(dots, [](const DotInstruction& each) { return info_of(each.dot).left != DType::I16; });
  if (dots.empty()) return graph;
  const Dot cheapest = std::ranges::min(dots, {}, &DotInstruction::instructions).dot;
  for (Stage& stage : graph.stages) stage = with_lone_dot(std::move(stage), cheapest, graph.tensors);
  return graph;
}

}  // namespace kirsch::core
