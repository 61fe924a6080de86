#include "lower/memory_plan.h"

#include <map>
#include <numeric>

#include "base/match.h"
#include "impl/build.h"
#include "impl/describe.h"
#include "impl/run_time_cuts.h"

namespace kirsch::core {
namespace {

Size whole_lines(Size bytes) { return floor_div(bytes + 63, 64) * 64; }

// In the order in which their lives start, and then the largest first.
std::vector<int> order_of(const std::vector<Buffer>& buffers) {
  std::vector<int> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](int b) { return std::pair(buffers[b].first_stage, -buffers[b].bytes.typical()); });
  return order;
}

// Places each buffer of a fixed size, as its life starts, in the first gap among those that are still alive.
i64 place_fixed_buffers(const std::vector<Buffer>& buffers, std::vector<Size>& offsets) {
  std::multimap<i64, int> alive;
  i64 total = 0;
  for (const int number : order_of(buffers)) {
    const Buffer& buffer = buffers[number];
    if (!buffer.bytes.is_fixed()) continue;
    std::erase_if(alive,
                  [&](const auto& entry) { return buffers[entry.second].last_stage < buffer.first_stage; });
    i64 offset = 0;
    for (const auto& [start, other] : alive) {
      if (checked_add(offset, buffer.bytes.fixed()) <= start) break;
      offset = std::max(offset, checked_add(start, whole_lines(buffers[other].bytes).fixed()));
    }
    alive.emplace(offset, number);
    offsets[number] = offset;
    total = std::max(total, checked_add(offset, whole_lines(buffer.bytes).fixed()));
  }
  return total;
}

// No gap is sure to hold a buffer whose size varies. Those take turns in slots, each as large as its largest
// tenant, and choose the free one that is typically closest to their size.
Size place_buffers(const std::vector<Buffer>& buffers, std::vector<Size>& offsets) {
  offsets.resize(buffers.size());
  Size total = place_fixed_buffers(buffers, offsets);
  struct Slot {
    Size bytes = 0;
    std::vector<int> tenants;
  };
  std::vector<Slot> slots;
  for (const int number : order_of(buffers)) {
    if (buffers[number].bytes.is_fixed()) continue;
    const Size bytes = whole_lines(buffers[number].bytes);
    const auto misfit = [&](const Slot& slot) {
      return std::tuple(buffers[slot.tenants.back()].last_stage >= buffers[number].first_stage,
                        std::abs(slot.bytes.typical() - bytes.typical()));
    };
    auto slot = std::ranges::min_element(slots, {}, misfit);
    if (slot == slots.end() || std::get<0>(misfit(*slot))) slot = slots.insert(slots.end(), {bytes, {}});
    const auto is_as_large = [&](int tenant) { return buffers[tenant].bytes == buffers[number].bytes; };
    if (std::ranges::none_of(slot->tenants, is_as_large)) slot->bytes = maximum(slot->bytes, bytes);
    slot->tenants.push_back(number);
  }
  for (const Slot& slot : slots) {
    for (const int tenant : slot.tenants) offsets[tenant] = total;
    total += slot.bytes;
  }
  return total;
}

// The slots lie together, so that pages of constants which are shared instead stay untouched.
i64 place_derived(const std::vector<Buffer>& buffers, std::vector<DerivedPlace>& places) {
  constexpr i64 slot_bytes = 8;
  i64 total = whole_lines(slot_bytes * std::ssize(buffers)).fixed();
  for (const Buffer& buffer : buffers) {
    places.push_back({slot_bytes * std::ssize(places), total});
    total = checked_add(total, whole_lines(buffer.bytes).fixed());
  }
  return total;
}

// What a loop's child needs at most, in terms of what is known outside the loop. No need shrinks as a tile
// grows.
Size for_largest_tile(const ImplData& impl, int child, Size bytes) {
  const Loop& loop = std::get<Loop>(impl.node);
  SymbolSet tiles = 0;
  std::array<Size, max_symbols> largest;
  for (std::size_t c = loop.cuts.size(); c-- > 0;) {
    const Cut& cut = loop.cuts[c];
    const Size size = loop.runs_of(cut)[child % cut.run_count].extent();
    child /= cut.run_count;
    if (cut.kind == Cut::Kind::Fixed || size.is_fixed()) continue;
    tiles |= size.symbols();
    largest.at(size.symbol()->number) =
        cut.kind == Cut::Kind::Shares ? full_share(loop, cut, impl.spec.extent(cut.index)) : size.most();
  }
  return substitute(bytes, tiles, [&](const Symbol& symbol) { return largest.at(symbol.number); });
}

// The same for the parts below a leg, of which each task of a parallel one needs as much.
Size for_largest_turn(const Leg& leg, const std::function<Size(int)>& bytes_of_part) {
  Size bytes = leg.part < 0 ? 0 : bytes_of_part(leg.part);
  for (const Leg& inner : leg.legs) bytes = maximum(bytes, for_largest_turn(inner, bytes_of_part));
  for (const Setting& setting : leg.settings)
    bytes = substitute(bytes, setting.symbol.symbols(),
                       [&](const Symbol&) { return maximum(setting.largest, 0); });
  return leg.is_parallel ? bytes * leg.count : bytes;
}

}  // namespace

Size MemoryPlan::leg_scratch_bytes(const ImplData& pipeline, const Leg& leg) {
  return for_largest_turn(leg, [&](int part) { return needs_of(pipeline.children[part]).scratch_bytes; });
}

bool steps_through_constant(const Spec& spec, int index) {
  return std::ranges::any_of(spec.operation->operands, [&](const Operand& operand) {
    return operand.role == Role::Constant && contains(operand.indices, index);
  });
}

const MemoryNeeds& MemoryPlan::needs_of(const Impl& impl) {
  if (const auto found = known_.find(impl); found != known_.end()) return found->second;
  MemoryNeeds needs = measure(*impl);
  return known_[impl] = std::move(needs);
}

Derivation MemoryPlan::derivation_of(const Impl& rewrite, int helper, i64 offset) {
  const MemoryNeeds& needs = needs_of(rewrite);
  const std::vector<Binding>& bindings = std::get<Pipeline>(rewrite->node).stages[helper].bindings;
  Derivation derivation{.scratch_offset_bytes = offset + needs.derivation_scratch_offset};
  const Spec& spec = rewrite->children[helper]->spec;
  for (int operand = 0; operand < std::ssize(bindings); ++operand) {
    const int buffer = bindings[operand].source - rewrite->spec.operand_count();
    if (buffer < 0) continue;
    const auto [slot_bytes, offset_bytes] = needs.derived[buffer];
    const i64 start_bytes = bindings[operand].offset.fixed() * bytes_of(spec.operand(operand).type);
    if (spec.operand(operand).is_output()) {
      if (start_bytes == 0) derivation.outputs.push_back({offset + slot_bytes, offset + offset_bytes});
      derivation.output_starts_bytes.push_back(offset + offset_bytes + start_bytes);
    } else {
      derivation.inputs.push_back({operand, {offset + slot_bytes, start_bytes}});
    }
  }
  return derivation;
}

i64 MemoryPlan::packed_tile_bytes(const ImplData& loop, std::size_t depth, int body) {
  const bool is_innermost = depth + 1 == std::get<Loop>(loop.node).cuts.size();
  return is_innermost ? needs_of(loop.children[body]).packed_bytes : packed_cut_bytes(loop, depth + 1, body);
}

i64 MemoryPlan::packed_cut_bytes(const ImplData& loop, std::size_t depth, int outer_body) {
  const Loop& node = std::get<Loop>(loop.node);
  const Cut& cut = node.cuts[depth];
  const bool is_stepped = steps_through_constant(loop.spec, cut.index);
  i64 bytes = 0;
  for (int run = 0; run < cut.run_count; ++run) {
    const i64 tile_bytes = packed_tile_bytes(loop, depth, (outer_body * cut.run_count) + run);
    bytes = checked_add(bytes, checked_multiply(tile_bytes, is_stepped ? node.runs_of(cut)[run].count : 1));
  }
  return bytes;
}

Size MemoryPlan::task_scratch_bytes(const ImplData& loop) {
  Size bytes = 0;
  for (int body = 0; body < scheduled_child_count(loop); ++body)
    bytes = maximum(bytes, for_largest_tile(loop, body, needs_of(loop.children[body]).scratch_bytes));
  return bytes;
}

void MemoryPlan::measure_pipeline(const ImplData& impl, MemoryNeeds& needs) {
  const auto& pipeline = std::get<Pipeline>(impl.node);
  if (pipeline.is_rewrite()) {
    needs.derivation_scratch_offset = place_derived(pipeline.buffers, needs.derived);
    i64 scratch_bytes = 0;
    for (const Impl& helper : std::span(impl.children).subspan(scheduled_child_count(impl)))
      scratch_bytes = std::max(scratch_bytes, needs_of(helper).scratch_bytes.fixed());
    needs.packed_bytes = needs.own_packed_bytes = checked_add(needs.derivation_scratch_offset, scratch_bytes);
  } else {
    needs.own_scratch_bytes = place_buffers(pipeline.buffers, needs.buffer_offsets);
  }
  if (pipeline.legs) {
    for_each_leg(*pipeline.legs, [&](const Leg& leg) {
      for (const Fetch& fetch : leg.fetches) {
        if (fetch.source < impl.spec.operand_count()) needs.is_touched[fetch.source] = true;
      }
    });
  }
  for (int stage = 0; stage < scheduled_child_count(impl); ++stage) {
    const MemoryNeeds& inner = needs_of(impl.children[stage]);
    needs.packed_bytes = checked_add(needs.packed_bytes, inner.packed_bytes);
    for (std::size_t number = 0; number < inner.is_touched.size(); ++number) {
      const int source = pipeline.stages[stage].bindings[number].source;
      if (inner.is_touched[number] && source >= 0 && source < impl.spec.operand_count())
        needs.is_touched[source] = true;
    }
  }
}

MemoryNeeds MemoryPlan::measure(const ImplData& impl) {
  const Spec& spec = impl.spec;
  MemoryNeeds needs;
  const auto* as_move = std::get_if<Move>(&impl.node);
  const bool computes =
      impl.children.empty() || (as_move != nullptr && opens_inner_sum(spec, as_move->action));
  for (const Operand& operand : spec.operation->operands)
    needs.is_touched.push_back(operand.is_output() || (computes && is_used(operand)));
  // Loops and moves keep the numbers of their Spec's inputs, and so does a Spec that finishes a reduction.
  const auto inherit_inputs = [&](const Impl& child) {
    const std::vector<bool>& inner = needs_of(child).is_touched;
    for (int number = 0; number < spec.operation->input_count; ++number)
      needs.is_touched[number] = needs.is_touched[number] || inner[number];
  };
  Size inner_scratch = 0;
  Shape distinct;
  const int first_whole = std::holds_alternative<Loop>(impl.node) ? scheduled_child_count(impl) : 0;
  for (const Impl& child : std::span(impl.children).subspan(first_whole)) {
    const Size bytes = needs_of(child).scratch_bytes;
    if (std::ranges::count(distinct, bytes) != 0) continue;
    distinct.push_back(bytes);
    inner_scratch = maximum(inner_scratch, bytes);
  }
  match(
      impl.node, [](const Hole&) { KIRSCH_UNREACHABLE(); }, [](const Leaf&) {},
      [&](const Loop& loop) {
        std::ranges::for_each(impl.children, inherit_inputs);
        if (loop.partial_result_bytes != 0)
          needs.own_scratch_bytes = loop.partial_result_bytes * tile_count(loop);
        inner_scratch = maximum(inner_scratch, task_scratch_bytes(impl) * loop.threads);
        needs.packed_bytes = packed_cut_bytes(impl, 0, 0);
      },
      [&](const Move& move) {
        inherit_inputs(impl.children[0]);
        needs.packed_bytes = needs_of(impl.children[0]).packed_bytes;
        if (move.action.level == register_level) return;
        const bool is_packed = packs_constant(spec, move);
        if (is_packed) {
          needs.packed_bytes = checked_add(needs.packed_bytes, whole_lines(move.buffer_bytes).fixed());
        } else {
          needs.own_scratch_bytes = whole_lines(move.buffer_bytes);
        }
        // An output that is already in registers is finished outside this move, from the operand itself.
        needs.is_touched[move.action.operand] =
            !is_packed || spec.is_in_registers(spec.operation->input_count);
        if ((spec.operand(move.action.operand).is_output() && spec.has_reduction()) ||
            reads_all_inputs(spec, move.action))
          inherit_inputs(impl.children[1]);
      },
      [&](const Pipeline& pipeline) {
        measure_pipeline(impl, needs);
        if (pipeline.legs) inner_scratch = leg_scratch_bytes(impl, *pipeline.legs);
      });
  needs.scratch_bytes = needs.own_scratch_bytes + inner_scratch;
  return needs;
}

}  // namespace kirsch::core
