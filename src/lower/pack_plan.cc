#include "lower/pack_plan.h"

#include <algorithm>
#include "impl/build.h"

namespace kirsch::core {
namespace {

// Some positions of a constant that lie one stride apart, and where a pack puts them.
struct Stretch {
  i64 stride = 0;
  i64 extent = 0;
  Axis packed;
  std::size_t dimension = 0;

  // Whether the positions from `count` on are packed as the first ones are, only further on.
  [[nodiscard]] bool repeats_after(i64 count) const { return packed.block == 0 || count % packed.block == 0; }
};

void sort_inner_last(std::vector<Stretch>& stretches) {
  std::erase_if(stretches, [](const Stretch& stretch) { return stretch.extent == 1; });
  std::ranges::sort(stretches, std::greater(), &Stretch::stride);
}

// Takes the innermost `wanted.extent` positions off the operand's stretches, joining or cutting those as
// needed.
std::optional<Axis> take_dimension(const Stretch& wanted, std::vector<Stretch>& stretches) {
  if (stretches.empty() || stretches.back().stride != wanted.stride) return std::nullopt;
  Stretch taken = stretches.back();
  stretches.pop_back();
  for (; taken.extent < wanted.extent; stretches.pop_back()) {
    if (stretches.empty()) return std::nullopt;
    const Stretch& next = stretches.back();
    if (next.stride != taken.stride * taken.extent || next.packed.block != 0 ||
        !taken.repeats_after(taken.extent))
      return std::nullopt;
    if (next.packed.stride != taken.packed.offset_of(taken.extent)) {
      if (taken.packed.block != 0) return std::nullopt;
      taken.packed = {taken.packed.stride, taken.extent, next.packed.stride};
    }
    taken.extent *= next.extent;
  }
  if (taken.extent == wanted.extent) return taken.packed;
  if (taken.extent % wanted.extent != 0 || !taken.repeats_after(wanted.extent)) return std::nullopt;
  stretches.push_back(
      {taken.stride * wanted.extent, taken.extent / wanted.extent, {taken.packed.offset_of(wanted.extent)}});
  return taken.packed;
}

// An operand's dimensions need not be the tensor's: indices may have been split, merged and reordered.
std::optional<Layout> packed_layout_of(const ImplData& move, int operand, const TensorInfo& tensor) {
  const Spec& spec = move.spec;
  if (overhangs(spec, operand)) return std::nullopt;
  std::vector<Stretch> stretches;
  for (const Access& access : spec.operand(operand).accesses) {
    const std::size_t d = stretches.size();
    if ((!access.is_plain() && access != Access{}) || spec.axes_of(operand)[d].block != 0)
      return std::nullopt;
    stretches.push_back({spec.axes_of(operand)[d].stride.fixed(), shape_of(spec, operand)[d],
                         move.children[0]->spec.axes_of(operand)[d]});
  }
  std::vector<Stretch> dimensions;
  for (const Axis& axis : tensor.layout) {
    if (axis.block != 0) return std::nullopt;
    dimensions.push_back(
        {axis.stride.fixed(), tensor.shape[dimensions.size()].fixed(), {}, dimensions.size()});
  }
  sort_inner_last(stretches);
  sort_inner_last(dimensions);
  Layout layout(tensor.layout.size(), Axis{});
  for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); ++dimension) {
    const std::optional<Axis> axis = take_dimension(*dimension, stretches);
    if (!axis) return std::nullopt;
    layout[dimension->dimension] = *axis;
  }
  return stretches.empty() ? std::optional(layout) : std::nullopt;
}

class PackPlanner {
 public:
  PackPlanner(const Graph& graph, MemoryPlan& memory) : graph_(graph), memory_(memory) {}

  void add_parts(const Impl& impl, const std::vector<Binding>& constants, i64 offset) {
    if (memory_.needs_of(impl).packed_bytes == 0) return;
    if (std::holds_alternative<Pipeline>(impl->node)) {
      add_derivations(impl, constants, offset);
      return for_each_stage(impl, constants, offset, &PackPlanner::add_parts);
    }
    parts_.push_back({impl, constants, offset, {}});
    add_forms(impl, constants, offset);
  }

  std::vector<PackPart> parts() && { return std::move(parts_); }

 private:
  using Visit = void (PackPlanner::*)(const Impl&, const std::vector<Binding>&, i64);

  // A stage's counters keep their starts, which derivations read.
  static std::vector<Binding> constants_of(const ImplData& impl, int stage,
                                           const std::vector<Binding>& constants) {
    std::vector<Binding> inner;
    for (const Binding& binding : std::get<Pipeline>(impl.node).stages[stage].bindings) {
      const Role role = impl.children[stage]->spec.operand(static_cast<int>(inner.size())).role;
      const bool is_constant = binding.source >= 0 && binding.source < std::ssize(constants) &&
                               constants[binding.source].source >= 0 && role == Role::Constant;
      const bool is_counted = role == Role::Counter && stage >= scheduled_child_count(impl);
      inner.push_back(is_constant ? Binding{constants[binding.source].source,
                                            constants[binding.source].offset + binding.offset}
                                  : Binding{Binding::no_source, is_counted ? binding.offset : 0});
    }
    return inner;
  }

  void for_each_stage(const Impl& impl, const std::vector<Binding>& constants, i64 offset, Visit visit) {
    offset += memory_.needs_of(impl).own_packed_bytes;
    for (int stage = 0; stage < scheduled_child_count(*impl); ++stage) {
      (this->*visit)(impl->children[stage], constants_of(*impl, stage, constants), offset);
      offset += memory_.needs_of(impl->children[stage]).packed_bytes;
    }
  }

  void add_derivations(const Impl& impl, const std::vector<Binding>& constants, i64 offset) {
    for (int stage = scheduled_child_count(*impl); stage < std::ssize(impl->children); ++stage) {
      parts_.push_back({.impl = impl->children[stage],
                        .constants = constants_of(*impl, stage, constants),
                        .derivation = memory_.derivation_of(impl, stage, offset)});
    }
  }

  // A loop's first body starts where the loop does, in the constants and in the packed buffer.
  void add_forms(const Impl& impl, const std::vector<Binding>& constants, i64 offset) {
    if (memory_.needs_of(impl).packed_bytes == 0) return;
    if (std::holds_alternative<Pipeline>(impl->node))
      return for_each_stage(impl, constants, offset, &PackPlanner::add_forms);
    const auto* move = std::get_if<Move>(&impl->node);
    if (move == nullptr || !packs_constant(impl->spec, *move))
      return add_forms(impl->children[0], constants, offset);
    std::vector<Binding> inner = constants;
    const Binding constant = std::exchange(inner[move->action.operand], {Binding::no_source});
    if (constant.source >= 0 && constant.offset == 0) {
      if (const std::optional<Layout> layout =
              packed_layout_of(*impl, move->action.operand, graph_.tensors[constant.source]))
        parts_.back().forms.push_back({constant.source, *layout, offset});
    }
    add_forms(impl->children[0], inner, offset + round_up(move->buffer_bytes.fixed(), 64));
  }

  const Graph& graph_;
  MemoryPlan& memory_;
  std::vector<PackPart> parts_;
};

}  // namespace

std::vector<PackPart> plan_packs(const Schedule& schedule, const Impl& root, MemoryPlan& memory) {
  std::vector<Binding> constants = schedule.call->bindings;
  for (int number = 0; number < std::ssize(constants); ++number) {
    if (root->spec.operand(number).role != Role::Constant) constants[number] = {Binding::no_source};
  }
  PackPlanner planner(*schedule.graph, memory);
  planner.add_parts(root, constants, 0);
  return std::move(planner).parts();
}

}  // namespace kirsch::core
