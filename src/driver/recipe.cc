#include "driver/recipe.h"

#include <cmath>

#include "code/bind.h"
#include "math/limit_fusing.h"
#include "narrow/narrow.h"
#include "runtime/thread_pool.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

SearchOptions search_options_of(const Options& options) {
  return {.tile_sizes = options.tile_sizes == TileSizes::All ? SearchOptions::TileSizes::All
                                                             : SearchOptions::TileSizes::PowersOfTwo,
          .poll = options.poll};
}

std::optional<Store> impatient_store(const Recipe& recipe) {
  std::optional<Store> store = store_named(recipe.options.cache, recipe.warn);
  if (store) store->is_patient = false;
  return store;
}

Answer search_or_tune(const Recipe& recipe, const Schedule& start) {
  if (!start.root->has_hole) return {start};
  const Options& options = recipe.options;
  const std::optional<Store> store = impatient_store(recipe);
  const char* named = std::getenv("KIRSCH_CACHE");
  const bool keeps_searches =
      recipe.keeps_searches || !options.cache.empty() || (named != nullptr && *named != '\0');
  if (store && keeps_searches && options.tune_seconds == 0)
    return search_with_store(*store, start, search_options_of(options));
  if (std::optional<Schedule> tuned = store ? find_tuned(*store, start) : std::nullopt)
    return {*std::move(tuned), Answer::Source::Tuned};
  if (options.tune_seconds == 0) return search_without_store(start, search_options_of(options));
  return {tune_and_keep(recipe, start).tuning.schedule(), Answer::Source::Tuned};
}

Schedule first_hole(const Recipe& recipe, Graph graph, int threads) {
  if (recipe.options.math == Math::Strict) graph = limit_fusing_to_sums(std::move(graph));
  graph.is_fast = recipe.options.math == Math::Fast && recipe.target->abilities().has_caches;
  return unscheduled(std::move(graph), *recipe.target, threads);
}

// Such steps may name tensors and indices that these constants do not get.
bool is_for_other_constants(const std::vector<Step>& steps, const Schedule& schedule) {
  const std::size_t first = !steps.empty() && steps[0].name == "arrange" ? 1 : 0;
  if (steps.size() <= first || steps[first].name != "narrow" || steps[first].arguments.size() != 1 ||
      !schedule.root->children.empty())
    return false;
  const Impl hole =
      first == 0 ? as_compose(schedule).root : apply_steps(schedule, {steps[0]}, {}).root->children[0];
  const auto& [keyword, value] = steps[first].arguments[0];
  const i64* tag = std::get_if<i64>(&value);
  return keyword == "ranges" && tag != nullptr && hole->spec.is_compose() &&
         *tag != tag_of_ranges(hole->spec.operation->composition->graph);
}

}  // namespace

Math math_named(std::string_view name) {
  if (name == "fast") return Math::Fast;
  if (name != "default" && name != "strict") refuse("math is '{}'; it must be default, strict or fast", name);
  return name == "strict" ? Math::Strict : Math::Default;
}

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

std::optional<Store> store_named(const std::string& cache, std::function<void(const std::string&)> warn) {
  std::optional<std::string> path = store_path(cache);
  if (!path) return std::nullopt;
  if (!warn) warn = [](const std::string& /*warning*/) {};
  return Store{*std::move(path), std::move(warn), cache.empty()};
}

Answer take_steps(const Recipe& recipe, const Schedule& schedule, std::vector<Step> steps) {
  const bool ends_in_search = take_final_search(steps);
  Schedule start = schedule;
  try {
    start = apply_steps(schedule, steps, search_options_of(recipe.options));
  } catch (const Error&) {
    if (!is_for_other_constants(steps, schedule)) throw;
    return search_or_tune(recipe, schedule);
  }
  return ends_in_search ? search_or_tune(recipe, start) : Answer{std::move(start)};
}

Answer follow_recipe(const Recipe& recipe, Graph graph, int threads) {
  return take_steps(recipe, first_hole(recipe, std::move(graph), threads), recipe.steps);
}

Schedule for_any_constants(const Draft& draft) {
  if (tag_of_ranges(*draft.schedule.graph) == 0) return draft.schedule;
  Recipe recipe = draft.recipe;
  recipe.options.tune_seconds = 0;
  return follow_recipe(recipe, without_ranges(*draft.schedule.graph), draft.threads).schedule;
}

bool has_tuned_schedules(const Recipe& recipe) {
  const std::optional<Store> store = impatient_store(recipe);
  return store && has_tuned(*store);
}

bool is_tuned(const Recipe& recipe, Graph graph, int threads) {
  const std::optional<Store> store = impatient_store(recipe);
  return store && find_tuned(*store, start_of_search(recipe, std::move(graph), threads));
}

Schedule start_of_search(const Recipe& recipe, Graph graph, int threads) {
  std::vector<Step> steps = recipe.steps;
  take_final_search(steps);
  return apply_steps(first_hole(recipe, std::move(graph), threads), steps, search_options_of(recipe.options));
}

KeptTuning tune_and_keep(const Recipe& recipe, const Schedule& start, TuneOptions options) {
  options.budget_seconds = recipe.options.tune_seconds;
  options.search = search_options_of(recipe.options);
  KeptTuning kept{tune(start, bind_schedule, options)};
  std::optional<Store> store = store_named(recipe.options.cache, recipe.warn);
  if (!store) return kept;
  store->is_default = false;  // Unlike a search, tuning is worth a warning when it is lost.
  if (store_tuned(*store, start, kept.tuning.schedule(), kept.tuning.seconds)) kept.path = store->path;
  return kept;
}

}  // namespace kirsch::core
