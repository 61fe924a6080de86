#pragma once

#include <optional>
#include <span>

#include "base/failed_check.h"

namespace kirsch::core {

// Runs the tasks of a parallel loop.
class TaskRunner {
 public:
  using Task = void (*)(void* context, int number);
  virtual ~TaskRunner() = default;
  // Calls `task(context, n)` once for each n below `count`, and returns when all have.
  virtual void run(int count, Task task, void* context) = 0;
};

// A module of vector IR, ready to be called from any number of threads.
class Executable {
 public:
  virtual ~Executable() = default;
  // Calls the entry function, allocating nothing. Returns a check that failed, if one did.
  virtual std::optional<FailedCheck> call(std::span<const u64> parameters, TaskRunner& runner) const = 0;

  // Machine code that does what `call` does, given the array of parameters, if the module needs nothing else:
  // no threads, no checks and no help from the library. Otherwise null.
  using DirectEntry = void (*)(const void* parameters);
  [[nodiscard]] virtual DirectEntry direct_entry() const { return nullptr; }
};

}  // namespace kirsch::core
