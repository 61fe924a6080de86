#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <filesystem>
#include <functional>
#include <set>
#include <thread>

#include "runtime/c_library.h"
#include "runtime/scratch.h"
#include "runtime/share_tasks.h"
#include "runtime/temporary_folder.h"
#include "runtime/thread_count.h"
#include "runtime/thread_pool.h"

namespace kirsch::core {
namespace {

void run_tasks(int count, std::function<void(int)> task) {
  thread_pool().run(
      count, [](void* context, int number) { (*static_cast<std::function<void(int)>*>(context))(number); },
      &task);
}

// No task ends before all have begun, so each needs a thread of its own.
void run_together(int count, const std::function<void(int)>& task) {
  std::atomic<int> begun = 0;
  run_tasks(count, [&](int number) {
    for (++begun; begun < count;) std::this_thread::yield();
    task(number);
  });
}

bool runs_each_task_once(int count) {
  std::vector<int> runs(count);
  run_tasks(count, [&](int number) { ++runs[number]; });
  return runs == std::vector<int>(count, 1);
}

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no refusal";
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

TEST(ThreadPool, RunsEachTaskOnceWhetherWorkersSpinOrSleep) {
  for (int round = 0; round < 2000; ++round) {
    ASSERT_TRUE(runs_each_task_once(round % 6));
    if (round % 50 == 0) std::this_thread::sleep_for(std::chrono::microseconds(round / 4));
  }
}

TEST(ThreadPool, GivesATaskTheSameThreadEachTime) {
  std::array<std::vector<std::thread::id>, 2> threads;
  for (std::vector<std::thread::id>& ids : threads) {
    ids.resize(4);
    run_together(4, [&](int number) { ids[number] = std::this_thread::get_id(); });
  }
  EXPECT_EQ(threads[0], threads[1]);
  EXPECT_EQ(threads[0][0], std::this_thread::get_id());
  EXPECT_EQ(std::set(threads[0].begin(), threads[0].end()).size(), 4U);
}

// The first task of a seat's own run does not end before all the others have.
TEST(ShareTasks, IdleThreadsTakeWhatAStalledOneHasNotStarted) {
  for (const int threads : {2, 3, 70}) {
    struct Job {
      int tasks;
      std::vector<std::atomic<int>> runs;
      std::vector<std::atomic<int>> sitting;
      std::atomic<int> done = 0;
    } job{5 * threads + 1, std::vector<std::atomic<int>>((5 * threads) + 1),
          std::vector<std::atomic<int>>(threads)};
    const auto task = [](void* context, int given) {
      Job& shared = *static_cast<Job*>(context);
      std::atomic<int>& seat = shared.sitting.at(given / shared.tasks);
      EXPECT_EQ(++seat, 1);
      while (given % shared.tasks == 0 && shared.done < shared.tasks - 1) std::this_thread::yield();
      ++shared.runs[given % shared.tasks];
      --seat;
      ++shared.done;
    };
    share_tasks(thread_pool(), job.tasks, threads, task, &job);
    EXPECT_EQ(std::ranges::count_if(job.runs, [](const std::atomic<int>& runs) { return runs == 1; }),
              job.tasks);
  }
}

TEST(ThreadPool, WaitsForALongTask) {
  bool has_finished = false;
  run_together(2, [&](int number) {
    if (number == 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    has_finished = true;
  });
  EXPECT_TRUE(has_finished);
}

TEST(ThreadPool, TakesNestedAndConcurrentCalls) {
  std::atomic<int> total = 0;
  {
    std::vector<std::jthread> callers(6);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int round = 0; round < 100; ++round)
          run_tasks(3, [&](int) { run_tasks(2, [&](int) { ++total; }); });
      });
    }
  }
  EXPECT_EQ(total, 6 * 100 * 3 * 2);
}

TEST(ThreadPool, TasksHaveTheCallersRounding) {
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    std::array<float, 2> sums{};
    run_together(2, [&](int number) {
      const volatile float tiny = 1e-20F;
      sums[number] = 1 + tiny;
    });
    EXPECT_EQ(sums[1] > 1, mode == FE_UPWARD);
    EXPECT_EQ(sums[0], sums[1]);
  }
}

TEST(ThreadPool, WorksInAChildForkedWhileItIsBusy) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "the thread sanitizer cannot start threads in the child of a threaded process";
#endif
  std::atomic<int> stage = 0;
  const std::jthread other([&] {
    run_together(2, [&](int number) {
      if (number == 0) stage = 1;
      while (stage != 2) std::this_thread::yield();
    });
  });
  while (stage != 1) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    run_together(3, [](int) { const Scratch scratch(100); });
    _exit(runs_each_task_once(5) ? 0 : 1);
  }
  stage = 2;
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadCount, FollowsTheVariableOrRefusesIt) {
  {
    const ScopedVariable three("KIRSCH_NUM_THREADS", "3");
    EXPECT_EQ(default_thread_count(), 3);
  }
  for (const std::string text : {"0", "-1", "2x", "many", "99999999999"}) {
    const ScopedVariable bad("KIRSCH_NUM_THREADS", text);
    EXPECT_EQ(refusal_of(default_thread_count),
              "KIRSCH_NUM_THREADS is '" + text + "', and must be a number from 1 to 1024");
  }
}

TEST(ThreadCount, FollowsOpenMpsVariableUnlessItHasItsOwn) {
  const ScopedVariable unset("KIRSCH_NUM_THREADS", "");
  const auto count_for = [](const std::string& text) {
    const ScopedVariable openmp("OMP_NUM_THREADS", text);
    return default_thread_count();
  };
  EXPECT_EQ(count_for("1"), 1);
  EXPECT_EQ(count_for(" 37,2"), 37);
  for (const char* text : {"0", "-3", "many", "37x"}) EXPECT_EQ(count_for(text), count_for("")) << text;
  const ScopedVariable own("KIRSCH_NUM_THREADS", "5");
  EXPECT_EQ(count_for("1"), 5);
}

TEST(ThreadCount, FollowsTheProcessAndNotAPinnedThread) {
  int count = 0;
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    count = default_thread_count();
  }).join();
  EXPECT_EQ(count, default_thread_count());
}

TEST(ThreadCount, TakesTheLeastQuotaUpToTheRoot) {
  const TemporaryFolder mount;
  const auto quota_for = [&](std::string_view lines) {
    return cgroup_processor_quota(mount.write("groups", lines), mount.path_of("."));
  };
  for (const char* folder : {"a/b", "free", "cpu,cpuacct/old"})
    std::filesystem::create_directories(mount.path_of(folder));
  mount.write("a/cpu.max", "150000 100000\n");
  mount.write("a/b/cpu.max", "800000 100000\n");
  mount.write("free/cpu.max", "max 100000\n");
  mount.write("cpu,cpuacct/old/cpu.cfs_quota_us", "300000\n");
  mount.write("cpu,cpuacct/old/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota_for("0::/a/b\n"), 2);
  EXPECT_EQ(quota_for("0::/free\n"), std::nullopt);
  EXPECT_EQ(quota_for("5:cpuset:/a\n4:cpu,cpuacct:/old\n"), 3);
  EXPECT_EQ(quota_for("4:cpuacct,cpu:/old\n"), 3);
  EXPECT_EQ(quota_for("nonsense\n"), std::nullopt);
  // A container sees its own group as the root.
  mount.write("cpu.max", "100000 100000\n");
  EXPECT_EQ(quota_for("0::/not/mounted\n"), 1);
}

TEST(ThreadCount, IsTheQuotaOnALargerMachine) {
  const TemporaryFolder mount;
  const auto count_for = [&](std::string_view quota) {
    mount.write("cpu.max", quota);
    return usable_processors(mount.write("groups", "0::/\n"), mount.path_of("."));
  };
  const int unlimited = count_for("max 100000\n");
  EXPECT_EQ(count_for("100000 100000\n"), 1);
  EXPECT_EQ(count_for("200000 100000\n"), std::min(unlimited, 2));
  EXPECT_EQ(count_for("900000000 100000\n"), unlimited);
}

TEST(Scratch, IsAlignedAndReused) {
  for (const std::size_t bytes : {1, 5000, 256 << 10, 3 << 20}) {
    const std::byte* first = nullptr;
    {
      const Scratch scratch(bytes);
      first = scratch.data();
      std::fill_n(scratch.data(), bytes, std::byte{1});
      EXPECT_NE(Scratch(bytes).data(), first);
    }
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first) % (bytes >= 256 << 10 ? 2 << 20 : 64), 0U);
    EXPECT_EQ(Scratch(bytes).data(), first);
  }
  EXPECT_EQ(Scratch(0).data(), nullptr);
}

TEST(Scratch, KeepsABoundedAmount) {
  {
    std::vector<Scratch> many(12);
    for (Scratch& scratch : many) scratch = Scratch(Scratch::max_kept_bytes / 8);
  }
  EXPECT_EQ(kept_scratch_bytes(), Scratch::max_kept_bytes);
}

TEST(Scratch, NamesTheSizeThatCannotBeHad) {
  for (const std::size_t bytes : {std::size_t{1} << 60, SIZE_MAX}) {
    EXPECT_EQ(refusal_of([&] { const Scratch scratch(bytes); }),
              fmt::format("out of memory: cannot allocate a buffer of {} bytes", bytes));
  }
}

TEST(CLibrary, LoadsWhatItCompilesAndLeavesNoFile) {
  const TemporaryFolder folder;
  const std::string odd_place = folder.path_of("a b; $c");
  std::filesystem::create_directory(odd_place);
  const ScopedVariable place("TMPDIR", odd_place);
  const CLibrary library("int answer(void) { return 42; }");
  EXPECT_EQ(reinterpret_cast<int (*)()>(library.symbol("answer"))(), 42);
  EXPECT_NE(refusal_of([] { const CLibrary broken("#error out of order"); }).find("out of order"),
            std::string::npos);
  EXPECT_TRUE(std::filesystem::is_empty(odd_place));
}

TEST(CLibrary, SaysThatACompilerIsNeeded) {
  const ScopedVariable compiler("CC", "no-such-compiler -g");
  EXPECT_EQ(refusal_of([] { const CLibrary library(""); }),
            "kernels for this target need a working C compiler, as 'cc' or named by CC: cannot run "
            "'no-such-compiler': No such file or directory");
}

}  // namespace
}  // namespace kirsch::core
