// A sum, a product and a bitwise operation give the right low bits from their arguments' low bits alone. So
// such a value may wrap in its narrow lane, and is right again as soon as the range of one that follows fits.
// Any other operation needs its arguments whole.
#include "narrow/retype.h"

#include <algorithm>
#include <bit>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "narrow/derive_constants.h"

namespace kirsch::core {
namespace {

bool needs_only_low_bits(Op op) {
  return op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Negate ||
         (op >= Op::And && op <= Op::ShiftLeft) || op == Op::Select;
}

bool needs_whole_arguments(Op op) {
  return op == Op::Minimum || op == Op::Maximum || op == Op::Abs || op == Op::Relu ||
         (op >= Op::ShiftRight && op <= Op::LessEqual);
}

class Retyper {
 public:
  Retyper(const Stage& stage, int bytes, const Tensors& tensors)
      : stage_(stage),
        formula_(stage.formula),
        bytes_(bytes),
        tensors_(tensors),
        ranges_(node_ranges(stage, tensors)) {}

  [[nodiscard]] bool is_possible() const {
    for (NodeId id = 0; id < std::ssize(formula_.nodes); ++id) {
      if (!can_compute(id)) return false;
    }
    return std::ranges::none_of(formula_.results, [&](NodeId id) { return is_wide(id); });
  }

  Stage run(Tensors& tensors, Isa isa, std::vector<Stage>& derived) const {
    Rewriter rewriter(stage_);
    NodeBuilder& nodes = rewriter.nodes();
    rewriter.run([&](NodeId id, FormulaNode node) {
      if (node.op == Op::Read && is_wide(id) &&
          tensors[stage_.inputs[node.immediate].tensor].role == Role::Constant) {
        auto [derivation, use] = derive_value(stage_, id, type_of(id), tensors, isa);
        derived.push_back(std::move(derivation));
        return rewriter.read(use, type_of(id));
      }
      if (node.op == Op::Convert) return nodes.convert(node.arguments[0], type_of(id));
      if (node.op == Op::Constant && is_wide(id))
        node.immediate = bits_of_integer(to_integer(node.immediate, node.type), type_of(id));
      node.type = type_of(id);
      const std::optional<DType> common = argument_type(id);
      for (std::size_t n = node.op == Op::Select ? 1 : 0;
           common && n < node.arguments.size() && node.arguments.at(n) != no_node; ++n)
        node.arguments.at(n) = nodes.convert(node.arguments.at(n), *common);
      if (common && node.type != DType::Bool) node.type = *common;
      return nodes.convert(add_cheapest(rewriter, node), type_of(id));
    });
    Formula& formula = rewriter.stage().formula;
    for (NodeId id = 0; id < std::ssize(formula_.nodes); ++id) {
      if (formula_.nodes[id].op != Op::Reduced) continue;
      NodeId& term = formula.level(static_cast<int>(formula_.nodes[id].immediate)).term;
      term = nodes.convert(term, type_of(id));
    }
    Stage stage = std::move(rewriter).finish();
    stage.formula.least_lane_bytes = bytes_;
    return stage;
  }

 private:
  [[nodiscard]] bool is_wide(NodeId id) const { return bytes_of(formula_.nodes[id].type) > bytes_; }
  [[nodiscard]] bool is_whole(NodeId id) const {
    return !is_wide(id) || integer_type_for(ranges_[id], bytes_);
  }
  [[nodiscard]] DType type_of(NodeId id) const {
    if (!is_wide(id)) return formula_.nodes[id].type;
    return integer_type_for(is_whole(id) ? ranges_[id] : Range{0, 1}, bytes_).value_or(DType::I32);
  }

  // What an operation on wide values takes its arguments as, if they can be narrowed.
  [[nodiscard]] std::optional<DType> argument_type(NodeId id) const {
    const FormulaNode& node = formula_.nodes[id];
    const auto [a, b, c, d] = node.arguments;
    if (needs_only_low_bits(node.op) && is_wide(id)) return type_of(id);
    if (!needs_whole_arguments(node.op) || !is_wide(a)) return std::nullopt;
    return integer_type_for(b == no_node ? ranges_[a] : hull(ranges_[a], ranges_[b]), bytes_);
  }

  [[nodiscard]] bool can_read(NodeId id) const {
    const FormulaNode& node = formula_.nodes[id];
    const Use& use = stage_.inputs[node.immediate];
    if (node.arguments[0] != no_node) return false;
    return !is_wide(id) || tensors_[use.tensor].role == Role::Counter ||
           (is_whole(id) && is_known(use, stage_, tensors_) &&
            std::ssize(stage_.inputs) <= most_derived_values &&
            point_count(stage_, varying_indices(use, stage_)) <= 2 * elements_read(use, stage_, tensors_));
  }

  [[nodiscard]] bool can_compute(NodeId id) const {
    const FormulaNode& node = formula_.nodes[id];
    const auto [a, b, c, d] = node.arguments;
    if (is_float(node.type) && (bytes_ < 4 || is_wide(id))) return false;
    if (node.op == Op::Constant) return true;
    if (node.op == Op::Read) return can_read(id);
    if (node.op == Op::Reduced) {
      const auto [combine, term] = formula_.level(static_cast<int>(node.immediate));
      return !is_wide(id) || combine == Op::Add || combine == Op::Multiply ||
             (is_whole(id) && ranges_[term].fits(type_of(id)));
    }
    if (node.op == Op::Convert)
      return is_integer(node.type) && !is_float(formula_.nodes[a].type) ? true : !is_wide(id) && is_whole(a);
    if (node.op == Op::ShiftLeft || node.op == Op::ShiftRight) {
      const bool is_fixed = formula_.nodes[b].op == Op::Constant;
      if ((bytes_ < 4 && !is_fixed) ||
          (is_wide(id) && !ranges_[b].is_within({0, static_cast<Number>((8 * bytes_) - 1)})))
        return false;
    }
    if (needs_only_low_bits(node.op)) return true;
    if (needs_whole_arguments(node.op)) return !is_wide(a) || argument_type(id);
    const bool has_wide = is_wide(id) || std::ranges::any_of(node.arguments, [&](NodeId n) {
                            return n != no_node && is_wide(n);
                          });
    return !has_wide && (bytes_ == 4 || node.op == Op::MultiplyHigh);
  }

  // A multiply by a power of two is a shift.
  static NodeId add_cheapest(Rewriter& rewriter, const FormulaNode& node) {
    for (int side = 0; side < 2 && node.op == Op::Multiply && is_integer(node.type); ++side) {
      FormulaNode factor = rewriter.nodes()[node.arguments.at(side)];
      if (factor.op == Op::Convert) factor = rewriter.nodes()[factor.arguments[0]];
      const i64 number = factor.op == Op::Constant && is_integer(factor.type)
                             ? to_integer(factor.immediate, factor.type)
                             : 0;
      if (number > 1 && number <= 64 && std::has_single_bit<u64>(number))
        return rewriter.apply(Op::ShiftLeft, node.arguments.at(1 - side), std::countr_zero<u64>(number));
    }
    return rewriter.nodes().add(node);
  }

  const Stage& stage_;
  const Formula& formula_;
  int bytes_;
  const Tensors& tensors_;
  std::vector<Range> ranges_;
};

}  // namespace

std::optional<Stage> retyped(const Stage& stage, int bytes, Tensors& tensors, Isa isa,
                             std::vector<Stage>& derived) {
  const Retyper retyper(stage, bytes, tensors);
  return retyper.is_possible() ? std::optional(retyper.run(tensors, isa, derived)) : std::nullopt;
}

}  // namespace kirsch::core
