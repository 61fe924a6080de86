#include "cpu/cost/leg_costs.h"

#include "cpu/cost/residences.h"

namespace kirsch::core {
namespace {

// Finding a part's operands and calling it; a turn of a loop whose parts are in line; setting or testing a
// size.
constexpr double part_call_cycles = 16;
constexpr double turn_cycles = 1;
constexpr double setting_cycles = 1;

double control_cycles(const Leg& leg, bool is_in_line, const Target& target) {
  is_in_line |= leg.unroll > 0;
  double cycles =
      setting_cycles * static_cast<double>(leg.fetches.size() + leg.settings.size() + leg.needs.size());
  if (leg.part >= 0 && !is_in_line) cycles += part_call_cycles;
  for (const Leg& inner : leg.legs) cycles += control_cycles(inner, is_in_line, target);
  if (leg.is_parallel) return target.core.fork_cycles + cycles;
  return leg.count == 1 ? cycles : static_cast<double>(leg.count.typical()) * (cycles + turn_cycles);
}

}  // namespace

double settle_legs(const Residences& outer, const Expansion& expansion, const Target& target,
                   std::span<Residences> inner) {
  const Pipeline& pipeline = std::get<Pipeline>(expansion.node);
  Residences sources = outer;
  for (const Buffer& buffer : pipeline.buffers)
    sources.push_back(residence_holding(buffer.touched_bytes, target));
  for (std::size_t part = 0; part < inner.size(); ++part) {
    const StageCall& call = pipeline.stages[part];
    for (std::size_t number = 0; number < call.bindings.size(); ++number) {
      const int source = call.bindings[number].source;
      const Residence far = source < 0 ? Residence{} : sources[source];
      const Residence near =
          call.reuse_bytes[number] < 0 ? far : residence_holding(call.reuse_bytes[number], target);
      inner[part].push_back(near.level < far.level ? near : far);
    }
  }
  const int farthest = std::ranges::max(sources, {}, &Residence::level).level;
  return control_cycles(*pipeline.legs, false, target) +
         (farthest < l3_level ? 0 : pipeline.far_bytes / target.line * target.levels[farthest].line_cost);
}

}  // namespace kirsch::core
