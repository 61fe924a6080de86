#include "narrow/make_dots.h"

#include <algorithm>

#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "narrow/words.h"

namespace kirsch::core {
namespace {

// A tensor may have no more dimensions, and dots add some.
constexpr std::size_t most_dot_indices = 30;
constexpr std::size_t most_dot_inputs = 1024;
constexpr i64 pair_of_ones = 0x00010001;

class DotMaker {
 public:
  DotMaker(const Stage& stage, const DotPlan& plan, AddedStages& added)
      : stage_(stage),
        plan_(plan),
        added_(added),
        level_(stage.formula.level_count() - 1),
        summed_(indices_of_level(stage, level_)),
        rewriter_(stage),
        nodes_(rewriter_.nodes()) {
    const auto is_alone = [&](int index) {
      return (((plan.grouping.indices() | plan.run_indices) >> index) & 1) != 0 ||
             stage.indices[index].size == 1;
    };
    adds_level_ = plan.narrow_terms > 0 && (plan.grouping.terms != plan.narrow_terms ||
                                            !std::ranges::all_of(indices_in(summed_), is_alone));
  }

  Stage make() && {
    rewriter_.run([&](NodeId /*id*/, const FormulaNode& node) {
      const bool is_sum = node.op == Op::Reduced && std::cmp_equal(node.immediate, level_);
      return is_sum ? nodes_.convert(corrected(sum_of_dots()), node.type) : no_node;
    });
    Formula& formula = rewriter_.stage().formula;
    formula.level(level_) = levels_[0];
    if (adds_level_) formula.inner.push_back(levels_[1]);
    return count_terms(std::move(rewriter_).finish_untidied());
  }

 private:
  NodeId widened(NodeId halves) {
    return rewriter_.dot(Dot::Vpmaddwd, halves, nodes_.constant_bits(pair_of_ones, DType::I32));
  }
  NodeId joined(Op op, NodeId sum, NodeId more) {
    return sum == no_node ? more : nodes_.apply(op, DType::I32, sum, more);
  }
  NodeId reduced(int level) {
    return nodes_.add({.op = Op::Reduced, .type = DType::I32, .immediate = static_cast<u64>(level)});
  }

  NodeId term() {
    const std::vector<NodeId> left = make_words(stage_, plan_, 0, rewriter_, added_);
    const std::vector<NodeId> right = make_words(stage_, plan_, 1, rewriter_, added_);
    const DotInfo& info = info_of(plan_.dot);
    NodeId sum = info.has_addend ? nodes_.constant_bits(0, DType::I32) : no_node;
    NodeId halves = no_node;
    for (int word = 0; word < plan_.words; ++word) {
      if (info.has_addend) {
        sum = rewriter_.dot(plan_.dot, left[word], right[word], sum);
      } else if (info.sum == DType::I32) {
        sum = joined(Op::Add, sum, rewriter_.dot(plan_.dot, left[word], right[word]));
      } else {
        halves = joined(Op::AddHalves, halves, rewriter_.dot(plan_.dot, left[word], right[word]));
        const bool is_full = (word + 1) % plan_.run == 0 || word + 1 == plan_.words;
        if (is_full && plan_.narrow_terms == 0)
          sum = joined(Op::Add, sum, widened(std::exchange(halves, no_node)));
      }
    }
    return plan_.narrow_terms == 0 ? sum : halves;
  }

  NodeId sum_of_dots() {
    if (plan_.narrow_terms == 0) {
      levels_ = {{Op::Add, term()}};
      return reduced(level_);
    }
    levels_ = {{Op::AddHalves, term()}};
    if (!adds_level_) return widened(reduced(level_));
    levels_.insert(levels_.begin(), {Op::Add, widened(reduced(level_ + 1))});
    return reduced(level_);
  }

  // A side's whole offset, if that is a number.
  [[nodiscard]] std::optional<i64> fixed_offset(const WordPlan& side) const {
    if (side.factor->offset == no_node) return side.shift;
    const FormulaNode& offset = stage_.formula.nodes[side.factor->offset];
    if (offset.op != Op::Constant) return std::nullopt;
    return side.shift +
           (side.factor->offset_sign *
            to_integer(bits_of_integer(to_integer(offset.immediate, offset.type), DType::I32), DType::I32));
  }

  NodeId offset_of(const WordPlan& side) {
    if (const std::optional<i64> number = fixed_offset(side))
      return nodes_.constant_bits(bits_of_integer(*number, DType::I32), DType::I32);
    NodeId offset = nodes_.convert(rewriter_.renamed(side.factor->offset), DType::I32);
    if (side.factor->offset_sign < 0) offset = nodes_.apply(Op::Negate, DType::I32, offset);
    return side.shift == 0 ? offset : rewriter_.apply(Op::Add, offset, side.shift);
  }

  // `scale` times the sum of a side's values, from a stage of its own.
  NodeId sum_of(const WordPlan& side, i64 scale) {
    Tensors& tensors = added_.tensors();
    const Multiplicand& factor = *side.factor;
    Stage value = shifted_value(side);
    for (const int index : indices_in(summed_)) value.indices[index].is_reduction = true;
    const bool is_derived = factor.is_known && std::ranges::all_of(indices_in(summed_), [&](int index) {
                              return value.indices[index].size.is_fixed();
                            });
    const u64 kept = factor.indices & ~summed_;
    NewTensor tensor{tensors[value.inputs[factor.largest_read].tensor].name + ".sums", DType::I32,
                     indices_in(kept), is_derived, likely_lanes_index(stage_, kept, tensors)};
    if (tensor.lanes_index >= 0 && tensor.lanes_index == likely_lanes_index(stage_, ~u64{0}, tensors))
      std::ranges::stable_partition(tensor.indices, [&](int index) { return index != tensor.lanes_index; });
    Use use = added_.add_tensor(std::move(tensor), value.indices);

    StageBuilder builder(value.indices);
    NodeBuilder& nodes = builder.nodes();
    builder.formula().reduction = {Op::Add, builder.import(value)[0]};
    const NodeId sum = nodes.add({.op = Op::Reduced, .type = DType::I32});
    builder.write(
        use, scale == 1 ? sum
                        : nodes.apply(Op::Multiply, DType::I32, sum,
                                      nodes.constant_bits(bits_of_integer(scale, DType::I32), DType::I32)));
    use.tensor = added_.add(builder.finish());
    return rewriter_.read(use, DType::I32);
  }

  NodeId count_of_terms() {
    Size count = 1;
    for (const int index : indices_in(summed_)) count *= stage_.indices[index].size;
    if (count.is_fixed()) return nodes_.constant_bits(bits_of_integer(count.fixed(), DType::I32), DType::I32);
    return rewriter_.read({plain_counter(added_.tensors()), {{{}, count}}}, DType::I32);
  }

  // All of this wraps as the sum itself does.
  NodeId corrected(NodeId sum) {
    const auto times = [&](NodeId a, NodeId b) { return nodes_.apply(Op::Multiply, DType::I32, a, b); };
    const auto shifts = [&](const WordPlan& side) { return fixed_offset(side) != 0; };
    const auto& [left, right] = plan_.sides;
    for (const auto& [side, other] : {std::pair(&left, &right), std::pair(&right, &left)}) {
      if (!shifts(*other)) continue;
      const std::optional<i64> scale = fixed_offset(*other);
      sum = joined(Op::Add, sum, scale ? sum_of(*side, *scale) : times(sum_of(*side, 1), offset_of(*other)));
    }
    if (!shifts(left) || !shifts(right)) return sum;
    return joined(Op::Add, sum, times(times(offset_of(left), count_of_terms()), offset_of(right)));
  }

  // Drops the low indices, and cuts the top one in two if its terms are added in runs.
  [[nodiscard]] Stage count_terms(Stage stage) const {
    const Grouping& grouping = plan_.grouping;
    IndexValues values(stage.indices.size());
    std::vector<IndexInfo> indices;
    for (int index = 0; index < std::ssize(stage.indices); ++index) {
      if (std::ranges::count(grouping.low, index) != 0) continue;
      values[index] = Access::of_index(static_cast<int>(indices.size()));
      indices.push_back(stage.indices[index]);
      if (adds_level_ && ((plan_.run_indices >> index) & 1) != 0) indices.back().level = level_ + 1;
    }
    const int top = values[grouping.top].terms[0].index;
    indices[top].size = adds_level_ ? floor_div(grouping.terms, plan_.narrow_terms) : grouping.terms;
    if (adds_level_) {
      values[grouping.top].terms = {{top, plan_.narrow_terms}, {static_cast<int>(indices.size()), 1}};
      indices.push_back({indices[top].name + "_run", plan_.narrow_terms, true, level_ + 1});
    }
    stage.indices = std::move(indices);
    substitute_indices(stage, values);
    return tidy(std::move(stage));
  }

  const Stage& stage_;
  const DotPlan& plan_;
  AddedStages& added_;
  int level_;
  u64 summed_;
  bool adds_level_ = false;  // The sums of 16 bits are a level of their own, within the one that there was.
  Rewriter rewriter_;
  NodeBuilder& nodes_;
  std::vector<Reduction> levels_;
};

std::optional<Stage> with_dots(const Stage& stage, std::span<const DotInstruction> instructions,
                               AddedStages& added) {
  if (stage.indices.size() > most_dot_indices || stage.inputs.size() > most_dot_inputs ||
      std::ranges::count(stage.indices, 0, &IndexInfo::size) != 0)
    return std::nullopt;
  const std::optional<std::array<Multiplicands, 2>> factors = multiplicands_of(stage, added.tensors());
  const std::optional<DotPlan> plan =
      factors ? plan_dots(stage, *factors, instructions, added.tensors()) : std::nullopt;
  return plan ? std::optional(DotMaker(stage, *plan, added).make()) : std::nullopt;
}

}  // namespace

Graph make_dots(Graph graph, const Target& target) {
  const std::vector<DotInstruction> instructions = dots_of(target.isa, target.features);
  AddedStages added(graph, target.isa);
  for (Stage& stage : std::exchange(graph.stages, {})) {
    std::optional<Stage> rewritten = with_dots(stage, instructions, added);
    graph.stages.push_back(rewritten ? *std::move(rewritten) : std::move(stage));
  }
  return graph;
}

}  // namespace kirsch::core
