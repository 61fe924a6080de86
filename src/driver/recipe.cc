#include "driver/recipe.h"

#include <cmath>

#include "code/bind.h"
#include "driver/answers.h"
#include "runtime/thread_pool.h"
#include "target/target_file.h"
#include "tune/tune.h"

namespace kirsch::core {
namespace {

SearchOptions search_options_of(const Options& options) {
  return {.tile_sizes = options.tile_sizes == TileSizes::All ? SearchOptions::TileSizes::All
                                                             : SearchOptions::TileSizes::PowersOfTwo,
          .poll = options.poll};
}

// The operator `search`, with the database and the tuner.
Schedule search_or_tune(const Schedule& start, const Options& options) {
  if (!start.root->has_hole) return start;
  const SearchOptions search_options = search_options_of(options);
  std::optional<Store> store;
  if (options.cache != "off") {
    if (auto path = options.cache.empty() ? default_store_path() : options.cache) {
      store = Store{std::move(*path), [](const std::string& /*warning*/) {}};
    }
  }
  const char* named = std::getenv("KIRSCH_CACHE");
  const bool keeps_searches = store && (!options.cache.empty() || (named != nullptr && *named != '\0'));
  if (keeps_searches && options.tune_seconds == 0)
    return search_with_store(*store, start, search_options).schedule;
  if (store) {
    if (std::optional<Schedule> tuned = find_tuned(*store, start)) return *tuned;
  }
  if (options.tune_seconds == 0) return search(start, search_options);
  const Tuning tuning =
      tune(start, bind_schedule, {.budget_seconds = options.tune_seconds, .search = search_options});
  if (store) store_tuned(*store, start, tuning.schedule(), tuning.seconds);
  return tuning.schedule();
}

}  // namespace

Recipe Recipe::or_search() && {
  if (steps.empty()) steps.push_back({"search", {}});
  return std::move(*this);
}

Recipe make_recipe(std::shared_ptr<const Source> source, Options options, std::optional<Target> target) {
  if (options.threads < 0 || options.threads > max_pool_threads) {
    refuse("threads is {}; it must be from 1 to {}", options.threads, max_pool_threads);
  }
  if (!std::isfinite(options.tune_seconds) || options.tune_seconds < 0) {
    refuse("the time to tune is {}; it must be a number of seconds", options.tune_seconds);
  }
  std::vector<Step> steps;
  if (!options.schedule.empty()) steps = parse_chain(std::exchange(options.schedule, {}));
  auto shared = std::make_shared<const Target>(target ? std::move(*target) : load_target(options.target));
  return {std::move(source), std::move(options), std::move(shared), std::move(steps)};
}

Schedule take_steps(const Recipe& recipe, Schedule schedule, std::vector<Step> steps) {
  const Options& options = recipe.options;
  const bool ends_in_search = take_final_search(steps);
  schedule = apply_steps(std::move(schedule), steps, search_options_of(options));
  return ends_in_search ? search_or_tune(schedule, options) : schedule;
}

Schedule follow_recipe(const Recipe& recipe, Graph graph, int threads) {
  return take_steps(recipe, unscheduled(std::move(graph), *recipe.target, threads), recipe.steps);
}

}  // namespace kirsch::core
