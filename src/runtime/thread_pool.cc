#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/affinity.h"
#include "runtime/float_mode.h"

namespace kirsch::core {
namespace {

#if defined(__x86_64__)
void relax_processor() { _mm_pause(); }
#else
void relax_processor() { std::atomic_signal_fence(std::memory_order_seq_cst); }
#endif

// Returns whether `is_done` came true in time. Past the first microseconds it yields between tries, since
// the thread that it waits for may need this processor.
template <class Predicate>
bool spin_until(Predicate is_done) {
  using Clock = std::chrono::steady_clock;
  constexpr int tries_per_round = 128;
  constexpr std::chrono::microseconds limit(200);
  for (std::optional<Clock::time_point> start;;) {
    for (int i = 0; i < tries_per_round; ++i) {
      if (is_done()) return true;
      relax_processor();
    }
    const Clock::time_point now = Clock::now();
    if (!start) start = now;
    if (now - *start > limit) return false;
    if (now - *start > limit / 4) sched_yield();
  }
}

// The tasks `first`, `first + step` and so on, below `count`.
struct Share {
  TaskRunner::Task task = nullptr;
  void* context = nullptr;
  int first = 0;
  int step = 1;
  int count = 0;

  void run() const {
    for (i64 number = first; number < count; number += step) task(context, static_cast<int>(number));
  }
};

std::uint32_t hash_of(const ProcessorMask& mask) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(mask.data()), sizeof(mask)});
}

// Keeps a thread off one processor. It must end within the call that began it: afterwards, the narrowed mask
// could not be told from a user's pin to the same processors.
class Exclusion {
 public:
  // Does nothing if that would leave the thread fewer than `least` processors.
  void begin(pthread_t thread, int processor, int least) {
    ProcessorMask mask{};
    if (pthread_getaffinity_np(thread, sizeof(mask), mask.data()) != 0) return;
    if (!CPU_ISSET_S(processor, sizeof(mask), mask.data())) return;
    CPU_CLR_S(processor, sizeof(mask), mask.data());
    if (CPU_COUNT_S(sizeof(mask), mask.data()) < least) return;
    if (pthread_setaffinity_np(thread, sizeof(mask), mask.data()) != 0) return;
    processor_ = processor;
    mask_hash_ = hash_of(mask);
  }

  // A mask that the user has changed meanwhile stays as it is.
  void end(pthread_t thread) {
    if (processor_ < 0) return;
    ProcessorMask mask{};
    if (pthread_getaffinity_np(thread, sizeof(mask), mask.data()) == 0 && hash_of(mask) == mask_hash_) {
      CPU_SET_S(processor_, sizeof(mask), mask.data());
      pthread_setaffinity_np(thread, sizeof(mask), mask.data());
    }
    processor_ = -1;
  }

 private:
  int processor_ = -1;
  std::uint32_t mask_hash_ = 0;
};

// A worker and its mailbox, which has its cache lines to itself. The caller moves the state from Idle or
// Asleep to Posted. Whoever then moves it on runs the share: the worker to Running, or the caller to Idle.
class alignas(128) Worker {
 public:
  [[nodiscard]] bool start(int number) {
    number_ = number;
    state_.store(Idle);
    calls_apart_.store(most_calls_apart);
    exclusion_ = {};
    // Signals are for the program's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto serve = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
    const bool has_started = pthread_create(&thread_, nullptr, serve, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (has_started) {
      // It would inherit the mask of whichever thread called first.
      if (const auto mask = process_mask()) pthread_setaffinity_np(thread_, sizeof(*mask), mask->data());
      pthread_setname_np(thread_, "kirsch");
      pthread_detach(thread_);
    }
    return has_started;
  }

  void post(const Share& share, const FloatMode& mode, int callers_processor) {
    // With another process busy on the only other core, the system sees no gain in moving a worker off its
    // caller's. But half of that core is more than nothing.
    if (const int calls = calls_apart_.load(std::memory_order_relaxed); calls > 0) {
      exclusion_.begin(thread_, callers_processor, number_);
      // One that is awake stays where it is put. A sleeper would be woken beside its caller again.
      calls_apart_.store(state_.load() == Asleep ? calls - 1 : 0, std::memory_order_relaxed);
    }
    callers_processor_.store(callers_processor, std::memory_order_relaxed);
    share_ = share;
    mode_ = mode;
    if (state_.exchange(Posted) == Asleep) wake();
  }

  void take_over_if_unclaimed() {
    if (state_.load(std::memory_order_relaxed) == Posted && advance(Posted, Idle)) share_.run();
  }

  void await() {
    const auto is_done = [this] { return state_.load(std::memory_order_acquire) <= Asleep; };
    const bool was_quick = spin_until(is_done);
    // Before any sleep, since this processor will be idle and the worker may be waiting for a busy one.
    exclusion_.end(thread_);
    if (was_quick) return;
    advance(Running, Awaited);
    while (!is_done()) sleep_while(Awaited);
  }

 private:
  enum State : std::uint8_t { Idle, Asleep, Posted, Running, Awaited };
  // Each costs four system calls, so a chance meeting must not be paid for ever.
  static constexpr int most_calls_apart = 32;

  bool advance(std::uint32_t from, State to) { return state_.compare_exchange_strong(from, to); }
  void sleep_while(State state) { syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, state, nullptr); }
  // Both sides may be in the queue, if the worker has finished and gone to sleep.
  void wake() { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 2); }

  void look_for_caller() {
    if (sched_getcpu() == callers_processor_.load(std::memory_order_relaxed))
      calls_apart_.store(most_calls_apart, std::memory_order_relaxed);
  }

  [[noreturn]] void serve() {
    while (true) {
      const bool is_posted = spin_until([this] { return state_.load(std::memory_order_relaxed) == Posted; });
      look_for_caller();
      if (!is_posted) {
        if (advance(Idle, Asleep)) {
          while (state_.load() == Asleep) sleep_while(Asleep);
        }
      } else if (advance(Posted, Running)) {
        adopt_float_mode(mode_);
        share_.run();
        look_for_caller();
        if (state_.exchange(Idle) == Awaited) wake();
      }
    }
  }

  std::atomic<std::uint32_t> state_ = Idle;
  FloatMode mode_{};
  Share share_;
  std::atomic<int> callers_processor_ = -1;
  std::atomic<int> calls_apart_ = 0;  // How many more calls keep the worker off their processor.
  Exclusion exclusion_;               // The caller's alone.
  int number_ = 0;                    // From 1. Those beyond the processors' count share one in any case.
  pthread_t thread_{};
};

class ThreadPool final : public TaskRunner {
 public:
  void run(int count, Task task, void* context) override {
    if (count <= 1 || is_busy_.exchange(true, std::memory_order_acquire)) {
      Share{task, context, 0, 1, count}.run();
      return;
    }
    // If the system has no more threads to give, those that there are share the tasks.
    const int wanted = std::min(count, max_pool_threads) - 1;
    while (started_ < wanted && workers_[started_].start(started_ + 1)) ++started_;
    const int helpers = std::min(wanted, started_);

    const FloatMode mode = current_float_mode();
    const int processor = sched_getcpu();
    for (int i = 0; i < helpers; ++i)
      workers_[i].post({task, context, i + 1, helpers + 1, count}, mode, processor);
    Share{task, context, 0, helpers + 1, count}.run();
    for (int i = helpers - 1; i >= 0; --i) workers_[i].take_over_if_unclaimed();
    for (int i = 0; i < helpers; ++i) workers_[i].await();
    is_busy_.store(false, std::memory_order_release);
  }

  // A fork copies none of the other threads, whatever they were doing.
  void forget_threads() {
    started_ = 0;
    is_busy_.store(false);
  }

 private:
  std::atomic<bool> is_busy_ = false;
  int started_ = 0;
  std::array<Worker, max_pool_threads - 1> workers_;
};

// Never destroyed, since its workers may run while the process exits.
ThreadPool& process_pool() {
  static ThreadPool* const pool = [] {
    auto* created = new ThreadPool;
    pthread_atfork(nullptr, nullptr, [] { process_pool().forget_threads(); });
    return created;
  }();
  return *pool;
}

}  // namespace

TaskRunner& thread_pool() { return process_pool(); }

}  // namespace kirsch::core
