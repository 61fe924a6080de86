#include "spec/conversion.h"

#include <algorithm>

#include "spec/spec_builder.h"

namespace kirsch::core {
namespace {

Formula formula_of_factor(const Operation& operation, const Conversion& conversion) {
  return remove_dead_nodes({.nodes = operation.formula.nodes, .results = {conversion.node}});
}

// In the order of the lead's memory. An index that the lead lacks picks a part of an element.
std::vector<Dimension> factor_dimensions(const Spec& spec, const Conversion& conversion) {
  std::vector<Dimension> dimensions;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (contains(conversion.indices, index))
      dimensions.push_back(
          {Access::of_index(index), {.stride = offset_along(spec, conversion.lead, index, 1)}, {}});
  }
  std::ranges::stable_sort(dimensions, std::greater{},
                           [](const Dimension& d) { return std::abs(d.axis.stride.typical()); });
  return dimensions;
}

// An operand that nothing reads would still give loops their borders and panels.
void blank_unread(const Formula& formula, std::vector<OperandView>& inputs) {
  std::vector<bool> is_read(inputs.size());
  for (const FormulaNode& node : formula.nodes) {
    if (node.op == Op::Read) is_read[node.immediate] = true;
  }
  for (std::size_t number = 0; number < inputs.size(); ++number) {
    OperandView& view = inputs[number];
    if (is_read[number] || view.operand.is_guard) continue;
    view = {{.type = view.operand.type}, {}, view.placement};
    view.placement.is_outside = false;
  }
}

}  // namespace

const Conversion* conversion_of(const Operation& operation, int operand) {
  const auto found = std::ranges::find(operation.conversions, operand, &Conversion::lead);
  return found == operation.conversions.end() ? nullptr : &*found;
}

Spec with_factor_read(const Spec& spec, const Conversion& conversion) {
  const Operation& old = *spec.operation;
  Operation operation{
      .reduction_indices = old.reduction_indices, .inner_indices = old.inner_indices, .formula = old.formula};
  FormulaNode& factor = operation.formula.nodes[conversion.node];
  factor = {.op = Op::Read, .type = factor.type, .immediate = static_cast<u64>(conversion.lead)};

  std::vector<OperandView> views = input_views(spec);
  OperandView& lead = views[conversion.lead];
  lead.operand = {.type = factor.type, .is_packed = true};
  lead.placement.is_outside = false;
  if (!conversion.is_lone) lead.dimensions = factor_dimensions(spec, conversion);
  for (Dimension& dimension : lead.dimensions) dimension.overhang = {};
  operation.formula = remove_dead_nodes(std::move(operation.formula));
  blank_unread(operation.formula, views);
  for (int number = old.input_count; number < spec.operand_count(); ++number)
    views.push_back(view_of(spec, number));
  Spec result = build_spec(std::move(operation), spec.extents(), std::move(views), spec.threads);
  result.is_partial = spec.is_partial;
  return result;
}

Spec conversion_spec(const Spec& spec, const Conversion& conversion, const BufferPlace& buffer) {
  Formula formula = formula_of_factor(*spec.operation, conversion);
  const DType type = formula.nodes[formula.results[0]].type;
  if (conversion.is_lone) {
    const Spec copy = copy_spec(spec, conversion.lead, buffer);
    for (FormulaNode& node : formula.nodes) {
      if (node.op == Op::Read) node.immediate = 0;
    }
    std::vector<OperandView> views = input_views(copy);
    views.push_back(view_of(copy, copy.operation->input_count));
    views.back().operand.type = type;
    return build_spec({.formula = std::move(formula)}, copy.extents(), std::move(views), spec.threads);
  }
  std::vector<OperandView> views = input_views(spec);
  blank_unread(formula, views);
  OperandView written{
      {.type = type, .role = Role::Output}, factor_dimensions(spec, conversion), buffer.placement};
  for (std::size_t d = 0; d < written.dimensions.size(); ++d) written.dimensions[d].axis = buffer.layout[d];
  views.push_back(std::move(written));
  Shape sizes = spec.extents();
  for (int index = 0; index < spec.index_count(); ++index) {
    if (!contains(conversion.indices, index)) sizes[index] = 1;
  }
  return build_spec({.formula = std::move(formula)}, sizes, std::move(views), spec.threads);
}

}  // namespace kirsch::core
