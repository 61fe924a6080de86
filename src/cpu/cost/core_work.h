#pragma once

#include "cost/model.h"
#include "cpu/cost/formula_work.h"

// The work of the nodes in a register tile, as the lowering emits it.
namespace kirsch::core {

// The operations that a core can hold while they wait for their arguments.
constexpr double waiting_operations = 64;

// The longest of the ports' times and the dependency chain, plus what overlaps with neither.
// `spec` gives the vectors' lanes.
double cycles_of(const Work& work, const Spec& spec, const Target& target);
// What a load adds even where its ports have time to spare. Narrow vectors add less.
double load_overhead_cycles(const Spec& spec, int lanes, const Target& target);

Work leaf_work(const Spec& spec, const FormulaWork& formula_work, const Target& target);
Work loop_work(const Spec& spec, const Expansion& expansion, std::span<const Cost> children,
               const Target& target);
// `body` is the Spec below the move, and `inner` its work.
Work register_move_work(const Spec& spec, const MoveAction& action, const Spec& body, Work inner,
                        const FormulaWork& formula_work, const Target& target);

// The vectors of terms, of the native width or of that of `commitments`, less those that the padding of the
// operand `annihilator` makes zero. That may be -1.
double term_vectors(const Spec& spec, int annihilator, const Target& target,
                    const Commitments& commitments = {});
// How long one vector keeps the arithmetic ports or the divider busy.
double port_cycles(const OperationCounts& counts, const Target& target);
// The cycles that the arithmetic alone takes, on whole vectors of the native width.
double arithmetic_cycles(const Spec& spec, const FormulaWork& formula_work, const Target& target);

// A reduction stores each vector of its results at least once.
double least_finishing_cycles(const Spec& spec, const Target& target);

// Each part of a split is charged a share of the epilogue. This is what so few parts leave unpaid.
double unshared_finishing_cycles(const Spec& spec, double parts, const FormulaWork& formula_work,
                                 const Target& target);
// How long the ports wait for the chain of a formula, in a row of so many interleaved vectors.
double stall_cycles(const OperationCounts& counts, double vectors, const Target& target);

// What it takes to find the tiles of a cut whose extent is known only at run time.
double run_time_instructions(const Cut& cut);

}  // namespace kirsch::core
