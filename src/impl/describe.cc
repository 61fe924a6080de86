#include "impl/describe.h"

#include <fmt/ranges.h>

#include "graph/dot.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

// Empty for a layout that is row-major, or a tile of one that is.
std::string layout_name(const Spec& spec, int operand) {
  const Placement& place = spec.placements[operand];
  if (place.is_reordered) return place.is_column_major ? "col_major" : "";
  std::vector<i64> strides;
  Shape exact;
  for (const Axis& axis : spec.axes_of(operand)) {
    if (axis.block != 0) return fmt::format("panels({})", axis.block);
    strides.push_back(axis.stride.typical());
    exact.push_back(axis.stride);
  }
  if (std::ranges::is_sorted(strides, std::greater{}) && (strides.empty() || strides.back() >= 0)) return "";
  if (std::ranges::is_sorted(strides) && strides[0] > 0) return "col_major";
  return fmt::format("strides({})", fmt::join(exact, ", "));
}

std::string describe_operand(const Spec& spec, int operand, const Target& target) {
  if (spec.operand(operand).role == Role::Counter) return "(index)";
  std::string text = describe_shape(extents_of(spec, operand));
  const int level = spec.placements[operand].level;
  if (level != target.last_level()) text += ", lvl=" + level_name(level, target);
  if (const std::string layout = layout_name(spec, operand); !layout.empty()) text += ", " + layout;
  if (overhangs(spec, operand)) text += spec.placements[operand].is_outside ? ", padding" : ", padded";
  return "(" + text + ")";
}

}  // namespace

std::string describe_extent(Size extent) {
  return size_text(substitute(extent, (SymbolSet{1} << max_program_symbols) - 1, [](Symbol symbol) {
    symbol.least = std::max(symbol.least, std::min<i64>(symbol.typical, 1));
    return Size::of(symbol);
  }));
}

std::string describe_shape(const Shape& shape) {
  std::vector<std::string> extents;
  for (const Size extent : shape) {
    const std::string text = describe_extent(extent);
    extents.push_back(shape.size() > 1 && text.find(' ') != std::string::npos ? "(" + text + ")" : text);
  }
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(extents, "×"));
}

std::string_view operation_name(const Spec& spec) {
  if (spec.is_compose()) return "Compose";
  const Formula& formula = spec.operation->formula;
  const auto is_read = [&](NodeId id) {
    while (formula.nodes[id].op == Op::Convert) id = formula.nodes[id].arguments[0];
    return formula.nodes[id].op == Op::Read;
  };
  if (!formula.reduction)
    return formula.results.size() == 1 && is_read(formula.results[0]) ? "Copy" : "Elementwise";
  const bool is_sum = formula.reduction->combine == Op::Add;
  if (std::ranges::count_if(spec.operation->operands, &Operand::is_in_term) < 2) {
    return is_sum && is_read(formula.reduction->term) ? "ReduceSum" : "Reduce";
  }
  const FormulaNode& term = formula.nodes[formula.level(formula.level_count() - 1).term];
  const auto dot = std::ranges::find(formula.nodes, Op::Dot, &FormulaNode::op);
  if (dot != formula.nodes.end()) return info_of(static_cast<Dot>(dot->immediate)).name;
  if (!is_sum || term.op != Op::Multiply || !is_read(term.arguments[0]) || !is_read(term.arguments[1]))
    return "Contraction";
  return sliding_indices(*spec.operation) != 0 ? "DirectConv" : "Matmul";
}

std::string level_name(int level, const Target& target) {
  return target.abilities().has_caches ? target.levels[level].name : std::to_string(level);
}

std::string list_briefly(const std::vector<std::string>& items) {
  constexpr std::size_t most = 6;
  if (items.size() <= most) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{}, {} more, {}", fmt::join(items.begin(), items.begin() + most - 2, ", "),
                     items.size() - most + 1, items.back());
}

std::string describe(const Spec& spec, const Target& target) {
  std::vector<std::string> operands;
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (is_used(spec.operand(number))) operands.push_back(describe_operand(spec, number, target));
  }
  return fmt::format("{}({})", operation_name(spec), list_briefly(operands));
}

}  // namespace kirsch::core
