#include "front/declared_layout.h"

#include "front/evaluator.h"
#include "front/graph_builder.h"

namespace kirsch::core {
namespace {

// For each stride, how far it steps past all that the smaller ones span. No elements overlap if all are
// positive.
Shape clearances(const Shape& shape, const Layout& layout) {
  if (element_count(shape) == 0) return {};
  std::vector<std::pair<Size, Size>> steps;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const Size stride = layout[d].stride;
    if (!is_at_most(shape[d], 1)) steps.emplace_back(stride.typical() < 0 ? -stride : stride, shape[d]);
  }
  std::ranges::sort(steps, {},
                    [](const auto& step) { return std::pair(step.first.typical(), step.second.typical()); });
  Shape clear;
  Size spanned = 0;
  for (const auto& [stride, extent] : steps) {
    clear.push_back(stride - spanned);
    spanned += stride * (extent - 1);
  }
  return clear;
}

Layout make_layout(const TensorSyntax& syntax, LayoutSyntax::Kind kind, const Shape& shape,
                   const Shape& arguments, GraphBuilder& graph) {
  if (kind == LayoutSyntax::Kind::RowMajor) return row_major(shape);
  if (kind == LayoutSyntax::Kind::ColumnMajor) return column_major(shape);
  if (kind == LayoutSyntax::Kind::Blocked) {
    if (symbols_of(arguments) != 0) refuse("blocked(...) cannot depend on a dynamic size");
    const i64 dimension = arguments[0].fixed();
    const i64 block = arguments[1].fixed();
    if (dimension < 0 || dimension >= static_cast<i64>(shape.size())) {
      refuse("'{}' has {}, counted from 0, so none is number {}", syntax.name,
             counted(shape.size(), "dimension"), dimension);
    }
    if (block < 1) refuse("a block's size must be at least 1, not {}", block);
    return blocked(shape, static_cast<int>(dimension), block);
  }
  Layout layout;
  for (const Size stride : arguments) {
    if ((symbols_of(shape) | symbols_of(arguments)) != 0) {
      if (stride.typical() < 0)
        refuse("'{}' depends on a dynamic size, so it can have no negative stride", syntax.name);
      graph.require({stride, fmt::format("the stride {} of '{}' must not be negative", stride, syntax.name)});
    }
    layout.push_back({stride});
  }
  for (const Size clearance : syntax.is_computed() ? clearances(shape, layout) : Shape{}) {
    const std::string failure = fmt::format(
        "with these strides, elements of '{}' {} overlap or interleave; each stride of a result must be past "
        "all that the smaller ones span",
        syntax.name, shape_text(shape));
    if (clearance.most() <= 0) refuse("{}", failure);
    graph.require({maximum(clearance - 1, -element_count(shape)), failure});
  }
  return layout;
}

}  // namespace

TensorInfo declare_tensor(const SyntaxTree& tree, const TensorSyntax& syntax, const Shape& shape,
                          std::span<const Size> sizes, GraphBuilder& graph) {
  TensorInfo tensor = locating_errors(tree.source, syntax.at, [&] {
    return make_tensor(std::string(syntax.name), syntax.type, syntax.role, shape);
  });
  if (!syntax.layout) return tensor;
  const LayoutSyntax& layout = *syntax.layout;
  Shape arguments;
  for (const Expression& argument : layout.arguments)
    arguments.push_back(evaluate_size(tree, argument, sizes));
  const Size offset = layout.offset ? evaluate_size(tree, *layout.offset, sizes) : 0;
  locating_errors(tree.source, layout.at, [&] {
    if (!offset.is_fixed()) refuse("offset(...) cannot depend on a dynamic size");
    tensor.offset = offset.fixed();
    tensor.layout = make_layout(syntax, layout.kind, shape, arguments, graph);
    const i64 least_offset = checked_multiply(typical_offset_range(shape, tensor.layout).begin, -1);
    if (syntax.role == Role::Intermediate && (least_offset != 0 || tensor.offset != 0)) {
      refuse("a 'let' has no buffer of its own, so it can have no offset and no negative stride");
    }
    if (tensor.offset < least_offset) {
      refuse("'{}' would start before its buffer does; it needs offset({}) or more", syntax.name,
             least_offset);
    }
  });
  return tensor;
}

}  // namespace kirsch::core
