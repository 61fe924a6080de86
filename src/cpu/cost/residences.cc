#include "cpu/cost/residences.h"

#include <algorithm>

#include "base/match.h"

namespace kirsch::core {
namespace {

// Other data shares the cache between two stages that touch an operand.
constexpr double stage_room = 1.5;

// Those of a Spec that reduces into a buffer, and of the one that then finishes.
void pass_to_buffered_reduction(const Spec& spec, const Residences& outer, Residence written, Residence read,
                                std::span<Residences> inner) {
  const auto* const first_output = outer.begin() + spec.operation->input_count;
  for (Residences& child : inner) {
    child = {outer.begin(), first_output};
    child.push_back(&child == &inner.back() ? read : written);
  }
  std::copy(first_output, outer.end(), std::back_inserter(inner.back()));
}

void pass_through_move(const Spec& spec, const Residences& outer, const Move& move, const Target& target,
                       std::span<Residences> inner) {
  const int operand = move.action.operand;
  // A constant is copied at compile time, and is no nearer for it.
  Residence buffer = packs_constant(spec, move) ? Residence{outer[operand].level}
                                                : residence_holding(static_cast<double>(move.amount), target);
  // Other cores wrote most of a pack that threads share.
  if (spec.threads > 1 && move.action.level >= l3_level && !packs_constant(spec, move))
    buffer.level = std::max<std::uint8_t>(buffer.level, l3_level);
  const bool is_output = spec.operand(operand).is_output();
  if (is_output && spec.has_reduction())
    return pass_to_buffered_reduction(spec, outer, buffer, buffer, inner);
  inner[0] = outer;
  inner[0][operand] = buffer;
  inner[1] = {is_output ? buffer : outer[operand]};
  inner[1].resize(1 + guards_of(spec, operand).size());
  if (reads_all_inputs(spec, move.action))
    inner[1] = {outer.begin(), outer.begin() + spec.operation->input_count};
  inner[1].push_back(is_output ? outer[operand] : buffer);
}

void pass_through_pipeline(const Residences& outer, const Pipeline& pipeline, const Target& target,
                           std::span<Residences> inner) {
  Residences sources = outer;
  // A rewrite's buffers hold derived constants, which are as far away as any operand, and may be larger.
  for (const Buffer& buffer : pipeline.buffers) {
    const Residence alone = residence_holding(static_cast<double>(buffer.amount), target);
    sources.push_back(
        pipeline.is_rewrite()
            ? Residence{std::max(alone.level, std::ranges::max(outer, {}, &Residence::level).level)}
            : residence_holding(buffer.touched_bytes, target));
  }
  std::vector<std::size_t> last_users(sources.size());
  for (std::size_t stage = 0; stage < inner.size() && !pipeline.is_rewrite(); ++stage) {
    for (const Binding& binding : pipeline.stages[stage].bindings) {
      if (binding.source >= 0) last_users[binding.source] = stage;
    }
  }
  for (std::size_t stage = 0; stage < inner.size(); ++stage) {
    const StageCall& call = pipeline.stages[stage];
    for (const Binding& binding : call.bindings)
      inner[stage].push_back(binding.source < 0 ? Residence{} : sources[binding.source]);
    // Later stages find what this one has touched nearer.
    const Residence near = residence_holding(stage_room * call.touched_bytes, target);
    for (std::size_t number = 0; number < call.bindings.size(); ++number) {
      const Binding& binding = call.bindings[number];
      inner[stage][number].is_read_again |= near.level < memory_level && binding.source >= 0 &&
                                            sources[binding.source].level == memory_level &&
                                            last_users[binding.source] > stage;
      if (binding.source >= 0 && binding.source < std::ssize(outer))
        sources[binding.source].level = std::min(sources[binding.source].level, near.level);
    }
  }
}

}  // namespace

Residence residence_holding(double bytes, const Target& target) {
  const int level = level_holding(target, bytes);
  if (level < l3_level) return {static_cast<std::uint8_t>(level)};
  const bool fits = bytes <= target.weights.l3_share * static_cast<double>(target.levels[l3_level].capacity);
  return {static_cast<std::uint8_t>(fits ? l3_level : memory_level)};
}

Residences residences_at_root(const Schedule& schedule, const Target& target) {
  double bytes = 0;
  for (const TensorInfo& tensor : schedule.graph->tensors) {
    if (tensor.role == Role::Counter || tensor.role == Role::Intermediate) continue;
    const OffsetRange range = typical_offset_range(tensor.shape, tensor.layout);
    bytes += static_cast<double>(std::min(typical_count(tensor.shape), range.end - range.begin)) *
             bytes_of(tensor.type);
  }
  return Residences(schedule.root->spec.operand_count(), residence_holding(bytes, target));
}

void pass_on_residences(const Spec& spec, const Residences& outer, const Expansion& expansion,
                        const Target& target, std::span<Residences> inner) {
  match(
      expansion.node, [](const Hole&) {}, [](const Leaf&) {},
      [&](const Loop& split) {
        const Residence part =
            residence_holding(static_cast<double>(typical_extent(split.partial_result_bytes)), target);
        // Other cores wrote most of the partial results.
        pass_to_buffered_reduction(spec, outer, part, {std::max<std::uint8_t>(part.level, l3_level)}, inner);
      },
      [&](const Move& move) { pass_through_move(spec, outer, move, target, inner); },
      [&](const Pipeline& pipeline) { pass_through_pipeline(outer, pipeline, target, inner); });
}

}  // namespace kirsch::core
