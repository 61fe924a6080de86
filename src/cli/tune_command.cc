#include "cli/answer_summary.h"
#include "cli/commands.h"
#include "cli/problem.h"
#include "cli/terminal.h"
#include "report/units.h"
#include "tune/tune.h"

namespace kirsch::core {
namespace {

std::string print_candidates(const Tuning& tuning) {
  std::string text =
      fmt::format("  {:>4} {:>14} {:>10} {:>7}  chain\n", "rank", "model cycles", "time", "rounds");
  for (std::size_t n = 0; n < tuning.candidates.size(); ++n) {
    const Candidate& candidate = tuning.candidates[n];
    text += fmt::format("{} {:>4} {:>14} {:>10} {:>7}  {}\n", n == tuning.winner ? '*' : ' ', n + 1,
                        candidate.cost, print_seconds(candidate.seconds), candidate.rounds,
                        chain_of(candidate.schedule));
  }
  return text + "\n";
}

JsonText candidates_json(const Tuning& tuning) {
  std::vector<JsonText> items;
  for (const Candidate& candidate : tuning.candidates) {
    items.push_back(JsonText::object({{"schedule", chain_of(candidate.schedule)},
                                      {"cost", candidate.cost},
                                      {"seconds", candidate.seconds},
                                      {"rounds", candidate.rounds}}));
  }
  return JsonText::list(items);
}

KeptTuning tune_with_progress(Recipe recipe, const Schedule& start, TuneOptions options) {
  ProgressBar bar;
  bar.show(0, "searching");
  recipe.options.poll = DeferredInterrupts::check;
  options.progress = [&](const TuneProgress& progress) {
    bar.show(progress.fraction, fmt::format("{} of {} schedules, best {}", progress.timed,
                                            progress.candidates, print_seconds(progress.best_seconds)));
  };
  return tune_and_keep(recipe, start, std::move(options));
}

}  // namespace

Outcome tune_command(const Call& call) {
  Problem problem(call);
  const Workload workload = problem.load_data(Problem::Rest::Generate);
  const Schedule start = problem.start();
  if (!start.root->has_hole) refuse("--schedule leaves nothing to tune; take some steps off its end");
  Recipe recipe = problem.recipe();
  recipe.options.tune_seconds = call.budget_seconds.value_or(10);
  const auto [tuning, path] = tune_with_progress(
      std::move(recipe), start, {.addresses = {workload.addresses().begin(), workload.addresses().end()}});

  const std::string verdict =
      tuning.winner == 0
          ? "the search's own schedule was not beaten"
          : fmt::format("{}, {:.2f} times as fast (number {} by the model)", print_seconds(tuning.seconds),
                        tuning.untuned_seconds / tuning.seconds, tuning.winner + 1);
  const JsonText::Members more = {{"seconds", tuning.seconds},
                                  {"untuned_seconds", tuning.untuned_seconds},
                                  {"checked_elements", tuning.check.elements},
                                  {"stored", path.has_value()},
                                  {"candidates", call.wants_json ? candidates_json(tuning) : JsonText()}};
  return {fmt::format("{}{} on {}: timed {}\n"
                      "  results  {}\n"
                      "  untuned  {}\n"
                      "  tuned    {}\n"
                      "  chain    {}\n"
                      "  stored   {}\n",
                      call.is_verbose ? print_candidates(tuning) : "", problem.title(), print_machine(start),
                      print_plural(std::ssize(tuning.candidates), "schedule"), print_check(tuning.check),
                      print_seconds(tuning.untuned_seconds), verdict, chain_of(tuning.schedule()),
                      path ? "in " + *path : "no; to use it, give the chain to --schedule"),
          answer_json({tuning.schedule()}, more)};
}

}  // namespace kirsch::core
