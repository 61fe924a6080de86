#include "lower/lower.h"

#include "base/match.h"
#include "impl/legality.h"
#include "impl/runnable.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "lower/lowerer.h"
#include "spec/buffering.h"
#include "steps/lines.h"

namespace kirsch::core {
namespace {

// An Impl that occurs twice becomes a function if it has this many points, which make a call's cost vanish.
constexpr double least_called_volume = 1 << 17;

Cursor moved_by(Cursor cursor, i64 bytes) { return {cursor.reg, checked_add(cursor.constant, bytes)}; }

}  // namespace

Frame Frame::rebound(std::vector<Cursor> operands, const Spec& spec) const {
  return {.builder = builder,
          .cursors = std::move(operands),
          .packed = packed,
          .scratch = scratch,
          .is_first = is_first,
          .is_last = is_last,
          .prefetches = prefetches,
          .position = Sizes(spec.sizes.size(), 0),
          .readers = std::vector<TileReader*>(spec.operand_count()),
          .writers = std::vector<TileWriter*>(spec.operand_count())};
}

Lowerer::Lowerer(const Schedule& schedule, Impl root, MemoryPlan& memory, Phase phase, Origins origins)
    : schedule_(schedule), root_(std::move(root)), target_(*schedule.target), memory_(memory), phase_(phase) {
  count_uses(root_);
  if (origins == Origins::Omit) return;
  const std::vector<Line> lines = lines_of(schedule);
  for (int number = 0; number < std::ssize(lines); ++number) {
    if (lines[number].impl) lines_.try_emplace(lines[number].impl, number);
  }
}

void Lowerer::count_uses(const Impl& impl) {
  if (++use_counts_[impl] > 1) return;
  for (const Impl& child : impl->children) count_uses(child);
}

void Lowerer::note_origin(const Impl& impl, const Frame& frame) const {
  if (lines_.empty()) return;
  if (const auto line = lines_.find(impl); line != lines_.end())
    frame.builder->emit(ir::Origin{line->second});
}

ir::Module Lowerer::lower_program(const Lowered& lowered) && {
  const Graph& graph = *schedule_.graph;
  const Spec& spec = root_->spec;
  FunctionBuilder builder;
  std::vector<ir::Reg> addresses(graph.tensors.size());
  for (const int tensor : lowered.tensors)
    addresses[tensor] = builder.add_parameter(graph.tensors[tensor].name);
  Frame frame{.builder = &builder,
              .packed = {builder.add_parameter("packed")},
              .scratch = {builder.add_parameter("scratch")}};
  std::vector<ir::Scalar> amounts;
  for (std::size_t number = 0; number < lowered.work_amounts.size(); ++number) {
    amounts.push_back({builder.add_parameter(number == 0 ? "work_amount" : "task_work_amount")});
  }
  std::vector<Cursor> cursors;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Binding& binding = schedule_.call->bindings[number];
    cursors.push_back(
        {addresses[binding.source], checked_multiply(binding.offset, cursor_unit(spec.operand(number)))});
  }
  frame = frame.rebound(std::move(cursors), spec);
  amounts.empty() ? lower(root_, frame) : lower_flat(root_, frame, amounts);
  module_.functions.push_back(std::move(builder).finish());
  return std::move(module_);
}

void Lowerer::lower(const Impl& impl, const Frame& frame) {
  const bool is_called = phase_ == Phase::Call && use_counts_[impl] > 1 && !frame.is_in_registers &&
                         frame.prefetches.empty() && volume_of(impl->spec) >= least_called_volume;
  is_called ? lower_as_call(impl, frame) : lower_inline(impl, frame);
}

void Lowerer::lower_inline(const Impl& impl, const Frame& frame) {
  const Spec& spec = impl->spec;
  if (is_empty(spec) || (phase_ == Phase::Pack && memory_.needs_of(impl).packed_bytes == 0)) return;
  const int annihilator = spec.operation->annihilator;
  if (frame.accumulators != nullptr && annihilator >= 0 && spec.placements[annihilator].is_outside) return;
  note_origin(impl, frame);
  match(
      impl->node, [](const Hole&) { KIRSCH_UNREACHABLE(); }, [&](const Leaf&) { lower_leaf(spec, frame); },
      [&](const Loop&) { lower_loop(impl, frame); },
      [&](const Move& move) {
        if (move.action.level != register_level) return lower_buffer_move(impl, frame);
        phase_ == Phase::Pack ? lower(impl->children[0], frame) : lower_register_move(impl, frame);
      },
      [&](const Pipeline&) { lower_pipeline(impl, frame); });
}

Frame Lowerer::stage_frame(const Impl& pipeline, int stage, const Frame& frame) {
  const MemoryNeeds& needs = memory_.needs_of(pipeline);
  const Spec& spec = pipeline->children[stage]->spec;
  const int operands = pipeline->spec.operand_count();
  std::vector<Cursor> cursors;
  for (const Binding& binding : std::get<Pipeline>(pipeline->node).stages[stage].bindings) {
    // A counter that a rewrite added has no source, and starts from 0.
    const Cursor source = binding.source < 0 ? Cursor{}
                          : binding.source < operands
                              ? frame.cursors[binding.source]
                              : moved_by(frame.scratch, needs.buffer_offsets[binding.source - operands]);
    cursors.push_back(moved_by(
        source,
        checked_multiply(binding.offset, cursor_unit(spec.operand(static_cast<int>(cursors.size()))))));
  }
  Frame inner = frame.rebound(std::move(cursors), spec);
  inner.scratch.constant += needs.own_scratch_bytes;
  return inner;
}

void Lowerer::lower_pipeline(const Impl& impl, const Frame& frame) {
  // Stages are functions of their own, so that none grows with the program.
  const bool are_called = phase_ == Phase::Call && impl->children.size() > 1 && frame.prefetches.empty();
  Cursor packed = frame.packed;
  for (int stage = 0; stage < std::ssize(impl->children); ++stage) {
    const Impl& child = impl->children[stage];
    Frame inner = stage_frame(impl, stage, frame);
    inner.packed = packed;
    packed.constant += memory_.needs_of(child).packed_bytes;
    are_called ? lower_as_call(child, inner) : lower(child, inner);
  }
}

void Lowerer::lower_buffer_move(const Impl& impl, const Frame& frame) {
  const Spec& spec = impl->spec;
  const Move& move = std::get<Move>(impl->node);
  const Impl& body = impl->children[0];
  const Impl& helper = impl->children[1];
  const int operand = move.action.operand;
  const bool is_packed = packs_constant(spec, move);
  Frame inner = frame;
  Cursor& space = is_packed ? inner.packed : inner.scratch;
  const Cursor buffer = std::exchange(space, moved_by(space, round_up(move.buffer_bytes, 64)));
  const auto run_helper = [&](std::vector<Cursor> cursors) {
    Frame helper_frame = inner.rebound(std::move(cursors), helper->spec);
    helper_frame.prefetches.clear();
    const Phase phase = std::exchange(phase_, Phase::Call);
    frame.is_in_registers ? lower_inline(helper, helper_frame) : lower(helper, helper_frame);
    phase_ = phase;
  };
  const bool runs_helper = is_packed == (phase_ == Phase::Pack);

  if (spec.operand(operand).is_output() && spec.has_reduction()) {
    std::vector<Cursor> cursors = frame.cursors;
    cursors.insert(cursors.begin() + spec.operation->input_count, buffer);
    Frame reducing =
        inner.rebound({cursors.begin(), cursors.begin() + body->spec.operand_count()}, body->spec);
    reducing.is_first = reducing.is_last = {{}, 1};
    lower(body, reducing);
    if (runs_helper) run_helper(std::move(cursors));
    return;
  }
  const Cursor tile = moved_by(frame.cursors[operand],
                               first_element_offset(spec, operand) * cursor_unit(spec.operand(operand)));
  inner.cursors[operand] = moved_by(buffer, move.origin_bytes);
  const bool is_output = spec.operand(operand).is_output();
  if (runs_helper && !is_output) run_helper({tile, buffer});
  lower(body, inner);
  if (runs_helper && is_output) run_helper({buffer, tile});
}

Lowered lower(const Schedule& schedule, Origins origins, const PassLog& log) {
  if (schedule.root->has_hole) {
    throw UnscheduledSpecError("the schedule has a hole; end it with complete() or search()");
  }
  const Graph& graph = *schedule.graph;
  const Impl root = runnable(schedule);
  MemoryPlan memory;
  const MemoryNeeds& needs = memory.needs_of(root);
  std::vector<bool> is_touched(graph.tensors.size());
  for (std::size_t number = 0; number < needs.is_touched.size(); ++number) {
    if (needs.is_touched[number]) is_touched[schedule.call->bindings[number].source] = true;
  }
  Lowered lowered{.work_amounts = Lowerer::work_amounts_of(root),
                  .packed_bytes = needs.packed_bytes,
                  .scratch_bytes = needs.scratch_bytes};
  for (int number = 0; number < std::ssize(graph.tensors); ++number) {
    if (graph.tensors[number].role == Role::Intermediate || graph.tensors[number].role == Role::Counter)
      continue;
    lowered.tensors.push_back(number);
    lowered.is_touched.push_back(is_touched[number]);
  }
  const auto lower_phase = [&](std::string_view name, Phase phase) {
    return run_pass(name, log,
                    [&] { return Lowerer(schedule, root, memory, phase, origins).lower_program(lowered); });
  };
  lowered.main = lower_phase("lower", Phase::Call);
  if (lowered.packed_bytes > 0) lowered.pack = lower_phase("lower_packs", Phase::Pack);
  return lowered;
}

}  // namespace kirsch::core
