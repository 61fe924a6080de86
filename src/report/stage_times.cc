#include "report/stage_times.h"

#include "report/units.h"

namespace kirsch::core {
namespace {

// With the other columns and the count of the rest, a row then fits in 110.
constexpr std::size_t most_name_columns = 60;

// The first name is always whole.
std::string list_first_names(const std::vector<std::string>& names) {
  std::string text = names.empty() ? "" : names[0];
  for (std::size_t n = 1; n < names.size(); ++n) {
    if (text.size() + 2 + names[n].size() > most_name_columns)
      return fmt::format("{} and {} more", text, names.size() - n);
    text += ", " + names[n];
  }
  return text;
}

}  // namespace

StageTime StageTimes::total() const {
  StageTime sum{.model_seconds = 0};
  for (const StageTime& stage : stages) {
    sum.seconds += stage.seconds;
    sum.model_seconds =
        stage.model_seconds < 0 || sum.model_seconds < 0 ? -1 : sum.model_seconds + stage.model_seconds;
  }
  return sum;
}

std::string print_stage_times(const StageTimes& times) {
  const StageTime total = times.total();
  std::string text;
  const auto add_line = [&](const auto&... cells) {
    text += fmt::format("{}{:>5}  {:>8}  {:>6}  {:>8}  {}", text.empty() ? "" : "\n", cells...);
    text.erase(text.find_last_not_of(' ') + 1);
  };
  const auto add_row = [&](const auto& label, const StageTime& stage) {
    add_line(label, print_seconds(stage.seconds),
             total.seconds > 0 ? fmt::format("{:.1f}%", 100 * stage.seconds / total.seconds) : "-",
             stage.model_seconds < 0 ? "-" : print_seconds(stage.model_seconds),
             list_first_names(stage.names));
  };
  add_line("stage", "measured", "share", "model", times.heading);
  for (std::size_t n = 0; n < times.stages.size(); ++n) add_row(n + 1, times.stages[n]);
  add_row("total", total);
  for (const std::string& note : times.notes) text += "\n" + note;
  return text;
}

}  // namespace kirsch::core
