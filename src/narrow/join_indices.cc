#include "narrow/join_indices.h"

#include <algorithm>
#include <bit>

#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "narrow/derive_constants.h"
#include "narrow/dot_plan.h"

namespace kirsch::core {
namespace {

constexpr i64 most_fields = 32;
constexpr std::size_t most_nodes = 256;

// Joins index `low_` with the one before it.
class Joiner {
 public:
  Joiner(const Stage& stage, int low, Tensors& tensors)
      : stage_(stage), low_(low), fields_(stage.indices[low].size.typical()), tensors_(tensors) {}

  [[nodiscard]] bool is_wanted() const {
    const IndexInfo& high = stage_.indices[low_ - 1];
    const IndexInfo& low = stage_.indices[low_];
    if (!high.size.is_fixed() || !low.size.is_fixed() || high.is_reduction != low.is_reduction ||
        high.level != low.level || fields_ < 2 || fields_ > most_fields ||
        high.size.fixed() > INT32_MAX / fields_ ||
        (low.is_reduction ? std::has_single_bit<u64>(fields_)
                          : low_ != likely_lanes_index(stage_, ~u64{0}, tensors_)))
      return false;
    bool has_split_constant = false;
    for (const Use& use : stage_.inputs) {
      if (is_whole(use)) continue;
      if (use.fill || !is_known(use, stage_, tensors_)) return false;
      has_split_constant |= tensors_[use.tensor].role == Role::Constant;
    }
    return has_split_constant &&
           std::ranges::all_of(stage_.outputs, [&](const Use& use) { return is_whole(use); }) &&
           keeps_blocks_whole(stage_, values(), tensors_);
  }

  Stage join() {
    Stage joined = stage_;
    joined.indices[low_ - 1].size *= fields_;
    joined.indices.erase(joined.indices.begin() + low_);
    for (Use& use : joined.inputs) {
      for (std::size_t d = 0; d < use.accesses.size(); ++d) {
        if (!is_whole(use.accesses[d])) use.accesses[d] = {{}, 0, tensors_[use.tensor].shape[d] - 1};
      }
    }
    substitute_indices(joined, values());
    Rewriter rewriter(std::move(joined));
    rewriter.run([&](NodeId /*id*/, FormulaNode node) {
      if (node.op != Op::Read || is_whole(stage_.inputs[node.immediate])) return no_node;
      const Use& use = stage_.inputs[node.immediate];
      NodeBuilder& nodes = rewriter.nodes();
      if (tensors_[use.tensor].role == Role::Counter)
        return nodes.convert(position(rewriter, use.accesses[0]), node.type);
      for (int d = 0; d < std::ssize(use.accesses); ++d) {
        if (is_whole(use.accesses[d])) continue;
        node.arguments[0] =
            nodes.add({Op::Subscript,
                       DType::I64,
                       {position(rewriter, use.accesses[d]), node.arguments[0], no_node, no_node},
                       {},
                       subscript_immediate(static_cast<int>(node.immediate), d)});
      }
      return nodes.add(node);
    });
    // Reads that differed in their subscripts now have equal Uses.
    const Stage gathered = std::move(rewriter).finish();
    StageBuilder builder(gathered.indices);
    const std::vector<NodeId> results = builder.import(gathered);
    for (std::size_t number = 0; number < results.size(); ++number)
      builder.write(gathered.outputs[number], results[number]);
    return builder.finish();
  }

 private:
  [[nodiscard]] bool is_whole(const Access& access) const {
    return access.coefficient_of(low_ - 1) == fields_ * access.coefficient_of(low_);
  }
  [[nodiscard]] bool is_whole(const Use& use) const {
    return std::ranges::all_of(use.accesses, [&](const Access& access) { return is_whole(access); });
  }

  // The low index stands for the joined one, and the high one for nothing.
  [[nodiscard]] IndexValues values() const {
    IndexValues values(stage_.indices.size());
    for (int index = 0; index < std::ssize(values); ++index) {
      if (index != low_ - 1) values[index] = Access::of_index(index < low_ ? index : index - 1);
    }
    return values;
  }

  NodeId position(Rewriter& rewriter, Access access) {
    const int counter = plain_counter(tensors_);
    NodeBuilder& nodes = rewriter.nodes();
    const NodeId whole = rewriter.read({counter, {Access::of_index(low_ - 1)}}, DType::I32);
    NodeId sum = nodes.constant_bits(0, DType::I64);
    for (const auto& [index, op] : {std::pair(low_ - 1, Op::FloorDivide), std::pair(low_, Op::Modulo)}) {
      const i64 coefficient = access.coefficient_of(index);
      if (coefficient == 0) continue;
      const NodeId part = nodes.convert(rewriter.apply(op, whole, fields_), DType::I64);
      sum = nodes.apply(Op::Add, DType::I64, rewriter.apply(Op::Multiply, part, coefficient), sum);
      access = add_scaled(access, Access::of_index(index), -coefficient);
    }
    if (access.terms.empty())
      return nodes.apply(Op::Add, DType::I64, sum, nodes.constant_bits(access.offset.fixed(), DType::I64));
    return nodes.apply(Op::Add, DType::I64, sum,
                       rewriter.read(substitute_indices({counter, {access}}, values()), DType::I64));
  }

  const Stage& stage_;
  int low_;
  i64 fields_;
  Tensors& tensors_;
};

bool gets_dots(const Stage& stage, const Tensors& tensors, const Target& target) {
  const std::optional<std::array<Multiplicands, 2>> factors = multiplicands_of(stage, tensors);
  return factors && plan_dots(stage, *factors, dots_of(target.isa, target.features), tensors);
}

// With no words to go into, what is gathered becomes a constant of bytes. Gives nothing if a gather remains.
std::optional<Stage> with_derived_bytes(const Stage& stage, Tensors& tensors, Isa isa,
                                        std::vector<Stage>& derived) {
  const std::vector<FormulaNode>& nodes = stage.formula.nodes;
  const std::vector<Range> ranges = node_ranges(stage, tensors);
  const std::vector<u64> indices = indices_of_nodes(stage);
  std::vector<bool> is_needed(nodes.size());
  std::vector<bool> is_chosen(nodes.size());
  for (const NodeId root : roots_of(stage.formula)) is_needed[root] = true;
  for (auto id = static_cast<NodeId>(nodes.size()); id-- > 0;) {
    if (!is_needed[id]) continue;
    if (nodes[id].op == Op::Subscript) return std::nullopt;
    if (is_integer(nodes[id].type) && indices[id] != ~u64{0} && integer_type_for(ranges[id], 1)) {
      const Stage value = value_of(stage, id);
      double source_elements = 0;
      for (const Use& use : value.inputs) source_elements += elements_read(use, value, tensors);
      is_chosen[id] = has_subscript(value) && is_known(value, tensors) &&
                      point_count(stage, indices[id]) <= most_fields * source_elements;
    }
    for (const NodeId argument : nodes[id].arguments) {
      if (argument != no_node && !is_chosen[id]) is_needed[argument] = true;
    }
  }
  Rewriter rewriter(stage);
  rewriter.run([&](NodeId id, const FormulaNode& node) {
    if (!is_chosen[id]) return no_node;
    const DType type = smallest_type_for(ranges[id]);
    auto [derivation, use] = derive_value(stage, id, type, tensors, isa);
    derived.push_back(std::move(derivation));
    return rewriter.nodes().convert(rewriter.read(use, type), node.type);
  });
  return std::move(rewriter).finish();
}

}  // namespace

Graph join_indices(Graph graph, const Target& target) {
  for (Stage& stage : std::exchange(graph.stages, {})) {
    const bool is_worth_trying = stage.formula.reduction && stage.formula.nodes.size() <= most_nodes;
    Stage joined = stage;
    bool joins_sum = false;
    for (int low = static_cast<int>(stage.indices.size()) - 1; is_worth_trying && low > 0; --low) {
      if (low >= std::ssize(joined.indices) || !Joiner(joined, low, graph.tensors).is_wanted()) continue;
      joins_sum |= joined.indices[low].is_reduction;
      joined = Joiner(joined, low, graph.tensors).join();
    }
    if (joined.indices.size() < stage.indices.size() && gets_dots(joined, graph.tensors, target)) {
      stage = std::move(joined);
    } else if (joined.indices.size() < stage.indices.size() && !joins_sum) {
      stage = with_derived_bytes(joined, graph.tensors, target.isa, graph.stages).value_or(stage);
    }
    graph.stages.push_back(std::move(stage));
  }
  return graph;
}

}  // namespace kirsch::core
