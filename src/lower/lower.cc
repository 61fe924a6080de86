#include "lower/lower.h"

#include "base/match.h"
#include "impl/build.h"
#include "impl/legality.h"
#include "impl/runnable.h"
#include "ir/fingerprint.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "lower/lowerer.h"
#include "spec/buffering.h"
#include "steps/lines.h"

namespace kirsch::core {
namespace {

// An Impl that occurs twice becomes a function if it has this many points, which make a call's cost vanish.
constexpr double least_called_volume = 1 << 17;

// The register for each of the graph's tensors that has one.
std::vector<ir::Reg> add_tensor_parameters(FunctionBuilder& builder, const Graph& graph,
                                           const Lowered& lowered) {
  std::vector<ir::Reg> addresses(graph.tensors.size());
  for (const int tensor : lowered.tensors)
    addresses[tensor] = builder.add_parameter(graph.tensors[tensor].name);
  return addresses;
}

Frame frame_at(const Frame& entry, std::span<const ir::Reg> addresses, std::span<const Binding> bindings,
               const Spec& spec) {
  std::vector<Cursor> cursors;
  for (const Binding& binding : bindings) {
    const ir::Reg source = binding.source == Binding::no_source ? ir::Reg{} : addresses[binding.source];
    cursors.push_back(entry.moved(source, spec.operand(static_cast<int>(cursors.size())), binding.offset));
  }
  return entry.rebound(std::move(cursors), spec);
}

Cursor find_derived(const Frame& frame, DerivedPlace place) {
  FunctionBuilder& builder = *frame.builder;
  const ir::Scalar slot = builder.moved(frame.packed, place.slot_bytes);
  const ir::Reg distance = builder.new_reg();
  builder.emit(ir::LoadInteger{distance, {slot.reg, slot.constant}});
  return builder.arithmetic(FunctionBuilder::Kind::Add, slot, {distance});
}

std::vector<int> parameter_tensors(const Graph& graph) {
  std::vector<int> tensors;
  for (int number = 0; number < std::ssize(graph.tensors); ++number) {
    if (graph.tensors[number].role != Role::Intermediate && graph.tensors[number].role != Role::Counter)
      tensors.push_back(number);
  }
  return tensors;
}

// The code that derives, and where it starts in each source.
void add_recipes(const Schedule& schedule, MemoryPlan& memory, std::vector<PackPart>& parts) {
  ImplMap<std::string> codes;
  for (PackPart& part : parts) {
    if (part.derivation.outputs.empty() || !part.derivation.inputs.empty()) continue;
    std::string& code = codes[part.impl];
    if (code.empty())
      code = ir::fingerprint(Lowerer(schedule, part.impl, memory, Phase::Call, Origins::Omit).lower_alone());
    part.recipe = code;
    for (const auto& [source, offset] : part.constants)
      part.recipe +=
          fmt::format(" {}{}", offset, source >= 0 && schedule.graph->tensors[source].is_packed ? "p" : "");
  }
}

}  // namespace

Frame Frame::rebound(std::vector<Cursor> operands, const Spec& spec) const {
  return {.builder = builder,
          .cursors = std::move(operands),
          .packed = packed,
          .scratch = scratch,
          .is_first = is_first,
          .is_last = is_last,
          .prefetches = prefetches,
          .is_in_line = is_in_line,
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

void Lowerer::lower_piece(const Division* division, std::size_t piece, const Frame& frame,
                          const std::function<void()>& body) {
  if (division == nullptr) return body();
  const Division& inner = division->pieces[piece];
  // Function 0 does nothing, and is there for marks to name.
  if (std::exchange(marked_stage_, inner.stage) != inner.stage)
    frame.builder->emit(ir::Parallel{0, tasks_marking(inner.stage), {}});
  division_ = inner.pieces.empty() ? nullptr : &inner;
  body();
  division_ = nullptr;
}

ir::Module Lowerer::lower_program(const Lowered& lowered, const Division* division) && {
  if (division != nullptr && !division->pieces.empty()) {
    division_ = division;
    module_.functions.push_back({.parameters = {"task"}, .register_count = 1});
  }
  FunctionBuilder builder;
  const std::vector<ir::Reg> addresses = add_tensor_parameters(builder, *schedule_.graph, lowered);
  const Frame frame{.builder = &builder,
                    .packed = {builder.add_parameter("packed")},
                    .scratch = {builder.add_parameter("scratch")}};
  for (const Symbol& symbol : schedule_.graph->symbols) builder.add_symbol(symbol.number, symbol.name);
  lower(root_, frame_at(frame, addresses, schedule_.call->bindings, root_->spec));
  module_.functions.push_back(std::move(builder).finish());
  return std::move(module_);
}

ir::Module Lowerer::lower_packs(const Lowered& lowered) && {
  FunctionBuilder builder;
  const std::vector<ir::Reg> addresses = add_tensor_parameters(builder, *schedule_.graph, lowered);
  const ir::Reg packed = builder.add_parameter("packed");
  const ir::Reg wanted = builder.add_parameter("part");
  for (const PackPart& part : lowered.pack_parts) {
    const Frame frame{.builder = &builder, .packed = {packed, part.offset_bytes}};
    builder.when(
        builder.arithmetic(FunctionBuilder::Kind::Equal, {wanted}, &part - lowered.pack_parts.data()), [&] {
          const Frame inner = frame_at(frame, addresses, part.constants, part.impl->spec);
          part.derivation.outputs.empty() ? lower_as_call(part.impl, inner)
                                          : derive(part.impl, part.derivation, inner);
        });
  }
  module_.functions.push_back(std::move(builder).finish());
  return std::move(module_);
}

ir::Module Lowerer::lower_alone() && {
  add_function(root_->spec, 0, {}, {}, [&](Frame& frame) { lower_inline(root_, frame); });
  return std::move(module_);
}

void Lowerer::derive(const Impl& helper, const Derivation& derivation, Frame frame) {
  FunctionBuilder& builder = *frame.builder;
  frame.scratch = builder.moved(frame.packed, derivation.scratch_offset_bytes);
  for (const auto& [operand, place] : derivation.inputs) {
    frame.cursors[operand] = find_derived(frame, place);
    frame.cursors[operand].offset += place.offset_bytes;
  }
  int output = helper->spec.operation->input_count;
  for (const i64 start : derivation.output_starts_bytes)
    frame.cursors[output++] = builder.moved(frame.packed, start);
  for (const auto [slot_bytes, offset_bytes] : derivation.outputs) {
    builder.emit(ir::ScalarStore{builder.constant(offset_bytes - slot_bytes, DType::I64, 2),
                                 {frame.packed.reg, frame.packed.constant + slot_bytes}});
  }
  phase_ = Phase::Call;
  lower_as_call(helper, frame);
  phase_ = Phase::Pack;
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
        if (phase_ == Phase::Pack) return lower(impl->children[0], frame);
        opens_inner_sum(spec, move.action) ? lower_inner_sum(impl, frame) : lower_register_move(impl, frame);
      },
      [&](const Pipeline&) {
        // The stages of a Compose with no points could still have some, for a halo.
        ir::Scalar has_points{{}, 1};
        for (const Size extent : spec.is_compose() && phase_ == Phase::Call ? spec.run_time_sizes : Shape{}) {
          FunctionBuilder& builder = *frame.builder;
          if (extent.least() <= 0)
            has_points = builder.arithmetic(
                FunctionBuilder::Kind::And, has_points,
                builder.arithmetic(FunctionBuilder::Kind::Less, {}, builder.value_of(extent)));
        }
        frame.builder->when(has_points, [&] { lower_pipeline(impl, frame); });
      });
}

Cursor Lowerer::source_cursor(const Impl& pipeline, int source, const Frame& frame) {
  const MemoryNeeds& needs = memory_.needs_of(pipeline);
  const int buffer = source - pipeline->spec.operand_count();
  if (buffer < 0) return source == Binding::no_source ? Cursor{} : frame.cursors[source];
  if (needs.derived.empty()) return frame.builder->moved(frame.scratch, needs.buffer_offsets[buffer]);
  return phase_ == Phase::Call ? find_derived(frame, needs.derived[buffer]) : Cursor{};
}

Frame Lowerer::stage_frame(const Impl& pipeline, int stage, const Frame& frame) {
  const MemoryNeeds& needs = memory_.needs_of(pipeline);
  const Spec& spec = pipeline->children[stage]->spec;
  std::vector<Cursor> cursors;
  for (const Binding& binding : std::get<Pipeline>(pipeline->node).stages[stage].bindings) {
    cursors.push_back(frame.moved(source_cursor(pipeline, binding.source, frame),
                                  spec.operand(static_cast<int>(cursors.size())), binding.offset));
  }
  Frame inner = frame.rebound(std::move(cursors), spec);
  inner.scratch = frame.builder->moved(frame.scratch, needs.own_scratch_bytes);
  return inner;
}

void Lowerer::lower_pipeline(const Impl& impl, const Frame& frame) {
  if (std::get<Pipeline>(impl->node).legs && phase_ == Phase::Call) return lower_legs(impl, frame);
  const Division* division = std::exchange(division_, nullptr);
  const int stages = scheduled_child_count(*impl);
  // Stages are functions of their own, so that none grows with the program.
  const bool are_called =
      phase_ == Phase::Call && stages > 1 && frame.prefetches.empty() && !frame.is_in_line;
  const MemoryNeeds& needs = memory_.needs_of(impl);
  for (int helper = stages; phase_ == Phase::Pack && helper < std::ssize(impl->children); ++helper)
    derive(impl->children[helper], memory_.derivation_of(impl, helper, 0), stage_frame(impl, helper, frame));
  ir::Scalar packed = frame.builder->moved(frame.packed, needs.own_packed_bytes);
  for (int stage = 0; stage < stages; ++stage) {
    const Impl& child = impl->children[stage];
    Frame inner = stage_frame(impl, stage, frame);
    inner.packed = packed;
    packed.constant += memory_.needs_of(child).packed_bytes;
    lower_piece(division, stage, frame,
                [&] { are_called ? lower_as_call(child, inner) : lower(child, inner); });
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
  ir::Scalar& space = is_packed ? inner.packed : inner.scratch;
  const ir::Scalar buffer =
      std::exchange(space, frame.builder->moved(space, round_up(move.buffer_bytes, 64)));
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
  const Cursor tile =
      frame.moved(frame.cursors[operand], spec.operand(operand), first_element_offset(spec, operand));
  inner.cursors[operand] = frame.builder->moved(buffer, move.origin_bytes);
  const bool is_output = spec.operand(operand).is_output();
  if (runs_helper && !is_output) {
    std::vector<Cursor> cursors = {tile};
    for (const Binding& guard : copy_guards(spec, operand))
      cursors.push_back(frame.moved(frame.cursors[guard.source], spec.operand(guard.source), guard.offset));
    if (reads_all_inputs(spec, move.action))
      cursors.assign(frame.cursors.begin(), frame.cursors.begin() + spec.operation->input_count);
    cursors.emplace_back(buffer);
    run_helper(std::move(cursors));
  }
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
    const int source = schedule.call->bindings[number].source;
    if (needs.is_touched[number] && source != Binding::no_source) is_touched[source] = true;
  }
  Lowered lowered{.tensors = parameter_tensors(graph),
                  .packed_bytes = needs.packed_bytes,
                  .scratch_bytes = maximum(needs.scratch_bytes, 0)};
  for (const int tensor : lowered.tensors) lowered.is_touched.push_back(is_touched[tensor]);
  lowered.main = run_pass("lower", log, [&] {
    return Lowerer(schedule, root, memory, Phase::Call, origins).lower_program(lowered);
  });
  if (lowered.packed_bytes == 0) return lowered;
  lowered.pack_parts = plan_packs(schedule, root, memory);
  add_recipes(schedule, memory, lowered.pack_parts);
  lowered.pack = run_pass("lower_packs", log, [&] {
    return Lowerer(schedule, root, memory, Phase::Pack, origins).lower_packs(lowered);
  });
  return lowered;
}

ir::Module lower_with_marks(const Schedule& schedule, const Division& division) {
  const Impl root = runnable(schedule);
  MemoryPlan memory;
  static_cast<void>(memory.needs_of(root));
  return run_pass("lower", {}, [&] {
    return Lowerer(schedule, root, memory, Phase::Call, Origins::Omit)
        .lower_program({.tensors = parameter_tensors(*schedule.graph)}, &division);
  });
}

}  // namespace kirsch::core
