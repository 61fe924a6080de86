#include "cli/answer_summary.h"
#include "cli/commands.h"
#include "cli/problem.h"
#include "code/bind.h"
#include "report/units.h"
#include "tune/benchmark.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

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

}  // namespace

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
  check.throw_if_wrong(schedule);

  const Demand demand = demand_of(problem.graph(), *schedule.target);
  const Cores cores{yardstick_isa(*schedule.target), schedule.root->spec.threads};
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

}  // namespace kirsch::core
