#include "spec/spec_builder.h"

namespace kirsch::core {

OperandView view_of(const Spec& spec, int operand) {
  OperandView view{spec.operand(operand), {}, spec.placements[operand]};
  for (std::size_t d = 0; d < view.operand.accesses.size(); ++d) {
    view.dimensions.push_back(
        {view.operand.accesses[d], spec.axes_of(operand)[d], spec.overhang_of(operand, d)});
  }
  return view;
}

std::vector<OperandView> input_views(const Spec& spec) {
  std::vector<OperandView> views;
  views.reserve(spec.operand_count() + 1);
  for (int number = 0; number < spec.operation->input_count; ++number) views.push_back(view_of(spec, number));
  return views;
}

OperandView guard_view(const Access& access) {
  return {{.type = DType::I64, .role = Role::Counter, .is_guard = true},
          {{{access.terms}, {.stride = 1}, {}}},
          {.level = 1}};
}

Spec build_spec(Operation operation, const Shape& sizes, std::vector<OperandView> views, int threads) {
  Spec spec{.sizes = typical_sizes(sizes), .threads = threads};
  if (symbols_of(sizes) != 0) spec.run_time_sizes = sizes;
  operation.index_count = static_cast<int>(sizes.size());
  operation.operands.clear();
  operation.operands.reserve(views.size());
  for (OperandView& view : views) {
    const bool is_padded =
        view.placement.is_outside ||
        std::ranges::any_of(view.dimensions, [](const Dimension& d) { return d.overhang != Overhang{}; });
    if (!is_padded) view.operand.fill.reset();
    view.operand.accesses.clear();
    for (const Dimension& dimension : view.dimensions) {
      view.operand.accesses.push_back(dimension.access);
      const bool is_one_block = dimension.axis.block != 0 &&
                                ends_of(dimension.access, sizes).extent().most() <= dimension.axis.block;
      spec.axes.push_back(is_one_block ? Axis{.stride = dimension.axis.stride} : dimension.axis);
      if (is_padded) spec.overhangs.push_back(dimension.overhang);
    }
    spec.placements.push_back(view.placement);
    operation.operands.push_back(std::move(view.operand));
  }
  spec.operation = make_operation(std::move(operation));
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    if (operand.fill)
      set_overhangs(spec, number, {&spec.overhangs[operand.first_overhang], operand.accesses.size()});
  }
  return spec;
}

}  // namespace kirsch::core
