#include "runtime/share_tasks.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace kirsch::core {
namespace {

// The runs are on the caller's stack, so beyond this many, neighbouring seats share one.
constexpr int most_runs = 64;

// It is left uninitialised unless it is used.
struct alignas(64) RunOfTasks {
  int next;
  int end;
};

struct Sharing {
  TaskRunner::Task task;
  void* context;
  int tasks;
  int threads;
  int run_count;
  std::array<RunOfTasks, most_runs> runs;
};

void serve_seat(void* context, int seat) {
  Sharing& sharing = *static_cast<Sharing*>(context);
  const int own = seat * sharing.run_count / sharing.threads;
  for (int offset = 0; offset < sharing.run_count; ++offset) {
    RunOfTasks& run = sharing.runs[(own + offset) % sharing.run_count];
    const std::atomic_ref next(run.next);
    // Looking first leaves a finished run's line shared.
    while (next.load(std::memory_order_relaxed) < run.end) {
      const int number = next.fetch_add(1, std::memory_order_relaxed);
      if (number < run.end) sharing.task(sharing.context, number + (sharing.tasks * seat));
    }
  }
}

}  // namespace

void share_tasks(TaskRunner& runner, int tasks, int threads, TaskRunner::Task task, void* context) {
  if (threads == 0) return runner.run(tasks, task, context);
  Sharing sharing;
  sharing.task = task;
  sharing.context = context;
  sharing.tasks = tasks;
  sharing.threads = threads;
  sharing.run_count = std::min(threads, most_runs);
  for (int run = 0; run < sharing.run_count; ++run)
    sharing.runs[run] = {run * tasks / sharing.run_count, (run + 1) * tasks / sharing.run_count};
  runner.run(threads, serve_seat, &sharing);
}

}  // namespace kirsch::core
