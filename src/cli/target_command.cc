#include <fmt/ranges.h>

#include <cmath>

#include "cli/commands.h"
#include "cli/output_files.h"
#include "cli/problem.h"
#include "cli/terminal.h"
#include "fit/fit.h"
#include "report/units.h"
#include "target/target_file.h"
#include "tune/calibrate.h"

namespace kirsch::core {
namespace {

std::string print_toy_target(const Target& target) {
  std::string text = fmt::format("{}: a toy target, with lines of {}\n\n{:<10} {:>12} {:>12}\n", target.name,
                                 print_plural(target.line, "element"), "level", "elements", "coefficient");
  for (const Level& level : target.levels) {
    text += fmt::format("{:<10} {:>12} {:>12}\n", level.name,
                        level.capacity == 0 ? "unbounded" : std::to_string(level.capacity), level.line_cost);
  }
  return text;
}

std::string print_cpu_target(const Target& target, int threads) {
  std::string text = fmt::format("{}: {} registers of {} bytes, lines of {} bytes, {}\n\n", target.name,
                                 vector_registers_of(target.isa), vector_bytes_of(target.isa), target.line,
                                 print_plural(threads, "thread"));
  constexpr std::string_view row = "{:<6} {:>10} {:>6} {:>15} {:>14}\n";
  text += fmt::format(row, "level", "capacity", "ways", "cycles a line", "cycles a run");
  const auto unless_zero = [](double value) { return value == 0 ? "-" : print_number(value); };
  for (const Level& level : target.levels) {
    text += fmt::format(row, level.name,
                        level.capacity == 0 ? "unbounded" : print_bytes(static_cast<double>(level.capacity)),
                        unless_zero(level.ways), unless_zero(level.line_cost), unless_zero(level.run_cycles));
  }
  text += '\n';
  if (!target.features.empty())
    text += fmt::format("{:<26} {}\n", "features", fmt::join(target.features, " "));
  for (const CoreKind& kind : target.cores) {
    text += fmt::format("{:<26} {}, of {} each; {} to an l2 and {} to an l3\n", "cores", kind.count,
                        print_plural(kind.threads_per_core, "thread"), kind.cores_per_l2, kind.cores_per_l3);
  }
  text += fmt::format("{:<26} {}\n", "fitted_on", name_of(target.fit));
  for (const auto& [name, value] : named_costs(target.core))
    text += fmt::format("{:<26} {:g}\n", name, value);
  text += '\n';
  for (const WeightField& field : weight_fields)
    text += fmt::format("{:<26} {:g}\n", field.name, target.weights.*field.member);
  return text;
}

// Returns a note on what was measured.
std::string measure_machine(const Call& call, int threads, Target& target) {
  constexpr double usual_probing_seconds = 4;
  constexpr double usual_fitting_seconds = 300;
  constexpr double probing_share = 0.03;
  const double seconds =
      call.budget_seconds.value_or(call.wants_fit ? usual_fitting_seconds : usual_probing_seconds);
  const double share = call.wants_fit ? probing_share : 1;
  ProgressBar bar;
  const Calibration calibration = calibrate(target, threads, share * seconds, [&](double fraction) {
    bar.show(share * fraction, "measuring this machine");
  });
  target = calibration.target;
  std::string note = fmt::format("\nMeasured at {:.2f} GHz.\n", calibration.cycles_per_second / 1e9);
  if (!call.wants_fit) return note;
  const Fitting fitting = fit_to_machine(
      target, {(1 - share) * seconds, threads, calibration.cycles_per_second, [&](double fraction) {
                 bar.show(std::lerp(share, 1, fraction), "timing schedules, and fitting to them");
               }});
  const auto regret_of = [&](const Target& priced) {
    return 100 * score_of(log_costs(priced, fitting.problems), fitting.problems).mean_regret;
  };
  note += fmt::format(
      "Fitted to {}, on which the model's picks run {:.1f}% longer than the fastest timed; before, "
      "{:.1f}%.\n",
      print_plural(std::ssize(fitting.problems), "problem"), regret_of(fitting.target), regret_of(target));
  target = fitting.target;
  return note;
}

}  // namespace

Outcome target_command(const Call& call) {
  const std::string action = call.words.empty() ? "show" : call.words[0];
  if (action != "show" && action != "calibrate") {
    misuse("`target` takes show or calibrate, not '{0}'; to choose a target, use --target {0}", action);
  }
  if (call.words.size() > 1)
    misuse("'{}' follows `target {}`; a file to write needs -o", call.words[1], action);
  if (call.wants_fit && action != "calibrate") misuse("--fit is for `target calibrate`");
  Target target = target_of(call);
  const int threads = threads_of(call);
  const bool has_file = call.output_path.value_or("-") != "-";
  if (has_file) check_destinations({*call.output_path});

  std::string note;
  if (action == "calibrate") note = measure_machine(call, threads, target);
  std::string file = print_target_file(target);
  if (has_file) write_files({{*call.output_path, {file}}});
  const bool prints_file = !has_file && (call.output_path || action == "calibrate");
  const std::string text = prints_file ? file
                                       : (target.model == Model::Toy ? print_toy_target(target)
                                                                     : print_cpu_target(target, threads)) +
                                             note;
  file.pop_back();
  return {text, JsonText::verbatim(std::move(file))};
}

}  // namespace kirsch::core
