#include "schedule/search.h"

#include "schedule/searcher.h"

namespace kirsch::core {

Schedule search(const Schedule& schedule, const SearchOptions& options) {
  return schedule.with_root(Searcher(schedule, options).finish(schedule.root, Searcher::Holes::All));
}

Schedule apply_steps(const Schedule& schedule, const std::vector<Step>& steps, const SearchOptions& options) {
  if (steps.empty()) return schedule;
  Searcher searcher(schedule, options);
  return schedule.with_root(searcher.apply(schedule.root, schedule.call->names, steps));
}

}  // namespace kirsch::core
