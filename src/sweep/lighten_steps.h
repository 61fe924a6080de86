#pragma once

#include "sweep/itinerary.h"
#include "sweep/recurrence.h"

// Rewrites that leave a recurrence less to store.
namespace kirsch::core {

// Computes a stage where it is read, if that is once, at a later step, and by no stage of `later`.
void inline_across_steps(Recurrence& recurrence, std::span<const Stage> later,
                         std::vector<TensorInfo>& tensors);

// Copies out the rows and columns of the last step that a large stage reads, if it could then overwrite that
// step:
//   d[k, i, j] = f(d[k - 1, i, j], d[k - 1, i, p], d[k - 1, p, j])
void copy_out_edges(Recurrence& recurrence, std::vector<TensorInfo>& tensors);

// Where only the last step of an inner recurrence is read outside it, puts a copy of that after it, for the
// others to read. Its own tensor is then of use only within one outer step.
void copy_out_last_steps(Recurrence& recurrence, std::span<Stage> later, std::vector<TensorInfo>& tensors);

// Narrows a step that is taken in place to the one box in which it changes anything, as in an elimination.
void trim_to_changes(Stage& stage, Leg& leg, Itinerary& itinerary);

// The stage as it is in its middle step. The first ones often read more.
Stage at_usual_step(const Stage& stage, std::vector<TensorInfo>& tensors);

// Takes out what is the same in every step, and is costly or is read with a stride. Gives the stages that
// store those values beforehand.
std::vector<Stage> hoist_steady_values(Stage& stage, const Recurrence& recurrence,
                                       std::vector<TensorInfo>& tensors);

}  // namespace kirsch::core
