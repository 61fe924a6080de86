#include "schedule/search.h"

#include "narrow/narrow.h"
#include "schedule/searcher.h"

namespace kirsch::core {

Schedule ready_for_search(const Schedule& schedule) {
  const bool is_narrow = schedule.root->has_hole && is_worth_narrowing(*schedule.graph, *schedule.target);
  return is_narrow ? as_compose(schedule) : schedule;
}

Schedule search(const Schedule& schedule, const SearchOptions& options) {
  const Schedule start = ready_for_search(schedule);
  return start.with_root(Searcher(start, options).finish(start.root, Searcher::Holes::All));
}

Schedule apply_steps(const Schedule& schedule, const std::vector<Step>& steps, const SearchOptions& options) {
  if (steps.empty()) return schedule;
  const Schedule start = steps[0].name == "narrow"   ? as_compose(schedule)
                         : steps[0].name == "search" ? ready_for_search(schedule)
                                                     : schedule;
  return start.with_root(Searcher(start, options).apply(start.root, start.call->names, steps));
}

}  // namespace kirsch::core
