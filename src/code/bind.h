#pragma once

#include <functional>

#include "impl/schedule.h"
#include "interpret/interpret.h"
#include "runtime/executable.h"

namespace kirsch::core {

class Routine;
class Scratch;

// Compiles a complete schedule and packs its constants. A call runs it once on `addresses`, one for each
// tensor of the Graph, which must outlive it, be laid out and aligned as the Graph says, and not overlap.
// It has its own scratch, and refuses a check that fails.
class BoundSchedule {
 public:
  BoundSchedule(const Schedule& schedule, TensorAddresses addresses);

  void operator()() const;
  [[nodiscard]] std::span<const u64> parameters() const { return parameters_; }

 private:
  std::shared_ptr<const Routine> routine_;
  std::shared_ptr<const Scratch> scratch_;
  std::vector<u64> parameters_;
  TaskRunner* pool_;
};

inline std::function<void()> bind_schedule(const Schedule& schedule, TensorAddresses addresses) {
  return BoundSchedule(schedule, addresses);
}

}  // namespace kirsch::core
