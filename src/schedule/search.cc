#include "schedule/search.h"

#include "cpu/space/arrange_choices.h"
#include "cpu/space/sweep_choices.h"
#include "narrow/narrow.h"
#include "schedule/searcher.h"

namespace kirsch::core {
namespace {

bool takes_graph(const Step& step) {
  return step.name == "arrange" || step.name == "narrow" || step.name == "expose" ||
         step.name == "winograd" || sweep_named(step.name);
}

}  // namespace

Schedule ready_for_search(const Schedule& schedule) {
  const bool is_rewritten =
      schedule.root->has_hole && (is_worth_narrowing(*schedule.graph, *schedule.target) ||
                                  is_worth_exposing(*schedule.graph, *schedule.target) ||
                                  is_worth_arranging(*schedule.graph, *schedule.target));
  return is_rewritten ? as_compose(schedule) : schedule;
}

Schedule search(const Schedule& schedule, const SearchOptions& options) {
  const Schedule start = ready_for_search(schedule);
  return start.with_root(Searcher(start, options).finish(start.root, Searcher::Holes::All));
}

Schedule apply_steps(const Schedule& schedule, const std::vector<Step>& steps, const SearchOptions& options) {
  if (steps.empty()) return schedule;
  const Schedule start = takes_graph(steps[0])       ? as_compose(schedule)
                         : steps[0].name == "search" ? ready_for_search(schedule)
                                                     : schedule;
  return start.with_root(Searcher(start, options).apply(start.root, start.call->names, steps));
}

}  // namespace kirsch::core
