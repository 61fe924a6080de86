#pragma once

#include "sweep/itinerary.h"
#include "sweep/recurrence.h"
#include "sweep/regions.h"

namespace kirsch::core {

// For each tensor of a recurrence that need not be stored whole, how many steps of it are kept.
std::map<int, i64> kept_steps_of(const Recurrence& recurrence, std::span<const Stage> later,
                                 const std::vector<TensorInfo>& tensors);

// Where the steps of a recurrence's tensors are.
class StepStorage {
 public:
  // Gives the tensors that are kept in turn their shapes and layouts.
  StepStorage(const Recurrence& recurrence, std::span<const Stage> later, Itinerary& itinerary);

  // After so many steps, all are where they were.
  [[nodiscard]] i64 period() const;

  // Takes the stages of one part. Each is at `position` of its outermost order, and loses that order; those
  // of a part after the recurrence have none. Their uses of single steps become slices, and the rest aliases.
  struct Placed {
    Region region;
    Size position = 0;
  };
  std::vector<Stage> place(const std::vector<Placed>& stages);
  [[nodiscard]] bool is_kept_in_turn(int tensor) const { return kept_.contains(tensor); }

 private:
  Stage test_padding(const Region& region, std::vector<bool>& may_leave);

  std::map<int, Recurrence::Timeline> timelines_;
  std::map<int, i64> kept_;
  std::map<int, Size> extents_;  // Of each tensor's steps.
  Itinerary& itinerary_;
};

}  // namespace kirsch::core
