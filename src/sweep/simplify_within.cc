#include "sweep/simplify_within.h"

#include <cmath>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_builder.h"
#include "graph/range.h"
#include "interpret/evaluate.h"

namespace kirsch::core {
namespace {

// A remainder that wraps more often than this is a pattern, and no border.
constexpr i64 most_periods = 4;
// What the front end requires of a run-time size that it computes with in 32 bits.
constexpr i64 usual_size_bound = i64{1} << 28;

class WithinSimplifier {
 public:
  WithinSimplifier(const Stage& stage, const Constraints& constraints, Tensors& tensors, Simplifying how)
      : stage_(stage),
        extents_(extents_of(stage.indices)),
        constraints_(constraints),
        tensors_(tensors),
        how_(how),
        builder_(stage.indices),
        nodes_(builder_.nodes()) {}

  Simplified run() {
    const Formula& formula = stage_.formula;
    for (const FormulaNode& node : formula.nodes) {
      questions_.clear();
      const NodeId id = renamed_.emplace_back(translate(node));
      for (Access& margin : questions_) open_.emplace_back(id, std::move(margin));
    }
    Stage stage = builder_.untidied();
    std::vector<FormulaNode> nodes = std::move(stage.formula.nodes);
    stage.formula = formula;
    stage.formula.nodes = std::move(nodes);
    stage.outputs = stage_.outputs;
    stage.orders = stage_.orders;
    rename_roots(stage.formula, renamed_);

    Simplified result;
    const std::vector<bool> is_needed = nodes_needed_by(stage.formula.nodes, roots_of(stage.formula));
    for (auto& [id, margin] : open_) {
      if (is_needed[id] && !margin.terms.empty()) result.open.push_back(std::move(margin));
    }
    result.stage = without_unused_parts(std::move(stage));
    return result;
  }

 private:
  std::optional<bool> ask(const Access& margin) {
    const std::optional<bool> answer = constraints_.decide(margin);
    if (!answer) questions_.push_back(margin);
    return answer;
  }

  [[nodiscard]] const Access* affine(NodeId id) const {
    const auto found = affine_.find(id);
    return found == affine_.end() ? nullptr : &found->second;
  }
  [[nodiscard]] bool is_constant(NodeId id) const { return id != no_node && nodes_[id].op == Op::Constant; }
  NodeId truth(bool value) { return nodes_.constant_bits(value ? 1 : 0, DType::Bool); }

  [[nodiscard]] bool fits(const Access& value, DType type) const {
    const auto bounded = [](Size size) {
      return substitute(size, ~SymbolSet{0}, [](Symbol symbol) {
        if (symbol.most == no_bound) symbol.most = std::max(usual_size_bound, symbol.typical);
        return Size::of(std::move(symbol));
      });
    };
    const Ends ends = ends_of(value, extents_);
    return Range{static_cast<Number>(bounded(ends.first).least()),
                 static_cast<Number>(bounded(ends.last).most())}
        .fits(type);
  }

  NodeId counted(const Access& value, DType type) {
    const bool is_number = value.terms.empty() && value.offset.is_fixed();
    const NodeId id = is_number ? nodes_.constant_bits(bits_of_integer(value.offset.fixed(), type), type)
                                : builder_.read({plain_counter(tensors_), {value}}, type);
    affine_.try_emplace(id, value);
    return id;
  }

  NodeId translate(FormulaNode node) {
    if (node.op == Op::Read) return read(node);
    // Each read makes its own.
    if (node.op == Op::Subscript) return renamed_[node.arguments[0]];
    if (node.op == Op::Constant && is_signed_integer(node.type))
      return counted({.offset = to_integer(node.immediate, node.type)}, node.type);
    for (NodeId& argument : node.arguments) {
      if (argument != no_node) argument = renamed_[argument];
    }
    NodeId id = no_node;
    try {
      id = resolve(node);
    } catch (const Error&) {
      id = no_node;  // Its value overflows as a Size.
    }
    if (id != no_node) questions_.clear();
    if (id == no_node) id = fold(node);
    return id == no_node ? nodes_.add(node) : id;
  }

  NodeId read(const FormulaNode& node) {
    Use use = stage_.inputs[node.immediate];
    if (tensors_[use.tensor].role == Role::Counter) {
      const bool is_known =
          !tensors_[use.tensor].values && (node.type == DType::I32 || node.type == DType::I64);
      return is_known ? counted(use.accesses[0], node.type) : builder_.read(use, node.type);
    }
    const std::vector<FormulaNode>& old = stage_.formula.nodes;
    SmallVector<NodeId, 4> gathers;
    for (NodeId id = node.arguments[0]; id != no_node; id = old[id].arguments[1]) {
      const int d = subscripted_dimension(old[id]);
      const Access* position = affine(renamed_[id]);
      if (position == nullptr || tensors_[use.tensor].layout[d].block != 0) {
        gathers.push_back(id);
      } else {
        use.accesses[d] = add_scaled({.offset = use.accesses[d].offset}, *position, 1);
      }
    }
    if (use.fill && !use.words && !settle_padding(use)) return nodes_.constant_bits(*use.fill, node.type);
    NodeId place = no_node;
    for (std::size_t n = gathers.size(); n-- > 0;)
      place = builder_.subscript(use, subscripted_dimension(old[gathers[n]]), renamed_[gathers[n]], place);
    return builder_.read(use, node.type, place);
  }

  // Drops the fill of a read that stays inside. False if it is always outside.
  bool settle_padding(Use& use) {
    bool is_inside = true;
    for (std::size_t d = 0; d < use.accesses.size(); ++d) {
      const Access& access = use.accesses[d];
      if (access.reach != 0) continue;
      for (const Access& margin :
           {access, margin_between(access, {.offset = tensors_[use.tensor].shape[d] - 1})}) {
        const std::optional<bool> holds = how_.opens_padding ? ask(margin) : constraints_.decide(margin);
        if (holds == false) return false;
        is_inside &= holds.has_value();
      }
    }
    if (is_inside) use.fill.reset();
    return true;
  }

  NodeId resolve(const FormulaNode& node) {
    const Access* a = affine(node.arguments[0]);
    const Access* b = affine(node.arguments[1]);
    if (a == nullptr || (node.arguments[1] != no_node && b == nullptr)) return no_node;
    if (node.op >= Op::Equal && node.op <= Op::LessEqual) return compare(node.op, margin_between(*a, *b));
    if (node.type != DType::I32 && node.type != DType::I64) return no_node;
    const std::optional<Access> value = compute(node.op, *a, b != nullptr ? *b : Access{});
    return value && fits(*value, node.type) ? counted(*value, node.type) : no_node;
  }

  // `rise` is the right side less the left.
  NodeId compare(Op op, const Access& rise) {
    const Access strictly = add_scaled({.offset = -1}, rise, 1);
    if (op == Op::Less || op == Op::LessEqual) {
      const std::optional<bool> holds = ask(op == Op::Less ? strictly : rise);
      return holds ? truth(*holds) : no_node;
    }
    const std::optional<bool> is_at_least = ask(rise);
    const std::optional<bool> is_above = ask(strictly);
    if (is_at_least == false || is_above == true) return truth(op == Op::NotEqual);
    return is_at_least && is_above ? truth(op == Op::Equal) : no_node;
  }

  // The first if the margin holds, or the second if its negative does. They agree where it is 0.
  std::optional<Access> choose(const Access& margin, const Access& first, const Access& second) {
    if (constraints_.implies(margin)) return first;
    const Access negative = add_scaled({}, margin, -1);
    if (constraints_.implies(negative)) return second;
    // The tie goes to the side that has more points.
    const Span span = span_of(margin, typical_sizes(extents_));
    questions_.push_back(span.last >= -span.first ? margin : negative);
    return std::nullopt;
  }

  std::optional<Access> compute(Op op, const Access& a, const Access& b) {
    const auto is_number = [](const Access& value) { return value.terms.empty() && value.offset.is_fixed(); };
    switch (op) {
      case Op::Convert:
        return a;
      case Op::Add:
      case Op::Subtract:
        return add_scaled(a, b, op == Op::Add ? 1 : -1);
      case Op::Negate:
        return add_scaled({}, a, -1);
      case Op::Multiply:
        if (is_number(a)) return add_scaled({}, b, a.offset.fixed());
        return is_number(b) ? std::optional(add_scaled({}, a, b.offset.fixed())) : std::nullopt;
      case Op::Abs:
        return choose(a, a, add_scaled({}, a, -1));
      case Op::Minimum:
      case Op::Maximum:
        if (a.terms.empty() && b.terms.empty())
          return Access{.offset =
                            op == Op::Minimum ? minimum(a.offset, b.offset) : maximum(a.offset, b.offset)};
        return op == Op::Minimum ? choose(margin_between(a, b), a, b) : choose(margin_between(a, b), b, a);
      case Op::Modulo:
      case Op::FloorDivide: {
        const std::optional<Size> quotient = b.terms.empty() ? quotient_of(a, b.offset) : std::nullopt;
        if (!quotient) return std::nullopt;
        return op == Op::Modulo ? add_scaled(a, {.offset = *quotient * b.offset}, -1)
                                : Access{.offset = *quotient};
      }
      default:
        return std::nullopt;
    }
  }

  std::optional<Size> quotient_of(const Access& dividend, Size divisor) {
    if (divisor.typical() <= 0) return std::nullopt;
    if (dividend.terms.empty() && divisor.is_fixed()) return floor_div(dividend.offset, divisor.fixed());
    const Span span = span_of(dividend, typical_sizes(extents_));
    const i64 least = floor_div(Size(span.first), divisor.typical()).fixed();
    const i64 most = floor_div(Size(span.last), divisor.typical()).fixed();
    if (most - least >= most_periods) return std::nullopt;
    const auto reaches = [&](i64 quotient) {
      return ask(margin_between({.offset = divisor * quotient}, dividend));
    };
    // A run-time size may give other periods than the typical one does.
    std::optional<bool> below = reaches(least - 1);
    for (i64 quotient = least - 1; quotient <= most + 1; ++quotient) {
      const std::optional<bool> above = reaches(quotient + 1);
      if (below == true && above == false) return quotient;
      below = above;
    }
    return std::nullopt;
  }

  NodeId fold(const FormulaNode& node) {
    const auto [a, b, c, d] = node.arguments;
    if (node.op == Op::Require) return is_constant(b) && nodes_[b].immediate != 0 ? a : no_node;
    if (node.op < Op::Convert || node.op == Op::Library) return no_node;
    if (node.op == Op::Select && (is_constant(a) || b == c))
      return b == c || nodes_[a].immediate != 0 ? b : c;
    if (node.type == DType::Bool && (node.op == Op::And || node.op == Op::Or)) {
      for (const auto& [known, other] : {std::pair(a, b), std::pair(b, a)}) {
        if (is_constant(known)) return (nodes_[known].immediate != 0) == (node.op == Op::And) ? other : known;
      }
    }
    std::array<u64, 4> bits{};
    for (std::size_t n = 0; n < bits.size() && node.arguments.at(n) != no_node; ++n) {
      if (!is_constant(node.arguments.at(n))) return how_.absorbs ? absorb(node) : no_node;
      bits.at(n) = nodes_[node.arguments.at(n)].immediate;
    }
    // A function's expansion need not round as the reference does.
    if (is_function(node.op) && !how_.absorbs) return no_node;
    const u64 value = evaluate(node.op, node.type, nodes_[a].type, bits, node.immediate);
    return is_signed_integer(node.type) ? counted({.offset = to_integer(value, node.type)}, node.type)
                                        : nodes_.constant_bits(value, node.type);
  }

  NodeId absorb(const FormulaNode& node) {
    const auto [a, b, c, d] = node.arguments;
    const auto value_of = [&](NodeId id) {
      return is_constant(id) ? to_double(nodes_[id].immediate, node.type) : 1;
    };
    if (node.op == Op::Multiply || node.op == Op::Divide) {
      if (value_of(a) == 0) return a;
      return node.op == Op::Multiply && value_of(b) == 0 ? b : no_node;
    }
    if (node.op != Op::Add && node.op != Op::Subtract) return no_node;
    if (std::isinf(value_of(a))) return a;
    return node.op == Op::Add && std::isinf(value_of(b)) ? b : no_node;
  }

  const Stage& stage_;
  Shape extents_;
  const Constraints& constraints_;
  Tensors& tensors_;
  Simplifying how_;
  StageBuilder builder_;
  NodeBuilder& nodes_;
  std::vector<NodeId> renamed_;
  std::unordered_map<NodeId, Access> affine_;
  std::vector<Access> questions_;  // Those that the present node left open.
  std::vector<std::pair<NodeId, Access>> open_;
};

}  // namespace

Simplified simplify_within(const Stage& stage, const Constraints& constraints, Tensors& tensors,
                           Simplifying how) {
  return WithinSimplifier(stage, constraints, tensors, how).run();
}

}  // namespace kirsch::core
