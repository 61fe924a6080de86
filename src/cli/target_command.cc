#include "cli/commands.h"
#include "cli/output_files.h"
#include "cli/problem.h"
#include "cli/terminal.h"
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
  text += fmt::format("\n{:<26} {}\n", "fitted_on", name_of(target.fit));
  for (const auto& [name, value] : named_costs(target.core))
    text += fmt::format("{:<26} {:g}\n", name, value);
  return text;
}

}  // namespace

Outcome target_command(const Call& call) {
  const std::string action = call.words.empty() ? "show" : call.words[0];
  if (action != "show" && action != "calibrate") {
    misuse("`target` takes show or calibrate, not '{0}'; to choose a target, use --target {0}", action);
  }
  if (call.words.size() > 1)
    misuse("'{}' follows `target {}`; a file to write needs -o", call.words[1], action);
  Target target = target_of(call);
  const int threads = threads_of(call);
  const bool has_file = call.output_path.value_or("-") != "-";
  if (has_file) check_destinations({*call.output_path});

  std::string note;
  if (action == "calibrate") {
    ProgressBar bar;
    const Calibration calibration =
        calibrate(target, threads, call.budget_seconds.value_or(4),
                  [&](double fraction) { bar.show(fraction, "measuring this machine"); });
    target = calibration.target;
    note = fmt::format("\nMeasured at {:.2f} GHz.\n", calibration.cycles_per_second / 1e9);
  }
  std::string file = print_target_file(target);
  if (has_file) write_files({{*call.output_path, {file}}});
  const bool prints_file = !has_file && (call.output_path || action == "calibrate");
  const std::string text =
      prints_file ? file
                  : (target.is_toy() ? print_toy_target(target) : print_cpu_target(target, threads)) + note;
  file.pop_back();
  return {text, JsonText::verbatim(std::move(file))};
}

}  // namespace kirsch::core
