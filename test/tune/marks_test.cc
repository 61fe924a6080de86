#include <gmock/gmock.h>

#include "code/bind.h"
#include "code/code_cache.h"
#include "runtime/thread_pool.h"
#include "schedule/stages.h"
#include "schedule/table.h"
#include "support/random.h"
#include "support/random_program.h"
#include "support/scheduled.h"
#include "support/sweep_program.h"
#include "target/host.h"
#include "tune/workload.h"

namespace kirsch::core {
namespace {

struct MarkRecorder final : TaskRunner {
  void run(int count, Task task, void* context) override {
    count < 0 ? stages.push_back(stage_marked_by(count)) : thread_pool().run(count, task, context);
  }
  std::vector<int> stages = {0};
};

std::string output_bytes(const Workload& workload) {
  std::string bytes;
  for (std::size_t number = 0; number < workload.graph().tensors.size(); ++number) {
    const TensorInfo& tensor = workload.graph().tensors[number];
    if (tensor.role != Role::Output || !is_dense(tensor.shape, tensor.layout)) continue;
    bytes.append(static_cast<const char*>(workload.addresses()[number]),
                 element_count(tensor.shape).typical() * bytes_of(tensor.type));
  }
  return bytes;
}

// Holds the marked code against the ordinary code, and returns the stages that it entered.
std::vector<int> run_with_marks(const Schedule& schedule) {
  Workload workload(*schedule.graph);
  workload.generate_inputs();
  const BoundSchedule ordinary(schedule, workload.addresses());
  bool fails_check = false;
  workload.spoil_outputs();
  try {
    ordinary();
  } catch (const Error&) {
    fails_check = true;
  }
  const std::string expected = output_bytes(workload);

  const Stages stages = stages_of(schedule);
  double cost = 0;
  for (const StageSummary& stage : stages.summaries) cost += stage.cost;
  EXPECT_NEAR(cost, static_cast<double>(summarize(schedule).cost), 1);
  workload.spoil_outputs();
  MarkRecorder recorder;
  const auto code =
      compile_module(lower_with_marks(schedule, stages.division), running_isa(*schedule.target));
  EXPECT_EQ(code->call(ordinary.parameters(), recorder).has_value(), fails_check);
  EXPECT_TRUE(fails_check || output_bytes(workload) == expected);
  EXPECT_EQ(std::ranges::adjacent_find(recorder.stages, std::greater_equal{}), recorder.stages.end());
  EXPECT_LT(recorder.stages.back(), std::ssize(stages.summaries));
  return recorder.stages;
}

TEST(Marks, ChangeNoResult) {
  const i64 count = (host_isa() == Isa::Avx2 || host_isa() == Isa::Avx512 ? 100 : 4) * test_scale();
  for (u64 seed = first_test_seed(); seed < first_test_seed() + count && !HasFailure(); ++seed) {
    const double dynamic_chance = seed % 3 == 0 ? 0.6 : 0;
    const std::string source = seed % 2 == 0 ? random_sweep_program(seed, dynamic_chance).source
                                             : random_program(seed, {.dynamic_chance = dynamic_chance});
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, source));
    for (const char* chain : {"search()", "complete()"})
      run_with_marks(scheduled(source, chain, host_target(host_isa()), 2));
  }
}

TEST(Marks, TellEqualLayersApartInBothBackEnds) {
  std::string source = "input h0: f32[8, 8]\nconst w: f32[8, 8]\n";
  for (int n = 1; n <= 6; ++n)
    source += fmt::format("let h{}[i, j] = sum[k](h{}[k, i] * w[k, j])\n", n, n - 1);
  source += "output y[i] = sum[j](h6[i, j])";
  for (const Isa isa : {host_isa(), Isa::Generic}) {
    const Schedule schedule = scheduled(source, R"(pipeline("h2", "h4", "h6").complete())", host_target(isa));
    EXPECT_THAT(run_with_marks(schedule), testing::ElementsAre(0, 1, 2, 3, 4, 5, 6));
    EXPECT_THAT(stages_of(schedule).summaries[4].statements, testing::ElementsAre("h5"));
  }
}

}  // namespace
}  // namespace kirsch::core
