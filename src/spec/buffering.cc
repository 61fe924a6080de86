#include "spec/buffering.h"

#include <cstdlib>
#include <numeric>

#include "spec/spec_builder.h"

namespace kirsch::core {
namespace {

// A copy's loops follow the memory that is not the buffer.
std::vector<std::size_t> copy_order(const Spec& spec, int operand) {
  std::vector<std::size_t> order(spec.operand(operand).accesses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t d) {
    return std::abs(spec.axes_of(operand)[d].stride.typical());
  });
  return order;
}

OperandView accumulator_view(const Spec& spec, const BufferPlace& buffer, Role role) {
  OperandView view = view_of(spec, spec.operation->input_count);
  view.operand.type = spec.operation->accumulator_type();
  view.operand.role = role;
  view.placement = buffer.placement;
  for (std::size_t d = 0; d < view.dimensions.size(); ++d) view.dimensions[d].axis = buffer.layout[d];
  return view;
}

}  // namespace

Size first_element_offset(const Spec& spec, int operand) {
  const Shape extents = spec.extents();
  Size offset = 0;
  const Axis* axis = spec.axes_of(operand).data();
  for (const Access& access : spec.operand(operand).accesses)
    offset += (axis++)->offset_of(ends_of(access, extents).first);
  return offset;
}

Spec with_buffer(const Spec& spec, int operand, const BufferPlace& buffer) {
  Spec result = spec;
  const Operand& info = spec.operand(operand);
  for (std::size_t d = 0; d < info.accesses.size(); ++d) {
    result.axes[info.first_axis + d] = buffer.layout[d];
    if (info.fill) result.overhangs[info.first_overhang + d] = {};
  }
  Placement& place = result.placements[operand] = buffer.placement;
  place.alignment_bytes = alignment_after(
      place.alignment_bytes, first_element_offset(result, operand).divisor() * bytes_of(info.type));
  return result;
}

Spec copy_spec(const Spec& spec, int operand, const BufferPlace& buffer) {
  const Operand& info = spec.operand(operand);
  const Shape shape = extents_of(spec, operand);
  OperandView tile{{.type = info.type, .fill = info.fill}, {}, spec.placements[operand]};
  tile.placement.alignment_bytes = alignment_after(
      tile.placement.alignment_bytes, first_element_offset(spec, operand).divisor() * bytes_of(info.type));
  OperandView copy{{.type = info.type}, {}, buffer.placement};
  Shape sizes;
  std::vector<OperandView> guards;
  for (const std::size_t d : copy_order(spec, operand)) {
    const Access access = Access::of_index(static_cast<int>(sizes.size()));
    sizes.push_back(shape[d]);
    Overhang overhang = spec.overhang_of(operand, d);
    for (const auto& [guard, sign] :
         {std::pair(&overhang.guard_before, 1), std::pair(&overhang.guard_after, -1)}) {
      if (*guard < 0) continue;
      guards.push_back(guard_view(add_scaled({}, access, sign)));
      *guard = static_cast<int>(guards.size());
    }
    tile.dimensions.push_back({access, spec.axes_of(operand)[d], overhang});
    copy.dimensions.push_back({access, buffer.layout[d], {}});
  }
  std::vector<OperandView> views;
  views.push_back(std::move(info.is_output() ? copy : tile));
  views.insert(views.end(), guards.begin(), guards.end());
  views.push_back(std::move(info.is_output() ? tile : copy));
  views.back().operand.role = Role::Output;
  const Formula formula{.nodes = {{.op = Op::Read, .type = info.type}}, .results = {0}};
  return build_spec({.formula = formula}, sizes, std::move(views),
                    info.role == Role::Constant ? 1 : spec.threads);
}

std::vector<Binding> copy_guards(const Spec& spec, int operand) {
  std::vector<Binding> guards;
  for (const std::size_t d : copy_order(spec, operand)) {
    const Overhang overhang = spec.overhang_of(operand, d);
    const Size first = ends_of(spec.operand(operand).accesses[d], spec.extents()).first;
    if (overhang.guard_before >= 0) guards.push_back({overhang.guard_before, first});
    if (overhang.guard_after >= 0) guards.push_back({overhang.guard_after, -first});
  }
  return guards;
}

Names copy_names(const Spec& spec, int operand, const Names& names, const std::string& buffer_name) {
  Names result{.operands = {names.operands[operand]}};
  for (const Binding& guard : copy_guards(spec, operand))
    result.operands.push_back(names.operands[guard.source]);
  result.operands.push_back(buffer_name);
  if (spec.operand(operand).is_output()) std::swap(result.operands[0], result.operands[1]);
  for (const std::size_t d : copy_order(spec, operand)) {
    const Access& access = spec.operand(operand).accesses[d];
    result.indices.push_back(access.terms.empty() ? fmt::format("d{}", d)
                                                  : names.indices[access.terms[0].index]);
  }
  return result;
}

Spec reduce_into_buffer(const Spec& spec, const BufferPlace& buffer) {
  Operation operation{.reduction_indices = spec.operation->reduction_indices,
                      .inner_indices = spec.operation->inner_indices,
                      .formula = spec.operation->formula};
  operation.formula.results = {static_cast<NodeId>(operation.formula.nodes.size())};
  operation.formula.nodes.push_back({.op = Op::Reduced, .type = spec.operation->accumulator_type()});
  operation.formula = remove_dead_nodes(std::move(operation.formula));
  std::vector<OperandView> views = input_views(spec);
  views.push_back(accumulator_view(spec, buffer, Role::Output));
  return build_spec(std::move(operation), spec.extents(), std::move(views), spec.threads);
}

Spec finish_from_buffer(const Spec& spec, const BufferPlace& buffer, PartialResults parts) {
  Operation operation{.reduction_indices = spec.operation->reduction_indices,
                      .formula = spec.operation->formula};
  Formula& formula = operation.formula;
  formula.inner.clear();
  formula.reduction->term = static_cast<NodeId>(formula.nodes.size());
  formula.nodes.push_back({.op = Op::Read,
                           .type = spec.operation->accumulator_type(),
                           .immediate = static_cast<u64>(spec.operation->input_count)});
  formula = remove_dead_nodes(std::move(formula));

  Shape sizes = spec.extents();
  for (int index = 0; index < spec.index_count(); ++index) {
    if (spec.operation->is_reduction(index)) sizes[index] = index == parts.index ? parts.count : 1;
  }
  std::vector<OperandView> views = input_views(spec);
  for (OperandView& view : views) {
    const bool is_reduced =
        (view.operand.indices & operation.reduction_indices) != 0 && spec.operation->is_nested();
    if ((view.operand.is_in_epilogue && !is_reduced) || view.operand.is_guard) continue;
    view = {{.type = view.operand.type}, {}, view.placement};
    view.placement.is_outside = false;
  }
  std::vector<Dimension>& dimensions =
      views.emplace_back(accumulator_view(spec, buffer, Role::Input)).dimensions;
  if (parts.index >= 0)
    dimensions.insert(dimensions.begin(), {Access::of_index(parts.index), {.stride = parts.stride}, {}});
  for (int number = spec.operation->input_count; number < spec.operand_count(); ++number) {
    views.push_back(view_of(spec, number));
  }
  Spec result = build_spec(std::move(operation), sizes, std::move(views), spec.threads);
  result.is_partial = spec.is_partial;
  return result;
}

}  // namespace kirsch::core
