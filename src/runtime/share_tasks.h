#pragma once

#include "runtime/executable.h"

namespace kirsch::core {

// Runs an ir::Parallel on any runner. Each of `threads` seats starts on a run of consecutive tasks, the same
// at every call, and then takes what the others have not started. So a slow or busy core holds up one task
// at most. A task is given `number + tasks * seat`.
//
// With no `threads`, each task has a seat of its own and is given its number.
void share_tasks(TaskRunner& runner, int tasks, int threads, TaskRunner::Task task, void* context);

}  // namespace kirsch::core
