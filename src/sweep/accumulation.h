#pragma once

#include "sweep/itinerary.h"

namespace kirsch::core {

// The running results of a reduction whose terms come in many parts. Each task has its own, and they are
// combined in the tasks' order, so the bits are the same on every run.
class Accumulation {
 public:
  Accumulation(Stage stage, int tasks, Itinerary& itinerary);

  // A task's results, over the stage's parallel indices.
  [[nodiscard]] Use results(Size task) const;
  // The same, to be read by a part that writes them.
  Use earlier_results(Size task);

  // Each appends a leg to `outer`. The first sets a task's results to the identity.
  void start(Size task, Leg& outer);
  void finish(Leg& outer);

 private:
  Stage stage_;
  int tasks_;
  Itinerary& itinerary_;
  int buffer_ = -1;  // None if the output can hold them.
};

// A new leg within `outer`, which runs these stages.
void append_part(Itinerary& itinerary, Leg& outer, std::vector<Stage> stages,
                 const std::vector<int>& locals = {});

// The intermediates that these stages write, and that no other of `all` touches.
std::vector<int> locals_of(std::span<const Stage> stages, const std::vector<Stage>& all,
                           const std::vector<TensorInfo>& tensors);

// A parallel leg, or for one task a plain one.
Leg new_tasks(int tasks, Itinerary& itinerary);
// Each within the one before it.
Leg nested(std::vector<Leg> legs);
// The first of a task's even share of `count`. None is larger than the first task's, which is the one priced.
inline Size share_start(Size count, Size task, int tasks) { return ceil_div(count * task, tasks); }

}  // namespace kirsch::core
