#include "cli/answer_summary.h"
#include "cli/commands.h"
#include "cli/problem.h"
#include "code/bind.h"
#include "tune/time_stages.h"

namespace kirsch::core {
namespace {

JsonText model_seconds_json(const StageTime& stage) {
  return stage.model_seconds < 0 ? JsonText() : JsonText(stage.model_seconds);
}

}  // namespace

Outcome profile_command(const Call& call) {
  Problem problem(call);
  const Workload workload = problem.load_data(Problem::Rest::Generate);
  const Answer answer = problem.complete_answer();
  const BoundSchedule kernel(answer.schedule, workload.addresses());
  kernel();
  const StageTimes times =
      time_stages(answer.schedule, kernel.parameters(), call.budget_seconds.value_or(usual_profile_seconds));

  std::vector<JsonText> stages;
  for (const StageTime& stage : times.stages) {
    stages.push_back(
        JsonText::object({{"statements", JsonText::list({stage.names.begin(), stage.names.end()})},
                          {"seconds", stage.seconds},
                          {"model_seconds", model_seconds_json(stage)}}));
  }
  const StageTime total = times.total();
  return {fmt::format("{} on {}\n{}\n", problem.title(), print_machine(answer.schedule),
                      print_stage_times(times)),
          answer_json(answer, {{"seconds", total.seconds},
                               {"model_seconds", model_seconds_json(total)},
                               {"stages", JsonText::list(stages)}})};
}

}  // namespace kirsch::core
