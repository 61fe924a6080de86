// Fits the CPU cost model, and judges it. docs/fitting.md is the manual.

#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>
#include <map>
#include <ranges>

#include "fit/fit.h"
#include "fit/solver.h"
#include "fit_costs/regret.h"
#include "runtime/thread_pool.h"
#include "steps/steps_of.h"
#include "target/host.h"
#include "target/target_file.h"
#include "tune/calibrate.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

struct Arguments {
  std::string target = "host";
  std::string from;
  std::string timings;
  double seconds = 1200;
  int count = 60;
  u64 seed = 0;
  std::vector<ProblemKind> kinds;
};

// The caches of `machine`, and nothing that was ever fitted.
Target unfitted_like(const Target& machine) {
  Target target = unfitted_target(machine.isa, machine.fit);
  target.name = name_of(machine.fit);
  for (int level = l1_level; level <= l3_level; ++level) {
    target.levels[level].capacity = machine.levels[level].capacity;
    target.levels[level].ways = machine.levels[level].ways;
  }
  return target;
}

double clock_rate(const Target& target) {
  return calibrate(target, 1, 1, [](double /*fraction*/) {}).cycles_per_second;
}

void save_timings(const std::string& path, const Timings& timings) {
  std::ofstream file(path);
  write_timings(file, timings);
  if (!file.flush()) refuse("cannot write '{}'", path);
}

std::string print_score(const Score& score) {
  return fmt::format("regret {:5.2f}% (worst {:3.0f}%), spread {:5.2f}%", 100 * score.mean_regret,
                     100 * score.worst_regret, 100 * score.spread);
}

void print_fitted(const Target& target, std::span<const TimedProblem> problems) {
  const std::vector<double> costs = log_costs(target, problems);
  fmt::print(stderr, "On the {} schedules of {} problems: {}\n", costs.size(), problems.size(),
             print_score(score_of(costs, problems)));
  fmt::print("{}", print_target_file(target));
}

void time_and_fit(const Arguments& arguments) {
  const Target start =
      arguments.from.empty() ? unfitted_like(host_target(host_isa())) : load_target(arguments.from);
  const double cycles_per_second = clock_rate(start);
  const Fitting fitting = fit_to_machine(start, {.seconds = arguments.seconds,
                                                 .threads = default_thread_count(),
                                                 .cycles_per_second = cycles_per_second,
                                                 .kinds = arguments.kinds,
                                                 .first_seed = arguments.seed << 16});
  save_timings(arguments.timings, {fitting.target, cycles_per_second, fitting.problems});
  print_fitted(fitting.target, fitting.problems);
}

void refit(const Arguments& arguments) {
  const Timings timings = read_timings(std::cin);
  const Target start = unfitted_like(timings.target);
  print_fitted(
      fit_parameters(
          arguments.from.empty() ? start : load_target(arguments.from), start, timings.problems,
          {.cycles_per_second = timings.cycles_per_second,
           .may_go_on = [&, end = now_seconds() + arguments.seconds] { return now_seconds() < end; }}),
      timings.problems);
}

void judge_regret(const Arguments& arguments) {
  const Target target = load_target(arguments.target);
  const std::vector<TimedProblem> problems =
      report_regret(target, arguments.count, arguments.seed, default_thread_count());
  if (!arguments.timings.empty()) save_timings(arguments.timings, {target, clock_rate(target), problems});
}

void judge_score(const Arguments& arguments) {
  const Timings timings = read_timings(std::cin);
  fmt::print("{}\n", print_score(score_of(log_costs(load_target(arguments.target), timings.problems),
                                          timings.problems)));
}

// Where to look for what the model lacks.
void list_misses(const Arguments& arguments) {
  const Timings timings = read_timings(std::cin);
  const Target target = load_target(arguments.target);
  std::multimap<double, std::string, std::greater<>> misses;
  for (const TimedProblem& timed : timings.problems) {
    const std::vector<double> costs = log_costs(target, {&timed, 1});
    const auto print_row = [&](std::string_view label, std::size_t number) {
      return fmt::format("{:<8} {:>10.0f} cycles, priced at {:>10.0f}: {}\n", label,
                         timed.seconds[number] * timings.cycles_per_second, std::exp(costs[number]),
                         print_chain(steps_of(timed.schedules[number])));
    };
    const double regret = score_of(costs, {&timed, 1}).worst_regret;
    misses.emplace(regret, fmt::format("{:.0f}% with threads={}\n{}{}{}\n", 100 * regret,
                                       timed.problem.threads, timed.problem.source,
                                       print_row("cheapest", std::ranges::min_element(costs) - costs.begin()),
                                       print_row("fastest", std::ranges::min_element(timed.seconds) -
                                                                timed.seconds.begin())));
  }
  for (const auto& [regret, text] : misses | std::views::take(arguments.count)) fmt::print("{}", text);
}

void judge_terms(const Arguments& arguments) {
  const Timings timings = read_timings(std::cin);
  const Target fitted = load_target(arguments.target);
  const auto print_row = [&](std::string_view name, const Target& target) {
    fmt::print("{:<34} {}\n", name,
               print_score(score_of(log_costs(target, timings.problems), timings.problems)));
  };
  print_row("all terms", fitted);
  for (const WeightField& field : weight_fields) {
    Target without = fitted;
    without.weights.*field.member = field.low;
    print_row(fmt::format("without {}", field.name), without);
  }
}

}  // namespace
}  // namespace kirsch::core

int main(int count, char** words) try {
  using namespace kirsch::core;
  Arguments arguments;
  CLI::App app("Fits Kirsch's CPU cost model, and judges it.");
  app.require_subcommand(1);

  CLI::App* const time = app.add_subcommand("time", "Time schedules here, fit, and print the target file");
  time->add_option("--seconds", arguments.seconds, "How long to take")->check(CLI::PositiveNumber);
  time->add_option("--timings", arguments.timings, "Where to keep the timings")->required();
  time->add_option("--from", arguments.from, "A target to start from, in place of nothing");
  time->add_option("--seed", arguments.seed, "Which problems")->check(CLI::Range(0, 65535));
  const std::map<std::string, ProblemKind> kinds = {{"matmul", ProblemKind::Matmul},
                                                    {"convolution", ProblemKind::Convolution},
                                                    {"einsum", ProblemKind::Einsum},
                                                    {"reduction", ProblemKind::Reduction},
                                                    {"elementwise", ProblemKind::Elementwise},
                                                    {"stages", ProblemKind::Stages},
                                                    {"large", ProblemKind::Large}};
  time->add_option("--kinds", arguments.kinds, "The kinds of problem, in place of the usual mix")
      ->delimiter(',')
      ->transform(CLI::CheckedTransformer(kinds));
  time->callback([&] { time_and_fit(arguments); });

  CLI::App* const again =
      app.add_subcommand("refit", "Fit to the timings on standard input, and print the target file");
  again->add_option("--from", arguments.from, "A target to start from, in place of nothing");
  again->add_option("--seconds", arguments.seconds, "The longest to take")->check(CLI::PositiveNumber);
  again->callback([&] { refit(arguments); });

  CLI::App* const regret =
      app.add_subcommand("regret", "Time a target's answers on unseen problems, against the wide space's");
  regret->add_option("--target", arguments.target, "A target's name or file");
  regret->add_option("--count", arguments.count, "How many problems")->check(CLI::Range(1, 65535));
  regret->add_option("--seed", arguments.seed, "Which problems");
  regret->add_option("--timings", arguments.timings, "Where to keep the timings");
  regret->callback([&] { judge_regret(arguments); });

  CLI::App* const score = app.add_subcommand("score", "Score a target on the timings on standard input");
  score->add_option("--target", arguments.target, "A target's name or file");
  score->callback([&] { judge_score(arguments); });

  CLI::App* const terms = app.add_subcommand("terms", "The same, without each weight in turn");
  terms->add_option("--target", arguments.target, "A target's name or file");
  terms->callback([&] { judge_terms(arguments); });

  CLI::App* const misses = app.add_subcommand("misses", "List those of the problems that it ranks worst");
  misses->add_option("--target", arguments.target, "A target's name or file");
  misses->add_option("--count", arguments.count, "How many problems")->check(CLI::Range(1, 65535));
  misses->callback([&] { list_misses(arguments); });

  CLI11_PARSE(app, count, words);
} catch (const std::exception& error) {
  fmt::print(stderr, "kirsch_fit: {}\n", error.what());
  return 1;
}
