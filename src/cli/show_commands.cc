// The commands that show a schedule, and run nothing.

#include <filesystem>

#include "cli/answer_summary.h"
#include "cli/commands.h"
#include "cli/output_files.h"
#include "cli/problem.h"
#include "cli/terminal.h"
#include "driver/dump.h"
#include "driver/emit_text.h"
#include "report/compact_table.h"
#include "report/page.h"
#include "report/remarks.h"
#include "report/units.h"
#include "report/wrap.h"
#include "schedule/table.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

// What the constants hold can change the schedule.
Problem problem_with_data(const Call& call) {
  Problem problem(call);
  if (!call.inputs.empty()) problem.load_data(Problem::Rest::Leave);
  return problem;
}

// Where -o leads, or nothing for standard output.
std::vector<std::string> destinations_of(const Call& call) {
  if (call.output_path.value_or("-") == "-") return {};
  const std::string& path = *call.output_path;
  std::vector<std::string> paths = {path};
  std::error_code ignored;
  if (call.verb == Verb::Emit && call.format == "c" && !std::filesystem::is_other(path, ignored) &&
      !path.starts_with("/dev/")) {
    if (path.ends_with(".h")) misuse("-o names the C file, and the header is written beside it");
    paths.push_back(std::filesystem::path(path).replace_extension(".h"));
  }
  for (const std::string& written : paths) {
    if (std::filesystem::equivalent(written, call.words[0], ignored)) {
      refuse("writing '{}' would overwrite the program", written);
    }
  }
  check_destinations(paths);
  return paths;
}

// Writes each text to its path or, with no paths, hands the first on under `key`.
Outcome deliver(const Answer& answer, const std::vector<std::string>& paths,
                const std::vector<std::string>& texts, std::string_view key) {
  if (paths.empty()) return {texts[0], answer_json(answer, {{key, texts[0]}})};
  std::vector<OutputFile> files;
  for (const std::string& path : paths) files.push_back({path, {texts[files.size()]}});
  write_files(files);
  return {"", answer_json(answer, {{"files", JsonText::list({paths.begin(), paths.end()})}})};
}

// A long chain would push the remarks off the screen. A short one is broken between steps, and still replays.
std::string fitted_chain(const Schedule& schedule, std::size_t columns) {
  constexpr std::size_t most_lines = 4;
  const std::vector<Step> steps = steps_of(schedule);
  std::vector<std::string> words;
  for (const Step& step : steps) words.push_back((words.empty() ? "Chain: " : ".") + print_step(step));
  const std::vector<std::string> lines = fill_lines(words, "", columns, 2);
  const auto fits = [&](const std::string& line) { return columns_of(line) <= columns; };
  if (lines.size() <= most_lines && std::ranges::all_of(lines, fits)) return join_lines(lines);
  return join_lines(
      wrap(fmt::format("The chain has {}; --wide prints it.", print_plural(std::ssize(steps), "step")),
           columns, 0));
}

// What follows the compact table of a schedule that has a cost.
std::string terminal_notes(const Problem& problem, const Answer& answer, i64 cycles, std::size_t columns) {
  const Schedule& schedule = answer.schedule;
  const std::string remarks =
      print_remarks(remarks_on(schedule, effort_of(schedule)), problem.statement_lines(), columns);
  const std::string total = fmt::format("{} cycles on {}; {}.", print_count(static_cast<double>(cycles)),
                                        print_machine(schedule), print_source(answer));
  return fmt::format("\n{}{}{}{}", remarks, remarks.empty() ? "" : "\n", fitted_chain(schedule, columns),
                     join_lines(wrap(total, columns, 0)));
}

}  // namespace

Outcome schedule_command(const Call& call) {
  const Problem problem = problem_with_data(call);
  const Answer answer = problem.answer();
  const Schedule& schedule = answer.schedule;
  const bool counts_cycles = schedule.target->abilities().counts_cycles;
  const std::size_t columns = counts_cycles && !call.wants_wide && !call.wants_json ? output_columns() : 0;
  Outcome outcome{columns != 0      ? print_compact_table(schedule, columns)
                  : call.wants_json ? ""
                                    : print_table(schedule),
                  answer_json(answer)};
  i64 cost = 0;
  try {
    cost = summarize(schedule).cost;
  } catch (const UnscheduledSpecError& error) {
    outcome.refusal = error.what();
    return outcome;
  }
  if (columns != 0) {
    outcome.text += terminal_notes(problem, answer, cost, columns);
  } else if (counts_cycles) {
    outcome.text += fmt::format("\nChain: {}\nFor {}; {}. Costs are in cycles, and memory in bytes.\n",
                                chain_of(schedule), print_machine(schedule), print_source(answer));
  }
  return outcome;
}

Outcome emit_command(const Call& call) {
  if (call.format == "c" && !call.inputs.empty()) {
    misuse("C takes its constants when it runs, through {}_pack, so --in has no use here", call.name);
  }
  const Problem problem = problem_with_data(call);
  const std::vector<std::string> paths = destinations_of(call);
  const Answer answer = problem.complete_answer();
  if (call.format == "passes") return deliver(answer, paths, {dump_passes(answer.schedule)}, "code");
  const Format format = call.format == "c" ? Format::C : call.format == "asm" ? Format::Asm : Format::Ir;
  std::vector<std::string> texts = {emit_text(answer.schedule, format, call.name)};
  if (paths.size() > 1) texts.push_back(emit_text(answer.schedule, Format::CHeader, call.name));
  return deliver(answer, paths, texts, "code");
}

Outcome explain_command(const Call& call) {
  const Problem problem = problem_with_data(call);
  if (!call.output_path)
    misuse("`explain` writes a web page: add -o report.html, or -o - for standard output");
  const std::vector<std::string> paths = destinations_of(call);
  const Answer answer = problem.complete_answer();
  const PageText text{problem.title(), problem.source(), problem.statement_lines()};
  return deliver(answer, paths, {explain_page(answer.schedule, text)}, "html");
}

}  // namespace kirsch::core
