#include "cpu/cost/core_work.h"

#include <bit>
#include <cmath>

#include "impl/access_plan.h"
#include "ir/stride.h"

namespace kirsch::core {
namespace {

// Loads for each row that is transposed, since such rows are seldom aligned.
constexpr double transposed_row_loads = 1.25;
// For each lane that has a subscript of its own. Little else runs meanwhile.
constexpr double picking_cycles = 1.25;
// A split's epilogue runs in one part of several.
constexpr double split_finishing_share = 0.25;
// The branch predictor learns the end of a short loop, and never that of one with this many tiles.
constexpr double unpredictable_tiles = 128;

// The registers that a term's operands and temporaries take, beside its sums.
constexpr double spare_registers = 6;
// Testing one guard before a load; testing whether a run of a ladder has tiles; finding a block or a share.
constexpr double guard_instructions = 5;
constexpr double rung_instructions = 2;
constexpr double run_time_tile_instructions = 10;

void add_work(Work& sum, const Work& more, double times) {
  sum.arithmetic += times * more.arithmetic;
  sum.loads += times * more.loads;
  sum.broadcasts += times * more.broadcasts;
  sum.stores += times * more.stores;
  sum.shuffles += times * more.shuffles;
  sum.scalar_instructions += times * more.scalar_instructions;
  sum.divide_cycles += times * more.divide_cycles;
  sum.serial_cycles += times * more.serial_cycles;
}

// `rows` rows of `vectors` interleaved vectors.
Work work_of_rows(const OperationCounts& counts, double rows, double vectors, const Target& target) {
  const double operations = counts.arithmetic * vectors;
  const double spilled = std::max(0.0, (counts.live * vectors) - vector_registers_of(target.isa));
  return {.arithmetic = rows * operations,
          .loads = rows * 2 * spilled,
          .stores = rows * 2 * spilled,
          .divide_cycles = rows * vectors * counts.divides * target.core.divide_cycles,
          .serial_cycles = rows * stall_cycles(counts, vectors, target)};
}

bool is_widened(const Operand& operand, const Spec& body, const Target& target) {
  return bytes_of(operand.type) < std::min(4, vector_bytes_of(target.isa) / body.lanes);
}

Work contiguous_work(const Spec& spec, const Spec& body, int operand, double vectors, const Target& target) {
  const Operand& info = spec.operand(operand);
  const i64 length = spec.sizes[body.lanes_index];
  const double masked =
      length % body.lanes == 0 ? 0 : volume_of(spec, info.indices) / static_cast<double>(length);
  const double widened = is_widened(info, body, target) ? vectors : 0;
  const int overshoot =
      (body.lanes * bytes_of(info.type)) - row_alignment_bytes(spec, operand, body.lanes_index);
  const double accesses =
      vectors * (1 + (target.weights.straddling_accesses * std::max(overshoot, 0) / target.line));
  if (!info.is_output() || target.isa == Isa::Avx512)
    return {.arithmetic = masked * vectors / vector_count(body, info.indices),
            .loads = accesses,
            .shuffles = widened};
  // Without mask registers, a partial vector is stored in pieces.
  const double pieces = masked * (std::popcount<u64>(length % body.lanes) - 1);
  return {.loads = accesses + pieces, .shuffles = widened + pieces};
}

Work transposing_work(double elements, double breadth, double vectors, int lanes) {
  const double rows = elements / breadth * std::ceil(breadth / lanes);
  // A square that is only partly filled still takes most of its shuffles.
  const double shuffles =
      std::max(rows, vectors) + (std::min(rows, vectors) * (std::countr_zero<unsigned>(lanes) - 1));
  return {.loads = rows * transposed_row_loads, .shuffles = shuffles};
}

Work interleaving_work(const Operand& operand, int ways, double vectors, int lanes, const Target& target) {
  const MoveCounts counts = (operand.is_output() ? interleaved_store_counts : interleaved_load_counts)(
      ways, operand.type, lanes, target.isa);
  const double times = operand.is_output() ? vectors / ways : vectors;
  return {.loads = times * counts.accesses, .shuffles = times * counts.shuffles};
}

Work unguarded_work(const Spec& spec, const Spec& body, int operand, const Target& target) {
  const double vectors = distinct_vector_count(body, operand);
  const double elements = volume_of(spec, spec.operand(operand).indices);
  const AccessPlan plan = plan_access(spec, operand, vector_shape_of(body));
  switch (plan.kind) {
    case AccessPlan::Kind::Padding:
      return {};
    case AccessPlan::Kind::Counter:
      return {.arithmetic = 2 * vectors};
    case AccessPlan::Kind::Single:
      // A narrow element is spread and widened by shuffles.
      return {.loads = vectors,
              .broadcasts = vectors,
              .shuffles = is_widened(spec.operand(operand), body, target) ? 2 * vectors : 0};
    case AccessPlan::Kind::Picked:
      return {.serial_cycles =
                  vector_count(body, spec.operand(operand).indices | spec.operation->subscript_indices) *
                  body.lanes * picking_cycles};
    case AccessPlan::Kind::Contiguous:
      return contiguous_work(spec, body, operand, vectors, target);
    case AccessPlan::Kind::Transposed:
      return transposing_work(elements, static_cast<double>(spec.sizes[plan.across]), vectors, body.lanes);
    case AccessPlan::Kind::Reversed:
      return {.loads = vectors * (1 + target.weights.straddling_accesses), .shuffles = vectors};
    case AccessPlan::Kind::Alternate:
      return {.loads = 2 * vectors * (1 + target.weights.straddling_accesses), .shuffles = 2 * vectors};
    case AccessPlan::Kind::Interleaved:
      return interleaving_work(spec.operand(operand), plan.ways, vectors, body.lanes, target);
    case AccessPlan::Kind::Strided:
      return {.arithmetic = 2 * vectors,
              .loads = elements * target.core.gather_lane_cycles * target.core.loads_per_cycle};
  }
  KIRSCH_UNREACHABLE();
}

// Loading an operand's tile; storing it takes as many accesses and shuffles.
Work access_work(const Spec& spec, const Spec& body, int operand, const Target& target) {
  Work work = unguarded_work(spec, body, operand, target);
  if (spec.operand(operand).is_gathered) {
    const auto reads = std::ranges::count_if(spec.operation->formula.nodes, [&](const FormulaNode& node) {
      return node.op == Op::Read && std::cmp_equal(node.immediate, operand);
    });
    add_work(work, Work(work), static_cast<double>(reads - 1));
  }
  if (spec.operand(operand).fill)
    work.scalar_instructions += guard_instructions * static_cast<double>(guards_of(spec, operand).size()) *
                                distinct_vector_count(body, operand);
  return work;
}

Work as_stores(Work work) {
  std::swap(work.loads, work.stores);
  work.broadcasts = 0;
  return work;
}

Work finishing_work(const Spec& spec, const MoveAction& action, const Spec& body,
                    const FormulaWork& formula_work, const Target& target) {
  const Operation& operation = *spec.operation;
  const double results = vector_count(body, ~operation.reduction_indices);
  const bool is_folded = operation.is_reduction(body.lanes_index);
  const double row = is_folded || body.lanes_index < 0
                         ? 1
                         : static_cast<double>(ceil_div(spec.sizes[body.lanes_index], body.lanes));
  const double finishing_share = spec.is_partial ? split_finishing_share : 1;
  Work work;
  add_work(work, work_of_rows(formula_work.epilogue, results / row, row, target), finishing_share);
  work.scalar_instructions += results * action.accumulators;
  work.arithmetic += results * (action.accumulators - 1 + (spec.is_partial ? 1 : 0));
  if (is_folded) {
    const double steps = std::countr_zero<unsigned>(body.lanes);
    add_work(work, {.arithmetic = steps, .shuffles = steps}, results);
  }
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    const bool is_read = operand.is_in_epilogue && !spec.is_in_registers(number) &&
                         !(operation.is_nested() && (operand.indices & operation.reduction_indices) != 0);
    if (!operand.is_output() && !is_read) continue;
    const Work access = access_work(spec, body, number, target);
    if (operand.is_output()) add_work(work, as_stores(access), 1);
    if (!operand.is_output() || spec.is_partial)
      add_work(work, access, operand.is_output() ? 1 : finishing_share);
  }
  return work;
}

// Taking a tile of inner sums into the outer term. Sums of both levels seldom all fit the registers.
Work outer_term_work(const Spec& spec, const FormulaWork& formula_work, const Target& target) {
  const double results = vector_count(spec, ~spec.operation->reduction_indices);
  const double waiting = 2 * results + spare_registers > vector_registers_of(target.isa) ? results : 0;
  Work work{.arithmetic = results * formula_work.outer_term.arithmetic,
            .loads = waiting,
            .stores = waiting,
            .divide_cycles = results * formula_work.outer_term.divides * target.core.divide_cycles};
  for (const int number : formula_work.outer_operands) {
    if (!spec.is_in_registers(number)) add_work(work, access_work(spec, spec, number, target), 1);
  }
  return work;
}

}  // namespace

double cycles_of(const Work& work, const Spec& spec, const Target& target) {
  const CoreCosts& core = target.core;
  const double instructions =
      work.arithmetic + work.loads + work.stores + work.shuffles + work.scalar_instructions;
  const double ports = std::max(
      {(work.arithmetic + work.shuffles) / core.arithmetic_per_cycle, work.shuffles / core.shuffles_per_cycle,
       work.loads / core.loads_per_cycle, work.stores / core.stores_per_cycle,
       instructions / core.instructions_per_cycle, work.divide_cycles, work.chain_cycles});
  // No two resources overlap perfectly, so every instruction costs a little, and a load more.
  const Weights& weights = target.weights;
  const double weighted_loads = work.loads + ((weights.broadcast_share - 1) * work.broadcasts);
  return ports + (weights.instruction_cycles * instructions) +
         (load_overhead_cycles(spec, spec.lanes, target) * weighted_loads) + work.serial_cycles;
}

double unshared_finishing_cycles(const Spec& spec, double parts, const FormulaWork& formula_work,
                                 const Target& target) {
  const double share = spec.is_partial ? 0 : std::max(0.0, 1 - (parts * split_finishing_share));
  return share * least_finishing_cycles(spec, target) * target.core.stores_per_cycle *
         port_cycles(formula_work.epilogue, target);
}

double stall_cycles(const OperationCounts& counts, double vectors, const Target& target) {
  const double operations = counts.arithmetic * vectors;
  // One row's chain overlaps with the next only as far as the core can see ahead.
  const double chain =
      counts.depth * target.core.latency_cycles * operations / (operations + waiting_operations);
  return std::max(0.0, chain - std::max(operations / target.core.arithmetic_per_cycle, counts.depth));
}

double run_time_instructions(const Cut& cut) {
  if (cut.kind == Cut::Kind::Fixed) return 0;
  return cut.kind == Cut::Kind::Ladder ? rung_instructions * cut.run_count : run_time_tile_instructions;
}

double load_overhead_cycles(const Spec& spec, int lanes, const Target& target) {
  return target.weights.load_cycles * lanes * spec.operation->lane_bytes / vector_bytes_of(target.isa);
}

Work leaf_work(const Spec& spec, const FormulaWork& formula_work, const Target& target) {
  const int annihilator = spec.operation->annihilator;
  if (volume_of(spec) == 0 || spec.is_compose() ||
      (annihilator >= 0 && spec.placements[annihilator].is_outside))
    return {};
  const double vectors = vector_count(spec, ~IndexSet{0});
  Work work = work_of_rows(formula_work.term, 1, vectors, target);
  if (!spec.has_reduction()) return work;
  const Op combine = spec.operation->formula.reduction->combine;
  const std::vector<Addend>& addends = spec.operation->plan().levels.back();
  const bool is_chained = addends[0].kind == Addend::Kind::Dot &&
                          spec.operation->plan().primitives.nodes[addends[0].node].arguments[2] != no_node;
  const double steps = is_chained                                      ? static_cast<double>(addends.size())
                       : !is_float(spec.operation->accumulator_type()) ? 0.25
                       : combine == Op::Minimum || combine == Op::Maximum ? target.weights.extremum_latency
                                                                          : 1;
  work.chain_cycles =
      steps * target.core.latency_cycles * (spec.operation->is_reduction(spec.lanes_index) ? vectors : 1);
  return work;
}

Work loop_work(const Spec& spec, const Expansion& expansion, std::span<const Cost> children,
               const Target& target) {
  const Loop& loop = std::get<Loop>(expansion.node);
  const bool is_split = spec.operation->is_reduction(loop.cuts[0].index);
  Work work{.scalar_instructions = target.weights.pass_instructions * passes_of(loop)};
  for (std::size_t child = 0; child < children.size(); ++child) {
    const double count = expansion.children[child].count;
    const Work& inner = children[child].work;
    add_work(work, inner, count);
    work.chain_cycles = is_split ? work.chain_cycles + (count * inner.chain_cycles)
                                 : std::max(work.chain_cycles, inner.chain_cycles);
  }
  for (const Cut& cut : loop.cuts) work.scalar_instructions += run_time_instructions(cut);
  for (const Run& run : loop.runs) {
    if (run.passes() == 0) continue;
    work.serial_cycles += target.weights.loop_end_factor * target.core.mispredict_cycles *
                          std::min(1.0, static_cast<double>(run.count) / unpredictable_tiles);
  }
  return work;
}

Work register_move_work(const Spec& spec, const MoveAction& action, const Spec& body, Work inner,
                        const FormulaWork& formula_work, const Target& target) {
  if (opens_inner_sum(spec, action)) {
    add_work(inner, outer_term_work(spec, formula_work, target), 1);
    // One inner sum does not wait for the last.
    inner.chain_cycles = target.core.latency_cycles;
    return inner;
  }
  if (spec.has_reduction() && moves_operand(spec, action, spec.operation->input_count)) {
    // The accumulators are finished only after the last of them is computed.
    inner.chain_cycles /= action.accumulators;
    // A short tile's chain overlaps with the next tile's.
    inner.chain_cycles *= std::min(1.0, inner.arithmetic / target.weights.overlapped_operations);
    const double finishing =
        cycles_of(finishing_work(spec, action, body, formula_work, target), body, target);
    return {.serial_cycles = cycles_of(inner, body, target) + (target.weights.finishing_factor * finishing) +
                             target.weights.tile_cycles};
  }
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (!moves_operand(spec, action, number)) continue;
    const Work access = access_work(spec, body, number, target);
    add_work(inner, spec.operand(number).is_output() ? as_stores(access) : access, 1);
    for (const SharedWork& shared : formula_work.shared) {
      if (shared.operand == number)
        add_work(
            inner,
            {.arithmetic = shared.arithmetic, .divide_cycles = shared.divides * target.core.divide_cycles},
            vector_count(body, shared.indices));
    }
  }
  return inner;
}

double term_vectors(const Spec& spec, int annihilator, const Target& target, const Commitments& commitments) {
  const Operation& operation = *spec.operation;
  // Not the tile's own lanes: vectors outgrow those once a buffer rids a sum of a wider epilogue, or an
  // operand of its blocks.
  const int widest = commitments.width == 0
                         ? vector_bytes_of(target.isa) / operation.term_lane_bytes
                         : std::max(commitments.width, least_vector_bytes / operation.term_lane_bytes);
  double vectors = volume_of(spec);
  if (commitments.lanes == 0) {
    vectors /= widest;
  } else if (commitments.lanes_index >= 0 && vectors > 0) {
    const i64 length = spec.sizes[commitments.lanes_index];
    vectors *= static_cast<double>(ceil_div(length, widest)) / static_cast<double>(length);
  }
  // Terms that padding makes zero are left out. No position is touched by more points than the shortest
  // of its indices has.
  if (annihilator >= 0) {
    const std::vector<Access>& accesses = spec.operand(annihilator).accesses;
    if (spec.placements[annihilator].is_outside) return 0;
    for (std::size_t d = 0; d < accesses.size(); ++d) {
      const Overhang overhang = spec.overhang_of(annihilator, d);
      i64 longest = 1;
      for (const Term& term : accesses[d].terms) longest = std::max(longest, spec.sizes[term.index]);
      vectors *= std::max(
          0.0, 1 - (static_cast<double>(overhang.before + overhang.after) / static_cast<double>(longest)));
    }
  }
  return vectors;
}

double port_cycles(const OperationCounts& counts, const Target& target) {
  return std::max(counts.arithmetic / target.core.arithmetic_per_cycle,
                  counts.divides * target.core.divide_cycles);
}

double arithmetic_cycles(const Spec& spec, const FormulaWork& formula_work, const Target& target) {
  return term_vectors(spec, spec.operation->annihilator, target) * port_cycles(formula_work.term, target);
}

double least_finishing_cycles(const Spec& spec, const Target& target) {
  if (!spec.has_reduction()) return 0;
  const double vectors = volume_of(spec, ~spec.operation->reduction_indices) * spec.operation->lane_bytes /
                         vector_bytes_of(target.isa);
  return target.weights.finishing_factor * vectors / target.core.stores_per_cycle;
}

}  // namespace kirsch::core
