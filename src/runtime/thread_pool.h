#pragma once

#include "runtime/executable.h"

namespace kirsch::core {

// The most threads that the pool runs at once, the caller's included. Further tasks share them.
constexpr int max_pool_threads = 1024;

// KIRSCH_NUM_THREADS if it is set; else OMP_NUM_THREADS; else the processors in the process's mask, or the
// cgroup's quota if that is less. Refuses a KIRSCH_NUM_THREADS that is not a number from 1 to
// `max_pool_threads`. It reads files, so keep the answer.
int default_thread_count();

// The process's pool. It starts threads as calls need them, one for each task past the first.
//  - Task 0 runs on the caller and task n on the same worker every time, so each finds its data in its own
//    cache. The caller takes over a task whose worker has not started it when the caller is done.
//  - A call that finds the pool busy, as a nested one does, runs its tasks itself.
//  - Tasks run in the caller's floating-point mode, and must not throw.
//  - A worker that finds itself on its caller's processor keeps off that one, until a caller waits for it.
//  - Idle workers spin for 200 microseconds, and then sleep. The child of a fork starts new ones.
TaskRunner& thread_pool();

}  // namespace kirsch::core
