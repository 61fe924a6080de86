#include "front/declared_layout.h"

#include "front/evaluator.h"
#include "front/graph_builder.h"

namespace kirsch::core {
namespace {

// True unless each stride steps past all that the smaller ones span.
bool may_overlap(const Sizes& shape, const Layout& layout) {
  if (element_count(shape) == 0) return false;
  std::vector<std::pair<i64, i64>> steps;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const i64 stride = layout[d].stride;
    if (shape[d] > 1) steps.emplace_back(checked_multiply(stride, stride < 0 ? -1 : 1), shape[d]);
  }
  std::ranges::sort(steps);
  i64 spanned = 0;
  for (const auto& [stride, extent] : steps) {
    if (stride <= spanned) return true;
    spanned = checked_add(spanned, checked_multiply(stride, extent - 1));
  }
  return false;
}

Layout make_layout(const TensorSyntax& syntax, LayoutSyntax::Kind kind, const Sizes& shape,
                   const Sizes& arguments) {
  if (kind == LayoutSyntax::Kind::RowMajor) return row_major(shape);
  if (kind == LayoutSyntax::Kind::ColumnMajor) return column_major(shape);
  if (kind == LayoutSyntax::Kind::Blocked) {
    if (arguments[0] < 0 || arguments[0] >= static_cast<i64>(shape.size())) {
      refuse("'{}' has {}, counted from 0, so none is number {}", syntax.name,
             counted(shape.size(), "dimension"), arguments[0]);
    }
    if (arguments[1] < 1) refuse("a block's size must be at least 1, not {}", arguments[1]);
    return blocked(shape, static_cast<int>(arguments[0]), arguments[1]);
  }
  Layout layout;
  for (const i64 stride : arguments) layout.push_back({stride});
  if (syntax.is_computed() && may_overlap(shape, layout)) {
    refuse(
        "with these strides, elements of '{}' {} overlap or interleave; each stride of a result must be past "
        "all that the smaller ones span",
        syntax.name, shape_text(shape));
  }
  return layout;
}

}  // namespace

TensorInfo declare_tensor(const SyntaxTree& tree, const TensorSyntax& syntax, const Sizes& shape,
                          std::span<const i64> sizes) {
  TensorInfo tensor = locating_errors(tree.source, syntax.at, [&] {
    return make_tensor(std::string(syntax.name), syntax.type, syntax.role, shape);
  });
  if (!syntax.layout) return tensor;
  const LayoutSyntax& layout = *syntax.layout;
  Sizes arguments;
  for (const Expression& argument : layout.arguments)
    arguments.push_back(evaluate_size(tree, argument, sizes));
  if (layout.offset) tensor.offset = evaluate_size(tree, *layout.offset, sizes);

  locating_errors(tree.source, layout.at, [&] {
    tensor.layout = make_layout(syntax, layout.kind, shape, arguments);
    const i64 least_offset = checked_multiply(offset_range(shape, tensor.layout).begin, -1);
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
