#include "narrow/words.h"

#include <algorithm>

#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "math/simplify.h"

namespace kirsch::core {
namespace {

// Bits of an element that lie together in a stored word's element.
struct Piece {
  int stored = 0;
  int from_bit = 0;
  int at_bit = 0;
  int bits = 0;
};

std::vector<Piece> pieces_of(int word, int field_bits) {
  if (field_bits >= 8) return {{word, 0, 0, field_bits}};
  if (field_bits != 6) return {{word * field_bits / 8, 0, word * field_bits % 8, field_bits}};
  if (word < 3) return {{word, 0, 0, 6}};
  return {{0, 0, 6, 2}, {1, 2, 6, 2}, {2, 4, 6, 2}};
}

i64 mask_of(int bits) { return (i64{1} << bits) - 1; }

// What a formula of one read gives where that is padding.
i64 value_at_fill(const Stage& value) {
  Simplifier folded;
  std::vector<NodeId> ids;
  for (FormulaNode node : value.formula.nodes) {
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = ids[argument];
    }
    ids.push_back(node.op == Op::Read ? folded.constant_bits(value.inputs[0].fill.value_or(0), node.type)
                                      : folded.add(node));
  }
  return to_integer(folded[ids[value.formula.results[0]]].immediate, DType::I32);
}

class WordMaker {
 public:
  WordMaker(const Stage& stage, const DotPlan& plan, int side, Rewriter& rewriter, AddedStages& added)
      : stage_(stage),
        plan_(plan),
        grouping_(plan.grouping),
        side_(plan.sides.at(side)),
        factor_(*side_.factor),
        rewriter_(rewriter),
        added_(added),
        tensors_(added.tensors()),
        group_(info_of(plan.dot).group()),
        stem_(tensors_[factor_.value.inputs[factor_.largest_read].tensor].name + ".words"),
        // Words that are all fill would not be zero where the other side's need them to be.
        may_keep_padding_(side_.field_bits >= 8 &&
                          (!grouping_.is_ragged || plan.sides.at(1 - side).factor->windows.empty())),
        value_(shifted_value(side_)) {}

  std::vector<NodeId> make() {
    if (side_.source != WordPlan::Source::Direct) count_positions();
    if (side_.source == WordPlan::Source::Assembled) return read_assembled(assemble());
    const Use elements = side_.source == WordPlan::Source::Direct ? factor_.value.inputs[factor_.largest_read]
                                                                  : stage_elements();
    std::vector<NodeId> words;
    for (int word = 0; word < plan_.words; ++word) {
      const std::optional<Use> use = in_words(elements, stage_, grouping_, stored_type(), word, tensors_);
      KIRSCH_CHECK(use.has_value());
      words.push_back(read(*use));
    }
    return words;
  }

 private:
  // Two bytes are widened to a word as they are loaded.
  [[nodiscard]] DType stored_type() const {
    if (bytes_of(side_.element) * group_ == 4) return DType::I32;
    return side_.element == DType::I8 ? DType::I16 : DType::U16;
  }

  NodeId read(const Use& use) {
    const NodeId stored = rewriter_.read(use, stored_type());
    return stored_type() == DType::I32 ? stored : rewriter_.nodes().apply(Op::WidenBytes, DType::I32, stored);
  }

  // A window's first index counts its positions in `value_`. Padding is left out if the formula gives one
  // value for it all; the sum then reads that as a fill, and skips it if it is zero.
  void count_positions() {
    const Shape extents = extents_of(stage_.indices);
    const bool has_one_read =
        value_.inputs.size() == 1 && factor_.value.inputs[0].fill && !has_subscript(value_);
    for (std::size_t index = 0; index < extents.size(); ++index)
      positions_.push_back(Access::of_index(static_cast<int>(index)));
    indices_ = factor_.indices;
    for (const Window& window : factor_.windows) {
      const int own = window[0].index;
      const Ends ends = ends_of({window}, extents);
      indices_ = (indices_ & ~indices_of(window)) | (u64{1} << own);
      positions_[own] = {window, -ends.first};
      value_.indices[own].size = maximum(ends.extent(), 0);
      for (Use& use : value_.inputs) {
        const auto is_window = [&](const Access& access) { return access.terms == window; };
        const bool may_leave_out =
            has_one_read && may_keep_padding_ && std::ranges::count_if(use.accesses, is_window) == 1;
        for (std::size_t d = 0; d < use.accesses.size(); ++d) {
          Access& access = use.accesses[d];
          if (!is_window(access)) continue;
          const Size extent = tensors_[use.tensor].shape[d];
          if (may_leave_out && falls_outside(access, stage_.indices, extent)) {
            fill_ = value_at_fill(value_);
            positions_[own] = std::exchange(access, Access::of_index(own));
            value_.indices[own].size = extent;
          } else {
            access = {{{own, 1}}, access.offset + ends.first};
          }
        }
      }
    }
  }

  // They are in range only at the sum's own points, and a stage of words has more.
  Stage with_clamped_subscripts() {
    Rewriter rewriter(value_);
    rewriter.run([&](NodeId /*id*/, FormulaNode node) {
      if (node.op != Op::Subscript) return no_node;
      const Size extent =
          tensors_[value_.inputs[subscripted_operand(node)].tensor].shape[subscripted_dimension(node)];
      const NodeId last = rewriter.read({plain_counter(tensors_), {{{}, extent - 1}}}, DType::I64);
      node.arguments[0] = rewriter.apply(
          Op::Maximum, rewriter.nodes().apply(Op::Minimum, DType::I64, node.arguments[0], last), 0);
      return rewriter.nodes().add(node);
    });
    return std::move(rewriter).finish();
  }

  // Zero past the end of the top index, which now covers whole terms.
  Stage padded_value() {
    Stage padded = has_subscript(value_) && (grouping_.is_ragged || !factor_.windows.empty())
                       ? with_clamped_subscripts()
                       : value_;
    const Size size = std::exchange(padded.indices[grouping_.top].size, grouping_.terms * grouping_.part);
    if (!grouping_.is_ragged) return padded;
    const DType type = size.most() < INT32_MAX ? DType::I32 : DType::I64;
    Rewriter rewriter(std::move(padded));
    NodeBuilder& nodes = rewriter.nodes();
    rewriter.run([](NodeId, const FormulaNode&) { return no_node; });
    NodeId& result = rewriter.stage().formula.results[0];
    const NodeId left = rewriter.read({plain_counter(tensors_), {{{{grouping_.top, -1}}, size}}}, type);
    const NodeId is_inside = nodes.apply(Op::Less, DType::Bool, nodes.constant(0, type), left);
    result = nodes.apply(Op::Select, DType::I32, is_inside, result, nodes.constant(0, DType::I32));
    return std::move(rewriter).finish();
  }

  // The stage may now read what the sum never would.
  void settle_fills(Stage& stage) const {
    for (Use& use : stage.inputs) {
      use.fill = falls_outside(use, stage.indices, tensors_[use.tensor]) ? std::optional(use.fill.value_or(0))
                                                                         : std::nullopt;
    }
  }

  // Of the factor's memory, the outermost first.
  [[nodiscard]] std::vector<int> in_source_order(u64 set) const {
    std::vector<int> order = indices_in(set);
    std::ranges::stable_sort(order, std::greater{}, [&](int index) {
      return std::abs(stride_along(value_.inputs[factor_.largest_read], index, tensors_));
    });
    return order;
  }

  // The order in which the sum will run: that of the other factor's memory.
  [[nodiscard]] std::vector<int> in_reading_order(u64 set) const {
    const Multiplicand& other = *plan_.sides.at(&side_ == plan_.sides.data() ? 1 : 0).factor;
    std::vector<int> order = indices_in(set);
    std::ranges::stable_sort(order, {}, [&](int index) {
      const IndexInfo& info = stage_.indices[index];
      const i64 stride = std::abs(stride_along(other.value.inputs[other.largest_read], index, tensors_));
      return std::tuple(info.is_reduction ? info.level : -1, index == grouping_.top,
                        info.is_reduction ? -stride : 0);
    });
    return order;
  }

  // How the sum reads what `written` writes, with its fill in so many elements.
  [[nodiscard]] Use reading(Use written, int tensor, int elements) const {
    Use use = substitute_indices(std::move(written), positions_);
    use.tensor = tensor;
    const int bits = 8 * bytes_of(side_.element);
    for (int element = 0; fill_ && element < elements; ++element)
      use.fill = use.fill.value_or(0) | (static_cast<u64>(*fill_ & mask_of(bits)) << (element * bits));
    return use;
  }

  Use stage_elements() {
    Stage padded = padded_value();
    settle_fills(padded);
    Use written;
    Shape shape;
    for (const int index : in_source_order(indices_ & ~grouping_.indices())) {
      written.accesses.push_back(Access::of_index(index));
      shape.push_back(padded.indices[index].size);
    }
    Access& last = written.accesses.emplace_back();
    i64 weight = 1;
    for (const int index : grouping_.low) {
      last = add_scaled(last, Access::of_index(index), weight);
      weight *= padded.indices[index].size.fixed();
    }
    last = add_scaled(last, Access::of_index(grouping_.top), weight);
    shape.push_back(padded.indices[grouping_.top].size * weight);
    written.tensor = add_intermediate(tensors_, stem_, side_.element, shape);
    StageBuilder builder(padded.indices);
    builder.write(written, builder.nodes().convert(builder.import(padded)[0], side_.element));
    return reading(written, added_.add(builder.finish()), 1);
  }

  // Element number `element` of each term.
  NodeId import_element(StageBuilder& builder, Stage value, i64 element) const {
    IndexValues values;
    for (int index = 0; index < std::ssize(value.indices); ++index) values.push_back(Access::of_index(index));
    for (const int index : grouping_.low) {
      values[index] = {{}, element % value.indices[index].size.fixed()};
      element /= value.indices[index].size.fixed();
    }
    values[grouping_.top] = {{{grouping_.top, grouping_.part}}, element};
    substitute_indices(value, values);
    value.indices = builder.indices();
    settle_fills(value);
    return builder.import(value)[0];
  }

  // A tensor for each word that a term has in memory.
  std::vector<Use> assemble() {
    const Stage padded = padded_value();
    std::vector<IndexInfo> indices = padded.indices;
    indices[grouping_.top].size = grouping_.terms;
    StageBuilder builder(indices);
    NodeBuilder& nodes = builder.nodes();
    const auto apply = [&](Op op, NodeId value, i64 number) {
      return number == 0 ? value
                         : nodes.apply(op, DType::I32, value, nodes.constant_bits(number, DType::I32));
    };
    std::vector<NodeId> stored(plan_.words * std::min(side_.field_bits, 8) / 8, no_node);
    for (int element = 0; element < plan_.words * group_; ++element) {
      const NodeId value = import_element(builder, padded, element);
      for (const auto [number, from_bit, at_bit, bits] : pieces_of(element / group_, side_.field_bits)) {
        const NodeId field = apply(Op::And, apply(Op::ShiftRight, value, from_bit), mask_of(bits));
        const NodeId placed =
            apply(Op::ShiftLeft, field, (element % group_ * 8 * bytes_of(side_.element)) + at_bit);
        stored[number] =
            stored[number] == no_node ? placed : nodes.apply(Op::Or, DType::I32, stored[number], placed);
      }
    }
    const u64 kept = (indices_ & ~grouping_.indices()) | (u64{1} << grouping_.top);
    const NewTensor tensor{
        stem_, stored_type(), factor_.is_known ? in_reading_order(kept) : in_source_order(kept),
        factor_.is_known, factor_.windows.empty() ? likely_lanes_index(stage_, kept, tensors_) : -1};
    std::vector<Use> uses;
    for (const NodeId word : stored)
      builder.write(uses.emplace_back(added_.add_tensor(tensor, indices)),
                    nodes.convert(word, stored_type()));
    int number = added_.add(builder.finish());
    for (Use& use : uses) use = reading(use, number++, group_);
    return uses;
  }

  std::vector<NodeId> read_assembled(const std::vector<Use>& stored) {
    std::vector<NodeId> words(plan_.words, no_node);
    for (int word = 0; word < plan_.words; ++word) {
      for (const auto [number, from_bit, at_bit, bits] : pieces_of(word, side_.field_bits)) {
        NodeId field = read(stored[number]);
        if (at_bit > from_bit) field = rewriter_.apply(Op::ShiftRight, field, at_bit - from_bit);
        if (bits < 8) field = rewriter_.apply(Op::And, field, (mask_of(bits) << from_bit) * 0x01010101);
        words[word] =
            words[word] == no_node ? field : rewriter_.nodes().apply(Op::Or, DType::I32, words[word], field);
      }
    }
    return words;
  }

  const Stage& stage_;
  const DotPlan& plan_;
  const Grouping& grouping_;
  const WordPlan& side_;
  const Multiplicand& factor_;
  Rewriter& rewriter_;
  AddedStages& added_;
  Tensors& tensors_;
  int group_;
  std::string stem_;
  bool may_keep_padding_;
  Stage value_;
  u64 indices_ = 0;        // Those that `value_` runs over.
  IndexValues positions_;  // Each of them, in the sum's.
  std::optional<i64> fill_;
};

}  // namespace

int AddedStages::add(Stage stage) {
  // Those that share an input follow each other.
  constexpr std::size_t most_compared = 32;
  note_ranges(stage, graph_.tensors);
  const int first = stage.outputs[0].tensor;
  const auto are_same_tensors = [&](const Use& a, const Use& b) {
    const TensorInfo& one = graph_.tensors[a.tensor];
    const TensorInfo& other = graph_.tensors[b.tensor];
    return a.accesses == b.accesses && one.shape == other.shape && one.layout == other.layout;
  };
  const auto are_same_indices = [](const IndexInfo& a, const IndexInfo& b) {
    return a.size == b.size && a.is_reduction == b.is_reduction;
  };
  for (const std::size_t number : std::span(added_).last(std::min(added_.size(), most_compared))) {
    const Stage& other = graph_.stages[number];
    if (other.inputs != stage.inputs || other.formula != stage.formula ||
        !std::ranges::equal(other.indices, stage.indices, are_same_indices) ||
        !std::ranges::equal(other.outputs, stage.outputs, are_same_tensors))
      continue;
    graph_.tensors.resize(first);
    return other.outputs[0].tensor;
  }
  added_.push_back(graph_.stages.size());
  graph_.stages.push_back(std::move(stage));
  return first;
}

Stage shifted_value(const WordPlan& side) {
  if (side.shift == 0) return side.factor->value;
  Rewriter rewriter(side.factor->value);
  rewriter.run([](NodeId, const FormulaNode&) { return no_node; });
  NodeId& result = rewriter.stage().formula.results[0];
  result = rewriter.apply(Op::Subtract, result, side.shift);
  return std::move(rewriter).finish();
}

std::vector<NodeId> make_words(const Stage& stage, const DotPlan& plan, int side, Rewriter& rewriter,
                               AddedStages& added) {
  return WordMaker(stage, plan, side, rewriter, added).make();
}

}  // namespace kirsch::core
