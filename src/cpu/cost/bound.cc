#include "cpu/cost/bound.h"

#include <algorithm>

#include "cpu/cost/fetch.h"

namespace kirsch::core {
namespace {

// A loop is priced by its largest run, which may hide a fetch behind more arithmetic than its borders have.
constexpr double surely_charged_share = 0.75;

// The lines that an operand's different elements fill. Packing a constant leaves it no more than those.
double least_lines(const Spec& spec, int number, const Target& target) {
  const Operand& operand = spec.operand(number);
  double elements = 1;
  for (const Access& access : operand.accesses) {
    double points = 1;
    for (const Term& term : access.terms) points *= static_cast<double>(spec.sizes[term.index]);
    elements *= std::min(points, static_cast<double>(span_of(access, spec.sizes).extent()));
  }
  elements = std::min(elements, volume_of(spec, operand.indices));
  return std::min(footprint_of(spec, number, target.line).lines,
                  elements * bytes_of(operand.type) / target.line);
}

}  // namespace

double least_with_traffic(const Spec& spec, const Residences& residences, double compute_cycles,
                          const Target& target) {
  const Weights& weights = target.weights;
  double delay = 0;
  double longest = 0;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    const int level = residences[number].level;
    if (level < l3_level || operand.fill || operand.is_gathered) continue;
    double line_cycles = target.levels[level].line_cost * write_factor_of(spec, number, target);
    double share = std::min(weights.exposed_prefetched, exposed_share(level, weights));
    if (operand.is_output()) line_cycles = std::min(line_cycles, target.core.streaming_line_cycles);
    if (operand.is_output() && spec.has_reduction()) share = std::min(share, weights.exposed_output);
    const double cycles = surely_charged_share * least_lines(spec, number, target) * line_cycles;
    delay += share * cycles;
    longest = std::max(longest, cycles);
  }
  return std::max(compute_cycles + delay, longest);
}

}  // namespace kirsch::core
