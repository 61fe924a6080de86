#include <gmock/gmock.h>

#include "front/kir.h"
#include "road/road.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "support/examples.h"
#include "target/thread_speeds.h"

namespace kirsch::core {
namespace {

// Cheap forks make the search share out small problems, finely and with shared packs.
template <decltype(&random_trial) Make>
Trial on_many_threads(u64 seed, Scheduling scheduling, double dynamic_chance) {
  Trial trial = Make(seed, scheduling, dynamic_chance);
  trial.threads = std::array{3, 16, 61}.at(seed % 3);
  trial.has_tiny_caches = true;
  return trial;
}

TEST_F(Road, RandomProgramsOnManyThreads) {
  run_random_trials(Scheduling::Searched, 90, 0.2, on_many_threads<random_trial>);
  run_random_trials(Scheduling::Random, 90, 0.2, on_many_threads<random_trial>);
  run_random_trials(Scheduling::Searched, 30, 0, on_many_threads<random_narrow_trial>);
  run_random_trials(Scheduling::Searched, 30, 0, on_many_threads<random_sweep_trial>);
}

std::string matmul_of(i64 side) {
  return fmt::format(
      "input a: f32[{0}, {0}]\ninput b: f32[{0}, {0}]\noutput y[m, n] = sum[k](a[m, k] * b[k, n])", side);
}

TEST_F(Road, ThreadsShareAPackAndTakeEachOthersTiles) {
  for (const int threads : {3, 16, 61}) {
    expect_right(
        {.source = matmul_of(70),
         .chain =
             R"(move("b", "l3", layout=panels(n=8)).tile(m=5, n=8, parallel=True, threads=16).move("a", "l1").search())",
         .threads = threads});
  }
}

Target with_cores(std::vector<CoreKind> cores) {
  Target target = typical_target(Isa::Avx512);
  target.cores = std::move(cores);
  return target;
}

double cost_on(const std::string& source, const Target& target, int threads) {
  return summarize(search(unscheduled(KirProgram(source).elaborate(), target, threads))).cost;
}

TEST(Threads, OneMoreNeverCostsMore) {
  const Target hybrid = with_cores({{.count = 4, .threads_per_core = 2}, {.count = 8}});
  for (const std::string& source :
       {matmul_of(96), matmul_of(1000), example_source("softmax"), example_source("attention")}) {
    for (const Target& target : {with_cores({{.count = 16}}), hybrid}) {
      double before = cost_on(source, target, 1);
      for (int threads = 2; threads <= 16; ++threads) {
        const double cost = cost_on(source, target, threads);
        EXPECT_LE(cost, std::exchange(before, cost)) << threads << " threads\n" << source;
      }
    }
  }
}

TEST(Threads, ALargeMatmulScalesInTheModel) {
  const Target target = with_cores({{.count = 64}});
  EXPECT_GT(cost_on(matmul_of(2048), target, 1) / cost_on(matmul_of(2048), target, 64), 0.75 * 64);
}

TEST(Threads, SiblingsAndSlowCoresDoLess) {
  Target target = with_cores({{.count = 2, .threads_per_core = 2}, {.count = 2}});
  target.core.shared_core_speed = 1.25;
  target.core.slow_core_speed = 0.5;
  EXPECT_DOUBLE_EQ(rounds_of_tiles(7, 2, target), 4);
  EXPECT_DOUBLE_EQ(rounds_of_tiles(12, 4, target), 4);
  EXPECT_DOUBLE_EQ(rounds_of_tiles(28, 6, target), 8);
  // No such machine has this many.
  EXPECT_DOUBLE_EQ(rounds_of_tiles(28, 7, target), 4);
}

TEST(Threads, ACountNeedsAParallelLoop) {
  const Schedule start = unscheduled(KirProgram(matmul_of(64)).elaborate(), typical_target(Isa::Avx2), 8);
  const std::string chain = "tile(m=4, parallel=True, threads=3)";
  EXPECT_EQ(print_chain(steps_of(apply_steps(start, parse_chain(chain)))), chain);
  EXPECT_THAT([&] { apply_steps(start, parse_chain("tile(m=4, threads=3)")); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("threads= goes with parallel=True")));
}

}  // namespace
}  // namespace kirsch::core
