// The commands that run a kernel.

#include <list>
#include <stdexcept>

#include "api/bind.h"
#include "cli/answer_summary.h"
#include "cli/commands.h"
#include "cli/npy.h"
#include "cli/output_files.h"
#include "cli/problem.h"
#include "cli/terminal.h"
#include "report/units.h"
#include "target/host.h"
#include "tune/benchmark.h"
#include "tune/timer.h"
#include "tune/tune.h"

namespace kirsch::core {
namespace {

std::string print_check(const Workload::Check& check) {
  if (check.elements == check.output_elements) {
    return fmt::format("right: all {} match the reference", print_plural(check.elements, "element"));
  }
  if (check.elements == 0) return "not checked: the reference interpreter would take too long";
  return fmt::format("right: {} of {} elements were checked against the reference", check.elements,
                     check.output_elements);
}

std::string print_speed(const Demand& demand, const Benchmark& result) {
  if (demand.bytes() == 0) return "none: the program has nothing to do";
  const bool is_arithmetic = result.arithmetic_share >= result.memory_share;
  const double rate = (is_arithmetic ? demand.operations : demand.bytes()) / result.seconds / 1e9;
  const double share = std::max(result.arithmetic_share, result.memory_share);
  const std::string_view unit = !is_arithmetic ? "GB/s" : demand.is_integer ? "GOP/s" : "GFLOP/s";
  return fmt::format("{} {}, {:.0f}% of this machine's {} ({} {})", print_number(rate), unit, 100 * share,
                     is_arithmetic ? "peak" : "bandwidth over " + print_bytes(demand.bytes()),
                     print_number(rate / share), unit);
}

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

Tuning tune_with_progress(const Schedule& start, TuneOptions options) {
  ProgressBar bar;
  bar.show(0, "searching");
  options.search.poll = DeferredInterrupts::check;
  options.progress = [&](const TuneProgress& progress) {
    bar.show(progress.fraction, fmt::format("{} of {} schedules, best {}", progress.timed,
                                            progress.candidates, print_seconds(progress.best_seconds)));
  };
  return tune(start, bind_schedule, options);
}

}  // namespace

Outcome run_command(const Call& call) {
  Problem problem(call);
  const std::vector<TensorInfo>& tensors = problem.graph().tensors;
  std::vector<int> outputs;
  std::vector<std::string> paths;
  for (const auto& [name, path] : call.outputs) {
    outputs.push_back(problem.tensor_named(name, "--out", {Role::Output}));
    paths.push_back(path);
  }
  const Workload workload = problem.load_data(Problem::Rest::Refuse);
  if (const auto first = std::ranges::find(tensors, Role::Output, &TensorInfo::role);
      outputs.empty() && first != tensors.end()) {
    misuse("say where a result goes: --out {}=FILE.npy", first->name);
  }
  check_destinations(paths);
  const Answer answer = problem.complete_answer();
  bind_schedule(answer.schedule, workload.addresses())();

  std::list<std::string> bytes;
  std::vector<OutputFile> files;
  for (const int tensor : outputs) {
    const std::string& header = bytes.emplace_back(npy_header_for(tensors[tensor]));
    files.push_back(
        {paths[files.size()],
         {header, npy_data_of(tensors[tensor], workload.addresses()[tensor], bytes.emplace_back())}});
  }
  write_files(files);
  return {"", answer_json(answer, {{"files", JsonText::list({paths.begin(), paths.end()})}})};
}

Outcome bench_command(const Call& call) {
  Problem problem(call);
  Workload workload = problem.load_data(Problem::Rest::Generate);
  const Answer answer = problem.complete_answer();
  const Schedule& schedule = answer.schedule;
  const double compile_start = now_seconds();
  const std::function<void()> kernel = bind_schedule(schedule, workload.addresses());
  const double compile_seconds = now_seconds() - compile_start;

  const double seconds = call.budget_seconds.value_or(0.5);
  workload.spoil_outputs();
  kernel();
  const Workload::Check check = workload.check_outputs(std::clamp(seconds / 4, 0.02, 2.0));
  if (check.mismatch) {
    throw std::logic_error(fmt::format("internal error in Kirsch: a wrong result ({}) from the schedule {}",
                                       *check.mismatch, chain_of(schedule)));
  }

  const Demand demand = demand_of(problem.graph());
  const Cores cores{schedule.target->is_toy() ? host_isa() : schedule.target->isa,
                    schedule.root->spec.threads};
  const Benchmark result = benchmark(kernel, demand, cores, seconds);
  return {fmt::format("{} on {}\n"
                      "  schedule  {}; compiled in {}\n"
                      "  result    {}\n"
                      "  time      {} (median of {}; best {})\n"
                      "  speed     {}\n",
                      problem.title(), print_machine(schedule), print_source(answer),
                      print_seconds(compile_seconds), print_check(check), print_seconds(result.seconds),
                      print_plural(result.rounds, "round"), print_seconds(result.best_seconds),
                      print_speed(demand, result)),
          answer_json(answer,
                      {{"compile_ms", 1000 * compile_seconds},
                       {"checked_elements", check.elements},
                       {"seconds", result.seconds},
                       {"best_seconds", result.best_seconds},
                       {"gflops", demand.operations / result.seconds / 1e9},
                       {"gbps", demand.bytes() / result.seconds / 1e9},
                       {"limit", result.arithmetic_share >= result.memory_share ? "arithmetic" : "memory"},
                       {"share", std::max(result.arithmetic_share, result.memory_share)}})};
}

Outcome tune_command(const Call& call) {
  Problem problem(call);
  const Workload workload = problem.load_data(Problem::Rest::Generate);
  const Schedule start = problem.start();
  if (!start.root->has_hole) refuse("--schedule leaves nothing to tune; take some steps off its end");
  const TuneOptions options{.budget_seconds = call.budget_seconds.value_or(10),
                            .search = search_options_of(call),
                            .addresses = {workload.addresses().begin(), workload.addresses().end()}};
  const Tuning tuning = tune_with_progress(start, options);

  std::optional<Store> store = store_of(call);
  if (store) store->is_default = false;  // Unlike a search, tuning is worth a warning when it is lost.
  const bool is_stored = store && store_tuned(*store, start, tuning.schedule(), tuning.seconds);
  const std::string verdict =
      tuning.winner == 0
          ? "the search's own schedule was not beaten"
          : fmt::format("{}, {:.2f} times as fast (number {} by the model)", print_seconds(tuning.seconds),
                        tuning.untuned_seconds / tuning.seconds, tuning.winner + 1);
  const JsonText::Members more = {{"seconds", tuning.seconds},
                                  {"untuned_seconds", tuning.untuned_seconds},
                                  {"stored", is_stored},
                                  {"candidates", call.wants_json ? candidates_json(tuning) : JsonText()}};
  return {fmt::format("{}{} on {}: timed {}\n"
                      "  untuned  {}\n"
                      "  tuned    {}\n"
                      "  chain    {}\n"
                      "  stored   {}\n",
                      call.is_verbose ? print_candidates(tuning) : "", problem.title(), print_machine(start),
                      print_plural(std::ssize(tuning.candidates), "schedule"),
                      print_seconds(tuning.untuned_seconds), verdict, chain_of(tuning.schedule()),
                      is_stored ? "in " + store->path : "no; to use it, give the chain to --schedule"),
          answer_json({tuning.schedule()}, more)};
}

}  // namespace kirsch::core
