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

// The term, or the bare product that a buffer may make of it: one whose factor has fewer values than the
// term has points, where those are not priced as shared already.
OperationCounts cheapest_term(const Spec& spec, const FormulaWork& formula_work) {
  const Operation& operation = *spec.operation;
  IndexSet term_indices = 0;
  for (const Operand& operand : operation.operands) term_indices |= operand.is_in_term ? operand.indices : 0;
  for (const Conversion& conversion : operation.conversions) {
    const Operand& lead = spec.operand(conversion.lead);
    bool repeats = volume_of(spec, conversion.indices) < volume_of(spec);
    for (int index = 0; index < spec.index_count(); ++index) {
      repeats |= contains(lead.indices, index) && spec.sizes[index] > 1 &&
                 offset_along(spec, conversion.lead, index, 1) == 0;
    }
    if (repeats && (term_indices & ~conversion.indices & ~operation.reduction_indices) == 0)
      return {.arithmetic = 1};
  }
  return formula_work.term;
}

// The operand whose padding makes terms zero, now or once a buffer holds the other factor, or -1.
int eventual_annihilator(const Operation& operation) {
  if (operation.annihilator >= 0 || operation.conversions.empty() || is_float(operation.accumulator_type()))
    return operation.annihilator;
  for (int number = 0; number < operation.input_count; ++number) {
    if (operation.operands[number].is_in_term && operation.operands[number].fill == u64{0}) return number;
  }
  return -1;
}

// What each vector of a reduction's term adds to the ports' time, at least, in a whole register tile.
double least_overhead_cycles(const Spec& spec, const OperationCounts& term, const Target& target,
                             const Commitments& commitments) {
  if (commitments.lanes == 0 || !spec.has_reduction()) return 0;
  double loads = 0;
  double weighted_loads = 0;
  for (const Operand& operand : spec.operation->operands) {
    if (!operand.is_in_term || operand.fill || operand.role == Role::Counter) continue;
    i64 sharing = 1;
    for (const auto [index, size] : commitments.tile) {
      const i64 length = std::min(size, spec.sizes[index]);
      if (!contains(operand.indices, index))
        sharing *= index == commitments.lanes_index ? ceil_div(length, commitments.lanes) : length;
    }
    if (contains(operand.indices, commitments.window_index)) sharing *= spec.sizes[commitments.window_index];
    // An operand that does not change along a reduction may be loaded once for all of it.
    const double repeats = volume_of(spec, spec.operation->reduction_indices & ~operand.indices);
    const double share = 1 / std::max(static_cast<double>(sharing) * repeats, 1.0);
    loads += share;
    weighted_loads +=
        share * (contains(operand.indices, commitments.lanes_index) ? 1 : target.weights.broadcast_share);
  }
  // A remainder may take a narrower vector, but none narrower than itself.
  const i64 length = commitments.lanes_index < 0 ? 1 : std::max<i64>(spec.sizes[commitments.lanes_index], 1);
  const double filled =
      static_cast<double>(length) / static_cast<double>(round_up(length, commitments.lanes));
  return (target.weights.instruction_cycles * (term.arithmetic + loads)) +
         (load_overhead_cycles(spec, commitments.lanes, target) * weighted_loads * filled);
}

}  // namespace

double least_arithmetic_cycles(const Spec& spec, const FormulaWork& formula_work, const Target& target,
                               const Commitments& commitments) {
  const OperationCounts term = cheapest_term(spec, formula_work);
  return term_vectors(spec, eventual_annihilator(*spec.operation), target, commitments) *
         (port_cycles(term, target) + least_overhead_cycles(spec, term, target, commitments));
}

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
