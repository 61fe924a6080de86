#include "cli/answer_summary.h"

#include "report/units.h"
#include "schedule/table.h"
#include "steps/steps_of.h"

namespace kirsch::core {

JsonText answer_json(const Answer& answer, const JsonText::Members& more) {
  const Schedule& schedule = answer.schedule;
  JsonText::Members members;
  try {
    const Summary summary = summarize(schedule);
    members = {{"cost", summary.cost}, {"peak", JsonText::list({summary.peak.begin(), summary.peak.end()})}};
  } catch (const UnscheduledSpecError&) {
    members = {{"cost", {}}, {"peak", {}}};
  }
  members.insert(members.end(), {{"schedule", chain_of(schedule)},
                                 {"search_ms", 1000 * answer.search_seconds},
                                 {"cached", answer.source != Answer::Source::Search},
                                 {"tuned", answer.source == Answer::Source::Tuned},
                                 {"target", schedule.target->name},
                                 {"threads", schedule.root->spec.threads}});
  members.insert(members.end(), more.begin(), more.end());
  return JsonText::object(members);
}

std::string print_source(const Answer& answer) {
  if (answer.source == Answer::Source::Tuned) return "tuned, from the database";
  if (answer.source == Answer::Source::Stored) return "from the database";
  return answer.search_seconds > 0 ? "searched in " + print_seconds(answer.search_seconds) : "as given";
}

std::string print_machine(const Schedule& schedule) {
  return fmt::format("{}, {}", schedule.target->name, print_plural(schedule.root->spec.threads, "thread"));
}

std::string print_check(const Workload::Check& check) {
  if (check.elements == check.output_elements) {
    return fmt::format("right: all {} match the reference", print_plural(check.elements, "element"));
  }
  if (check.elements == 0) return "not checked: the reference interpreter would take too long";
  return fmt::format("right: {} of {} elements were checked against the reference", check.elements,
                     check.output_elements);
}

std::string chain_of(const Schedule& schedule) { return print_chain(steps_of(schedule)); }

}  // namespace kirsch::core
