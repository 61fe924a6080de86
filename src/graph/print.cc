#include "graph/print.h"

#include <fmt/ranges.h>
#include <array>

#include "graph/dot.h"
#include "graph/shape_text.h"

namespace kirsch::core {
namespace {

constexpr std::array<std::string_view, 5> role_names = {"input", "const", "output", "let", "counter"};

template <class Named>
std::string name_at(const std::vector<Named>& all, i64 number) {
  return number >= 0 && number < std::ssize(all) ? all[number].name : fmt::format("?{}", number);
}

std::string print_declaration(const TensorInfo& tensor) {
  std::vector<std::string> strides;
  for (const Axis& axis : tensor.layout) {
    strides.push_back(axis.block == 0 ? size_text(axis.stride)
                                      : fmt::format("{} in blocks of {} at {}", axis.stride, axis.block,
                                                    axis.block_stride));
  }
  return fmt::format("{} {}: {}{} strides({})\n", role_names.at(static_cast<std::size_t>(tensor.role)),
                     tensor.name, name_of(tensor.type), shape_text(tensor.shape), fmt::join(strides, ", "));
}

// "2 * h + r - 1", and "0..9" for a gathered dimension.
std::string print_access(const Access& access, const Stage& stage) {
  std::string text;
  const auto add = [&](i64 factor, const std::string& index) {
    const u64 magnitude = factor < 0 ? -static_cast<u64>(factor) : factor;
    text += factor < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    text += index.empty()    ? std::to_string(magnitude)
            : magnitude == 1 ? index
                             : fmt::format("{} * {}", magnitude, index);
  };
  for (const Term& term : access.terms) add(term.coefficient, name_at(stage.indices, term.index));
  if (!access.offset.is_fixed()) add(1, size_text(access.offset.without_constant()));
  if (access.offset.constant() != 0 || text.empty()) add(access.offset.constant(), "");
  return access.reach == 0 ? text : fmt::format("{}..{}", text, access.offset + access.reach);
}

std::string print_use(const Use& use, const Stage& stage, const Graph& graph) {
  std::vector<std::string> subscripts;
  for (const Access& access : use.accesses) subscripts.push_back(print_access(access, stage));
  std::string text = fmt::format("{}[{}]", name_at(graph.tensors, use.tensor), fmt::join(subscripts, ", "));
  if (use.words) return fmt::format("{} in words of {}", text, name_of(use.words->type));
  if (!use.fill || use.tensor < 0 || use.tensor >= std::ssize(graph.tensors)) return text;
  return fmt::format("pad({}, {})", text, print_scalar(*use.fill, graph.tensors[use.tensor].type));
}

std::string reduce_word(int level) { return level == 0 ? "reduce " : fmt::format("reduce.{} ", level); }

std::string print_value(const FormulaNode& node, const Stage& stage, const Graph& graph) {
  if (node.op == Op::Constant) return print_scalar(node.immediate, node.type);
  if (node.op == Op::Reduced && std::cmp_less(node.immediate, stage.formula.level_count())) {
    const auto [combine, term] = stage.formula.level(static_cast<int>(node.immediate));
    return fmt::format("{}{} %{}", reduce_word(static_cast<int>(node.immediate)), name_of(combine), term);
  }
  std::string text(node.op == Op::Dot ? info_of(static_cast<Dot>(node.immediate)).name : name_of(node.op));
  if (node.op == Op::Read && node.immediate < stage.inputs.size())
    text = print_use(stage.inputs[node.immediate], stage, graph);
  if (node.op == Op::Subscript) text += fmt::format(" of dimension {}", subscripted_dimension(node));
  for (const NodeId argument : node.arguments) {
    if (argument != no_node) text += fmt::format(" %{}", argument);
  }
  if (node.fusing != Fusing::Anywhere)
    text += node.fusing == Fusing::Never ? ", never fused" : ", fused only into a sum";
  return text;
}

std::string print_stage(const Stage& stage, const Graph& graph) {
  std::vector<std::string> indices;
  for (const IndexInfo& index : stage.indices)
    indices.push_back(
        fmt::format("{}{} < {}", index.is_reduction ? reduce_word(index.level) : "", index.name, index.size));
  std::string text = fmt::format("stage({})", fmt::join(indices, ", "));
  for (const Order& order : stage.orders)
    text += fmt::format(", recurrence {} {} {}", order.recurrence, order.is_backward ? "down" : "up",
                        name_at(stage.indices, order.index));
  text += ":\n";
  const Formula& formula = stage.formula;
  for (std::size_t id = 0; id < formula.nodes.size(); ++id)
    text += fmt::format("  %{}: {} = {}\n", id, name_of(formula.nodes[id].type),
                        print_value(formula.nodes[id], stage, graph));
  for (std::size_t number = 0; number < std::min(stage.outputs.size(), formula.results.size()); ++number)
    text +=
        fmt::format("  {} = %{}\n", print_use(stage.outputs[number], stage, graph), formula.results[number]);
  return text;
}

}  // namespace

std::string print(const Graph& graph) {
  std::vector<bool> is_written(graph.tensors.size());
  std::string stages;
  for (const Stage& stage : graph.stages) {
    stages += print_stage(stage, graph);
    for (const Use& use : stage.outputs) {
      if (use.tensor >= 0 && use.tensor < std::ssize(is_written)) is_written[use.tensor] = true;
    }
  }
  std::string text;
  for (const Symbol& symbol : graph.symbols)
    text += fmt::format("dynamic {} = {}\n", symbol.name, symbol.typical);
  for (const Requirement& requirement : graph.requirements)
    text += fmt::format("require {} >= 0\n", requirement.never_negative);
  for (std::size_t number = 0; number < graph.tensors.size(); ++number) {
    if (graph.tensors[number].role != Role::Intermediate || is_written[number])
      text += print_declaration(graph.tensors[number]);
  }
  return text + stages;
}

}  // namespace kirsch::core
