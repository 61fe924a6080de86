#include "lower/memory_plan.h"

#include <map>
#include <numeric>

#include "base/match.h"
#include "impl/build.h"
#include "impl/describe.h"

namespace kirsch::core {
namespace {

i64 whole_lines(i64 bytes) { return checked_add(bytes, 63) & -64; }

// Places each buffer, as its life starts, in the first gap among those that are still alive.
i64 place_buffers(const std::vector<Buffer>& buffers, std::vector<i64>& offsets) {
  std::vector<int> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](int b) { return std::pair(buffers[b].first_stage, -buffers[b].bytes); });
  offsets.resize(buffers.size());
  std::multimap<i64, int> alive;
  i64 total = 0;
  for (const int number : order) {
    const Buffer& buffer = buffers[number];
    std::erase_if(alive,
                  [&](const auto& entry) { return buffers[entry.second].last_stage < buffer.first_stage; });
    i64 offset = 0;
    for (const auto& [start, other] : alive) {
      if (checked_add(offset, buffer.bytes) <= start) break;
      offset = std::max(offset, checked_add(start, whole_lines(buffers[other].bytes)));
    }
    alive.emplace(offsets[number] = offset, number);
    total = std::max(total, checked_add(offset, whole_lines(buffer.bytes)));
  }
  return total;
}

}  // namespace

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

i64 MemoryPlan::task_scratch_bytes(const ImplData& loop) {
  i64 bytes = 0;
  for (int body = 0; body < scheduled_child_count(loop); ++body)
    bytes = std::max(bytes, needs_of(loop.children[body]).scratch_bytes);
  return bytes;
}

void MemoryPlan::measure_pipeline(const ImplData& impl, MemoryNeeds& needs) {
  const auto& pipeline = std::get<Pipeline>(impl.node);
  needs.own_scratch_bytes = place_buffers(pipeline.buffers, needs.buffer_offsets);
  for (std::size_t stage = 0; stage < pipeline.stages.size(); ++stage) {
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
  for (const Operand& operand : spec.operation->operands) {
    needs.is_touched.push_back(operand.is_output() || (impl.children.empty() && is_used(operand)));
  }
  // Loops and moves keep the numbers of their Spec's inputs, and so does a Spec that finishes a reduction.
  const auto inherit_inputs = [&](const Impl& child) {
    const std::vector<bool>& inner = needs_of(child).is_touched;
    for (int number = 0; number < spec.operation->input_count; ++number)
      needs.is_touched[number] = needs.is_touched[number] || inner[number];
  };
  i64 inner_scratch = 0;
  for (const Impl& child : impl.children)
    inner_scratch = std::max(inner_scratch, needs_of(child).scratch_bytes);
  match(
      impl.node, [](const Hole&) { KIRSCH_UNREACHABLE(); }, [](const Leaf&) {},
      [&](const Loop& loop) {
        std::ranges::for_each(impl.children, inherit_inputs);
        if (loop.partial_result_bytes != 0)
          needs.own_scratch_bytes = checked_multiply(loop.partial_result_bytes, tile_count(loop));
        inner_scratch = std::max(inner_scratch, checked_multiply(task_scratch_bytes(impl), loop.tasks));
        needs.packed_bytes = packed_cut_bytes(impl, 0, 0);
      },
      [&](const Move& move) {
        inherit_inputs(impl.children[0]);
        needs.packed_bytes = needs_of(impl.children[0]).packed_bytes;
        if (move.action.level == register_level) return;
        const bool is_packed = packs_constant(spec, move);
        i64& bytes = is_packed ? needs.packed_bytes : needs.own_scratch_bytes;
        bytes = checked_add(bytes, whole_lines(move.buffer_bytes));
        // An output that is already in registers is finished outside this move, from the operand itself.
        needs.is_touched[move.action.operand] =
            !is_packed || spec.is_in_registers(spec.operation->input_count);
        if (spec.operand(move.action.operand).is_output() && spec.has_reduction())
          inherit_inputs(impl.children[1]);
      },
      [&](const Pipeline&) { measure_pipeline(impl, needs); });
  needs.scratch_bytes = checked_add(needs.own_scratch_bytes, inner_scratch);
  return needs;
}

}  // namespace kirsch::core
