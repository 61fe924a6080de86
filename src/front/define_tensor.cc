#include "front/define_tensor.h"

#include <numeric>

#include "front/complex_value.h"
#include "front/declared_layout.h"
#include "front/element_reader.h"
#include "front/evaluator.h"
#include "front/index_range.h"
#include "front/operations.h"
#include "front/promotion.h"
#include "front/tensor_writer.h"

namespace kirsch::core {
namespace {

Size extent_of(ProgramContext& context, const IndexSyntax& index) {
  const auto require = [&](Size never_negative, const std::string& claim) {
    context.graph.require(
        {never_negative, fmt::format("{}: the extent of index '{}' {}",
                                     context.tree.source.line_label(index.at), index.name, claim)});
  };
  if (index.bound) {
    const Size bound = evaluate_extent(context.tree, *index.bound, context.sizes);
    if (bound.least() < 0) require(bound, fmt::format("is {}, which must not be negative", bound));
    return bound;
  }
  const auto tensor_of = [&](const LoneSubscript& subscript) -> const TensorInfo& {
    return context.graph.tensor(context.tensors[subscript.tensor]);
  };
  const auto describe = [&](const LoneSubscript& subscript) {
    const int tensor = context.tensors[subscript.tensor];
    return fmt::format("'{}' {}", context.graph.declared_name(tensor),
                       shape_text(context.graph.declared_shape(tensor)));
  };
  const LoneSubscript& first = index.subscripts.front();
  const Size extent = tensor_of(first).shape[first.dimension];
  for (const LoneSubscript& other : index.subscripts) {
    const Size other_extent = tensor_of(other).shape[other.dimension];
    if (other_extent == extent) continue;
    if (const Size excess = other_extent - extent; !excess.is_fixed()) {
      for (const Size side : {excess, -excess})
        require(side, fmt::format("is both {} and {}, which must be equal", extent, other_extent));
      continue;
    }
    context.tree.source.refuse_at(other.at,
                                  "index '{0}' has extent {1} in {2}, but {3} in {4}; "
                                  "make them agree, or give it a bound: '{0} < {5}'",
                                  index.name, extent, describe(first), other_extent, describe(other),
                                  minimum(extent, other_extent));
  }
  return extent;
}

// What is known of the first element's address, in a buffer that is aligned as any is.
void apply_offset_to_alignment(TensorInfo& tensor) {
  const i64 alignment = tensor.alignment_bytes;
  tensor.alignment_bytes =
      static_cast<int>(std::gcd(alignment, tensor.offset % alignment * bytes_of(tensor.type)));
}

// Evaluates a `let` or an `output`.
class DefinitionEvaluator final : Evaluator {
 public:
  DefinitionEvaluator(ProgramContext& context, const TensorSyntax& syntax)
      : Evaluator(context.tree, Dialect::Kir),
        context_(context),
        syntax_(syntax),
        reader_(context.graph, values(), context.tree.source, context.literal_lets),
        writer_(context.graph, values(), std::string(syntax.name)) {}

  void define_declared() {
    const int number = context_.tensors[&syntax_ - tree().tensors.data()];
    const Value value = evaluate_declared();
    locating_errors(tree().source, syntax_.at, [&] { writer_.define_declared(number, value); });
    for (const NodeId widened : values().widened_literals())
      context_.literal_lets.widen(statement(), widened);
  }

  std::pair<DType, bool> find_type(DType unknown) {
    unknown_ = unknown;
    const Value value = evaluate_declared();
    return {locating_errors(tree().source, syntax_.at, [&] { return values().settle(value).type; }),
            value.is_weak};
  }

  int define() {
    const Shape shape = add_indices();
    TensorInfo tensor = declare_tensor(tree(), syntax_, shape, context_.sizes, context_.graph);
    for (std::size_t d = 0; d < shape.size(); ++d) {
      if (tensor.layout[d].block != 0) statement().indices.keep_whole(indices_[d]);
    }
    const Value value = evaluate(syntax_.value);
    LiteralLets& lets = context_.literal_lets;
    const bool is_literal_let =
        syntax_.role == Role::Intermediate &&
        (value.is_of_literals || (value.is_weak && part_type_of(value.type) == DType::F64));
    const bool is_in_f64 = is_literal_let && lets.in_f64().contains(syntax_.name);
    const Value stored = is_in_f64
                             ? values().convert(value, is_complex(value.type) ? DType::C128 : DType::F64)
                             : values().settle(value);
    tensor.type = stored.type;
    apply_offset_to_alignment(tensor);
    const int number =
        locating_errors(tree().source, syntax_.at, [&] { return writer_.define(std::move(tensor), stored); });
    for (const NodeId widened : values().widened_literals()) lets.widen(statement(), widened);
    if (is_literal_let) add_literal_let(number, stored);
    return number;
  }

 private:
  // Returns the result's shape. An index with a range is added when its bounds are known.
  Shape add_indices() {
    Shape shape;
    for (const IndexSyntax& index : syntax_.indices) {
      const Size extent = index.has_range() ? 0 : extent_of(context_, index);
      if (shape.size() < syntax_.rank) shape.push_back(extent);
      indices_.push_back(index.has_range() ? -1 : locating_errors(tree().source, index.at, [&] {
        return add_index(index.name, extent);
      }));
    }
    starts_.resize(indices_.size());
    // An empty result reads nothing, though `(i + 1) % 0` has become a constant.
    if (std::ranges::count(shape, Size(0)) != 0) guards().push(Value::of({0, DType::Bool}), true);
    return shape;
  }

  // A recurrence's order is along whole indices.
  Value evaluate_declared() {
    is_declared_ = true;
    const std::size_t rank = add_indices().size();
    for (std::size_t d = 0; d < rank; ++d) statement().indices.keep_whole(indices_[d]);
    return evaluate(syntax_.value);
  }

  [[nodiscard]] Access value_of_index(int index) const {
    return add_scaled(starts_[index], Access::of_index(indices_[index]), 1);
  }

  void add_literal_let(int number, const Value& stored) {
    const ComplexParts parts = parts_of(stored);
    const DType type = part_type_of(stored.type);
    const std::array nodes = {values().node_as(parts.real, type), values().node_as(parts.imag, type)};
    for (const int plane : context_.graph.planes_of(number).value_or(Planes{number, number}))
      context_.literal_lets.add(plane, syntax_.name, statement(), nodes);
  }

  // Reductions that are apart may each have a `k`. With one extent, those are one index.
  int add_index(std::string_view name, Size extent) {
    IndexSpace& space = statement().indices;
    for (int index = 0; index < static_cast<int>(space.count()); ++index) {
      if (space.size(index) == extent && space.name(index) == name) return index;
    }
    return space.add(std::string(name), extent);
  }

  void run(const Instruction& instruction) override {
    switch (instruction.step) {
      case SyntaxOp::Size:
        push(Value::of_size(context_.sizes[instruction.id]));
        break;
      case SyntaxOp::Index:
        push(Value::of_access(value_of_index(instruction.id)));
        break;
      case SyntaxOp::BeginSubscripts:
        ++open_subscripts_;
        break;
      case SyntaxOp::Read:
      case SyntaxOp::PaddedRead:
        read(instruction);
        break;
      case SyntaxOp::EndPad:
        top(1)[0] = are_pads_untyped_.back()
                        ? where(values(), untyped_value(DType::Bool), untyped_value(unknown_), top(1)[0])
                        : reader_.end_pad(top(1)[0]);
        are_pads_untyped_.pop_back();
        break;
      case SyntaxOp::BeginReduction:
        open_sums_ += sums_in(syntax_.reductions[instruction.id]);
        guards().enter_reduction();
        open_ranges_.emplace_back();
        break;
      case SyntaxOp::Range:
        begin_range(instruction.id);
        break;
      case SyntaxOp::EndReduction:
        end_reduction(syntax_.reductions[instruction.id], instruction.at);
        break;
      case SyntaxOp::BeginThen:
        guards().push(top(1)[0], true);
        break;
      case SyntaxOp::BeginElse:
        guards().pop();
        guards().push(top(2)[0], false);
        break;
      case SyntaxOp::EndBranches:
        guards().pop();
        break;
      default:
        if (!divide_by_splitting(instruction)) Evaluator::run(instruction);
    }
  }

  static int sums_in(const ReductionSyntax& reduction) {
    const Reducer reducer = reduction.reducer;
    return reducer == Reducer::Sum || reducer == Reducer::Prod || reducer == Reducer::Mean ? 1 : 0;
  }

  Guards& guards() { return reader_.parts().guards(); }

  void begin_range(int index) {
    const IndexSyntax& syntax = syntax_.indices[index];
    GivenRange given{syntax.name, syntax.at};
    for (const auto& [bound, is_reached] :
         {std::pair(&given.upper, syntax.reaches_upper), std::pair(&given.lower, syntax.reaches_lower)}) {
      if (!is_reached) continue;
      *bound = {top(1)[0], *is_reached};
      pop(1);
    }
    const bool needs_extent =
        !given.upper || !given.upper->value.affine() || (given.lower && !given.lower->value.affine());
    if (needs_extent && !syntax.subscripts.empty()) given.subscripted = extent_of(context_, syntax);
    const IndexRange range = place_range(std::move(given), values(), reader_.parts());
    indices_[index] = add_index(syntax.name, range.extent);
    starts_[index] = range.start;
    if (!range.needs_mask) return;
    open_ranges_.back().push_back(
        {mask_of(range.given, value_of_index(index), values()), is_not_empty(range.given, values())});
    guards().push(open_ranges_.back().back().mask, true);
  }

  void end_reduction(const ReductionSyntax& reduction, Offset at) {
    open_sums_ -= sums_in(reduction);
    const std::vector<OpenRange> ranges = std::move(open_ranges_.back());
    open_ranges_.pop_back();
    guards().pop(ranges.size());
    guards().leave_reduction();
    Terms terms;
    for (const int index : reduction.indices) {
      terms.indices.push_back(indices_[index]);
      terms.starts.push_back(starts_[index]);
    }
    for (const OpenRange& range : ranges)
      terms.mask = terms.mask ? call(values(), "&", *terms.mask, range.mask) : range.mask;
    Value& value = top(1)[0];
    value = terms.mask || is_declared_ ? reduce(values(), reduction.reducer, terms, value)
                                       : writer_.reduce(reduction.reducer, terms, value);
    if (!terms.mask || sums_in(reduction) != 0) return;
    // One range's emptiness can be told from its bounds.
    const Value has_terms = reduction.indices.size() == 1
                                ? ranges[0].is_not_empty
                                : reduce(values(), Reducer::Max, {terms.indices}, *terms.mask);
    value.form = reader_.parts().checked(
        values().node_as(value,
                         value.is_weak && is_integer(value.type) ? DType::I64 : compute_type_of(value.type)),
        has_terms, {at, fmt::format("'{}' of an empty range has no value", name_of(reduction.reducer))});
  }

  Value untyped_value(DType type) {
    return {statement().nodes.convert(statement().counter({.offset = 1}, DType::I32), type), type, true};
  }

  void read(const Instruction& instruction) {
    --open_subscripts_;
    const std::size_t rank = tree().tensors[instruction.id].rank;
    const bool is_untyped = context_.untyped.contains(instruction.id);
    if (instruction.step == SyntaxOp::PaddedRead) are_pads_untyped_.push_back(is_untyped);
    if (is_untyped) {
      pop(rank);
      if (instruction.step == SyntaxOp::Read) push(untyped_value(unknown_));
      return;
    }
    const ReadSite site{context_.tensors[instruction.id],
                        top(rank),
                        instruction.at,
                        open_sums_ > 0,
                        instruction.indirect_subscripts,
                        instruction.listed_subscripts};
    if (instruction.step == SyntaxOp::PaddedRead) {
      reader_.begin_pad(site);
      pop(rank);
    } else {
      Value element = reader_.read(site);
      pop(rank);
      push(std::move(element));
    }
  }

  // Only subscripts split an index: for a value, short inner loops would cost more than the division.
  bool divide_by_splitting(const Instruction& instruction) {
    if (open_subscripts_ == 0 || instruction.step != SyntaxOp::Call) return false;
    const Op op = instruction.function->op;
    if (op != Op::FloorDivide && op != Op::Modulo) return false;
    const std::span<Value> arguments = top(2);
    const auto* dividend = std::get_if<Access>(&arguments[0].form);
    const std::optional<Size> divisor = arguments[1].size();
    if (dividend == nullptr || dividend->terms.empty() || !divisor || !arguments[1].is_weak) return false;
    const auto division = statement().indices.divide(*dividend, *divisor);
    if (!division) return false;
    pop(2);
    push(Value::of_access(op == Op::FloorDivide ? division->quotient : division->remainder));
    return true;
  }

  ProgramContext& context_;
  const TensorSyntax& syntax_;
  ElementReader reader_;
  TensorWriter writer_;
  std::vector<int> indices_;    // For each of the syntax's, its number in the Definition.
  std::vector<Access> starts_;  // And what it is more than that.
  struct OpenRange {
    Value mask;
    Value is_not_empty;
  };
  std::vector<std::vector<OpenRange>> open_ranges_;  // For each open reduction.
  bool is_declared_ = false;
  DType unknown_ = DType::Bool;
  std::vector<bool> are_pads_untyped_;
  int open_subscripts_ = 0;
  int open_sums_ = 0;
};

}  // namespace

int declare_result(ProgramContext& context, const TensorSyntax& syntax, const Shape& shape, DType type) {
  TensorInfo tensor = declare_tensor(context.tree, syntax, shape, context.sizes, context.graph);
  tensor.type = type;
  apply_offset_to_alignment(tensor);
  return locating_errors(context.tree.source, syntax.at,
                         [&] { return declare_with_planes(context.graph, std::move(tensor)); });
}

void define_declared(ProgramContext& context, const TensorSyntax& syntax) {
  DefinitionEvaluator(context, syntax).define_declared();
}

std::pair<DType, bool> type_of_result(ProgramContext& context, const TensorSyntax& syntax, DType unknown) {
  return DefinitionEvaluator(context, syntax).find_type(unknown);
}

int define_tensor(ProgramContext& context, const TensorSyntax& syntax) {
  if (syntax.is_computed()) return DefinitionEvaluator(context, syntax).define();
  Shape shape;
  for (const Expression& extent : syntax.shape)
    shape.push_back(evaluate_extent(context.tree, extent, context.sizes));
  if (syntax.role == Role::Constant && symbols_of(shape) != 0) {
    context.tree.source.refuse_at(
        syntax.at, "'{}' is a const, so its shape {} cannot depend on a dynamic size; make it an input",
        syntax.name, shape_text(shape));
  }
  TensorInfo tensor = declare_tensor(context.tree, syntax, shape, context.sizes, context.graph);
  apply_offset_to_alignment(tensor);
  return locating_errors(context.tree.source, syntax.at,
                         [&] { return context.graph.add_tensor(std::move(tensor)); });
}

}  // namespace kirsch::core
