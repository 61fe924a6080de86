#include "schedule/searcher.h"

#include <algorithm>

#include "impl/describe.h"
#include "schedule/machine.h"
#include "steps/apply.h"

namespace kirsch::core {

Searcher::Searcher(const Schedule& start, const SearchOptions& options)
    : target_(*start.target),
      model_(make_cost_model(target_)),
      space_(make_search_space(target_, options)),
      engine_(*model_, *space_, options),
      root_residences_(model_->first_residences(start)) {
  for (int level = 0; level < target_.last_level(); ++level)
    capacities_.at(level) = target_.levels[level].capacity;
}

Impl Searcher::finish(const Impl& root, Holes holes, const Engine::BuildOptions& options) {
  Walk walk{holes, options, {}};
  return finish(root, root_residences_, capacities_, walk);
}

Impl Searcher::apply(Impl root, const Names& names, std::span<const Step> steps) {
  const auto fills_all = [](const Step& step) { return step.name == "search" || step.name == "complete"; };
  for (auto first = steps.begin();;) {
    const auto last = std::find_if(first, steps.end(), fills_all);
    root = apply_to_holes(root, names, {first, last}, target_);
    if (last == steps.end()) return finish(root, Holes::Helpers);
    if (!last->arguments.empty()) refuse("{}: it takes no arguments", last->name);
    root = last->name == "search"
               ? finish(root, Holes::All)
               : fill_holes(root, [&](const Spec& spec) { return complete(spec, target_); });
    first = last + 1;
  }
}

Impl Searcher::best(const State& state, const Engine::BuildOptions& options) {
  if (Impl impl = engine_.build(state, options)) return impl;
  throw UnscheduledSpecError(fmt::format("search: no schedule of {} fits the {} {} that are free at level 0",
                                         describe(state.spec, target_), state.limits[0], target_.unit()));
}

Impl Searcher::finish(const Impl& impl, const Residences& residences, const Amounts& limits, Walk& walk) {
  if (!impl->has_open_helper && !(impl->has_hole && walk.holes == Holes::All)) return impl;
  Impl& finished = walk.finished[impl][{residences, limits}];
  // A Compose's nodes hold its tensors' names, which its identity leaves out.
  if (finished && !impl->spec.is_compose()) return finished;
  if (const auto* hole = std::get_if<Hole>(&impl->node)) {
    // A step that overfills a level still runs, so its copy may take all of it.
    return finished = hole->is_helper
                          ? best({impl->spec, residences, capacities_, {.flags = Form::Helper}}, {})
                          : best({impl->spec, residences, limits, {}}, walk.options);
  }
  std::vector<Residences> inner(impl->children.size());
  model_->settle(impl->spec, residences, expansion_of(*impl, target_), inner);
  std::vector<Amounts> left(impl->children.size());
  amounts_held(impl->node, left);
  std::vector<Impl> children;
  for (std::size_t child = 0; child < left.size(); ++child) {
    for (int level = 0; level < max_levels; ++level)
      left[child].at(level) = std::max<i64>(limits.at(level) - left[child].at(level), 0);
    children.push_back(finish(impl->children[child], inner[child], left[child], walk));
  }
  return finished = make_impl(impl->spec, impl->node, std::move(children));
}

}  // namespace kirsch::core
