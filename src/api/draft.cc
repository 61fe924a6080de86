#include "api/draft.h"

#include "base/interrupts.h"

namespace kirsch::core {

kirsch::Impl start_impl(Recipe recipe) {
  const PollScope polling(recipe.options.poll);
  const int threads = recipe.threads();
  Schedule schedule = follow_recipe(recipe, declared_graph(*recipe.source), threads).schedule;
  return Internals::impl(
      std::make_shared<const Draft>(Draft{std::move(recipe), std::move(schedule), threads}));
}

kirsch::Impl extend_impl(const kirsch::Impl& impl, const std::vector<Step>& steps) {
  Draft draft = Internals::draft(impl);
  const PollScope polling(draft.recipe.options.poll);
  draft.schedule = take_steps(draft.recipe, draft.schedule, steps).schedule;
  draft.recipe.steps.insert(draft.recipe.steps.end(), steps.begin(), steps.end());
  return Internals::impl(std::make_shared<const Draft>(std::move(draft)));
}

kirsch::Node make_node(const Step& step, const std::vector<kirsch::Node>& children) {
  std::string chain = print_step(step);
  for (const kirsch::Node& child : children) {
    const std::string& steps = Internals::chain(child);
    if (&child != &children.back() && !steps.ends_with("leaf()")) {
      refuse("{}: each stage but the last must end in a Leaf, or the next one would fill its hole",
             step.name);
    }
    if (!steps.empty()) chain += "." + steps;
  }
  return Internals::node(std::move(chain));
}

}  // namespace kirsch::core
