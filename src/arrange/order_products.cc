#include "arrange/order_products.h"

#include <algorithm>

#include "front/contraction_order.h"
#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// A smaller sum takes about as long as the calls of its parts would.
constexpr double least_ordered_points = 1 << 14;
// The parts must do at most this share of the multiplies, since they also store and load their results.
constexpr double most_work_left = 0.25;
constexpr std::size_t most_factors = 64;

// The uses whose product a sum's term is, or none.
std::vector<Use> factors_of(const Stage& stage, const Tensors& tensors) {
  const Formula& formula = stage.formula;
  if (!is_plain_sum(stage)) return {};
  std::vector<Use> factors;
  for (std::vector<NodeId> pending = {formula.reduction->term}; !pending.empty();) {
    const FormulaNode& node = formula.nodes[pending.back()];
    pending.pop_back();
    if (node.op == Op::Multiply && factors.size() + pending.size() < most_factors) {
      pending.insert(pending.end(), {node.arguments[1], node.arguments[0]});
      continue;
    }
    if (node.op != Op::Read || node.arguments[0] != no_node || bytes_of(node.type) < 4) return {};
    const Use& use = factors.emplace_back(stage.inputs[node.immediate]);
    if (tensors[use.tensor].role == Role::Counter) return {};
  }
  return factors;
}

// For these factors of its term, if they are cheaper than the stage as it is written.
std::vector<Contraction> cheaper_steps(const Stage& stage, const std::vector<Use>& factors) {
  if (factors.size() < 2) return {};
  std::vector<LabelSet> sets;
  LabelSet all = 0;
  for (const Use& use : factors) all |= sets.emplace_back(varying_indices(use, stage));
  const LabelSet summed = indices_of_level(stage, 0);
  const double points = point_count(stage, ~u64{0});
  // An index that no factor has would count its terms.
  const auto is_counted = [&](int index) { return stage.indices[index].size != 1; };
  if (points < least_ordered_points || std::ranges::any_of(indices_in(summed & ~all), is_counted)) return {};
  std::vector<Contraction> steps =
      order_contractions(sets, all & ~summed, typical_sizes(extents_of(stage.indices)));
  double work = 0;
  for (const Contraction& step : steps) {
    LabelSet joined = &step == &steps.back() ? ~summed : 0;
    for (const int factor : step.factors) joined |= sets[factor];
    work += point_count(stage, joined);
    sets.push_back(step.result);
  }
  return work <= most_work_left * points ? steps : std::vector<Contraction>{};
}

class ProductOrderer {
 public:
  ProductOrderer(const Stage& stage, std::vector<Use> factors, Graph& graph)
      : stage_(stage),
        type_(stage.formula.nodes[stage.formula.reduction->term].type),
        factors_(std::move(factors)),
        graph_(graph) {}

  void add_stages(const std::vector<Contraction>& steps) {
    const std::size_t first_result = factors_.size();
    // A result is laid out for the step that reads it.
    std::vector<Labels> orders(steps.size(), indices_in(parallel_indices()));
    for (std::size_t step = steps.size(); step-- > 0;) {
      for (const std::size_t factor : steps[step].factors) {
        if (factor >= first_result)
          orders[factor - first_result] =
              order_intermediate(steps[factor - first_result].result, orders[step]);
      }
    }
    for (std::size_t step = 0; step + 1 < steps.size(); ++step) add_part(steps[step], orders[step], step + 1);
    add_last(steps.back());
  }

 private:
  [[nodiscard]] u64 parallel_indices() const {
    return ((u64{2} << (stage_.indices.size() - 1)) - 1) & ~indices_of_level(stage_, 0);
  }

  // A step's own indices: `kept`, and then those that it sums. `values` has the stage's in terms of them.
  struct Space {
    std::vector<IndexInfo> indices;
    IndexValues values;
  };
  [[nodiscard]] Space space_of(const Contraction& step, const Labels& kept) const {
    Space space{{}, IndexValues(stage_.indices.size())};
    u64 summed = 0;
    for (const int factor : step.factors) summed |= varying_indices(factors_[factor], stage_);
    const auto add = [&](int index, bool is_reduction) {
      space.values[index] = Access::of_index(static_cast<int>(space.indices.size()));
      space.indices.push_back({stage_.indices[index].name, stage_.indices[index].size, is_reduction});
      summed &= ~(u64{1} << index);
    };
    for (const int index : kept) add(index, false);
    for (const int index : indices_in(summed)) add(index, true);
    return space;
  }

  NodeId total_of(const Contraction& step, const Space& space, StageBuilder& builder) const {
    NodeId term = no_node;
    for (const int factor : step.factors) {
      const NodeId read = builder.read(substitute_indices(factors_[factor], space.values), type_);
      term = term == no_node ? read : builder.nodes().apply(Op::Multiply, type_, term, read);
    }
    if (space.indices.empty() || !space.indices.back().is_reduction) return term;
    builder.formula().reduction = {Op::Add, term};
    return builder.nodes().add({.op = Op::Reduced, .type = type_});
  }

  void add_part(const Contraction& step, const Labels& order, std::size_t number) {
    const std::string stem = fmt::format("{}.p{}", graph_.tensors[stage_.outputs[0].tensor].name, number);
    const Use result = add_tensor_along(graph_.tensors, {stem, type_, order}, stage_.indices, {});
    const Space space = space_of(step, order);
    StageBuilder builder(space.indices);
    builder.write(substitute_indices(result, space.values), total_of(step, space, builder));
    graph_.stages.push_back(builder.finish());
    factors_.push_back(result);
  }

  void add_last(const Contraction& step) {
    const Space space = space_of(step, indices_in(parallel_indices()));
    Stage epilogue = stage_;
    epilogue.formula.reduction.reset();
    substitute_indices(epilogue, space.values);
    StageBuilder builder(space.indices);
    const NodeId total = total_of(step, space, builder);
    const std::vector<NodeId> results = builder.import(
        epilogue, [&](NodeId id) { return epilogue.formula.nodes[id].op == Op::Reduced ? total : no_node; });
    for (std::size_t n = 0; n < results.size(); ++n) builder.write(epilogue.outputs[n], results[n]);
    graph_.stages.push_back(builder.finish());
  }

  const Stage& stage_;
  DType type_;
  std::vector<Use> factors_;  // In the stage's indices. The result of each step follows.
  Graph& graph_;
};

}  // namespace

bool has_cheaper_order(const Stage& stage, const Tensors& tensors) {
  return !cheaper_steps(stage, factors_of(stage, tensors)).empty();
}

Graph order_products(Graph graph) {
  for (Stage& stage : std::exchange(graph.stages, {})) {
    std::vector<Use> factors = factors_of(stage, graph.tensors);
    const std::vector<Contraction> steps = cheaper_steps(stage, factors);
    if (steps.empty()) {
      graph.stages.push_back(std::move(stage));
    } else {
      ProductOrderer(stage, std::move(factors), graph).add_stages(steps);
    }
  }
  return graph;
}

}  // namespace kirsch::core
