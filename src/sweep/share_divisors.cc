#include "sweep/share_divisors.h"

#include <cfloat>

#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

constexpr double least_quotients = 1024;
constexpr double least_divisor_uses = 3;

// For each stage, its term or its result if that is such a quotient.
std::vector<NodeId> find_quotients(const Graph& graph) {
  std::vector<NodeId> quotients;
  // What made each tensor's values: an operation, or a reduction with that operation.
  using Source = std::pair<Op, bool>;
  std::vector<Source> sources(graph.tensors.size(), {Op::Read, false});
  for (const Stage& stage : graph.stages) {
    const Formula& formula = stage.formula;
    const auto source_of = [&](NodeId id) {
      const FormulaNode& node = formula.nodes[id];
      if (node.op == Op::Read) return sources[stage.inputs[node.immediate].tensor];
      return node.op == Op::Reduced ? Source(formula.reduction->combine, true) : Source(node.op, false);
    };
    for (std::size_t n = 0; n < stage.outputs.size(); ++n)
      sources[stage.outputs[n].tensor] = source_of(formula.results[n]);
    const bool sums = formula.level_count() == 1 && formula.reduction->combine == Op::Add;
    const NodeId root = sums ? formula.reduction->term : formula.results[0];
    const FormulaNode& node = formula.nodes[root];
    const double points = point_count(stage, ~u64{0});
    const bool is_shared =
        node.op == Op::Divide && node.fusing == Fusing::Anywhere && points >= least_quotients &&
        (sums || (!formula.reduction && source_of(node.arguments[0]).first == Op::Exp &&
                  source_of(node.arguments[1]) == Source(Op::Add, true))) &&
        formula.nodes[node.arguments[1]].op != Op::Constant &&
        points >= least_divisor_uses * point_count(stage, indices_of_nodes(stage)[node.arguments[1]]);
    quotients.push_back(is_shared ? root : no_node);
  }
  return quotients;
}

NodeId by_reciprocal(NodeBuilder& nodes, NodeId dividend, NodeId divisor) {
  const DType type = nodes[divisor].type;
  const auto times = [&](NodeId a, NodeId b) { return nodes.apply(Op::Multiply, type, a, b); };
  // The reciprocal of a subnormal would overflow.
  const NodeId is_tiny = nodes.apply(Op::Less, DType::Bool, nodes.apply(Op::Abs, type, divisor),
                                     nodes.constant(type == DType::F64 ? DBL_MIN : FLT_MIN, type));
  const NodeId one = nodes.constant(1, type);
  const NodeId scale = nodes.apply(Op::Select, type, is_tiny, nodes.constant(0x1p54, type), one);
  return times(times(dividend, scale), nodes.apply(Op::Divide, type, one, times(divisor, scale)));
}

}  // namespace

Graph share_divisors(Graph graph) {
  const std::vector<NodeId> quotients = find_quotients(graph);
  for (std::size_t number = 0; number < quotients.size(); ++number) {
    if (quotients[number] == no_node) continue;
    Rewriter rewriter(graph.stages[number]);
    rewriter.run([&](NodeId id, const FormulaNode& node) {
      return id == quotients[number] ? by_reciprocal(rewriter.nodes(), node.arguments[0], node.arguments[1])
                                     : no_node;
    });
    graph.stages[number] = without_unused_parts(std::move(rewriter).finish_untidied());
  }
  return graph;
}

bool has_shared_divisor(const Graph& graph) {
  const std::vector<NodeId> quotients = find_quotients(graph);
  for (std::size_t number = 0; number < quotients.size(); ++number) {
    const Stage& stage = graph.stages[number];
    if (quotients[number] != no_node &&
        (stage.formula.reduction || graph.tensors[stage.outputs[0].tensor].role == Role::Output))
      return true;
  }
  return false;
}

}  // namespace kirsch::core
