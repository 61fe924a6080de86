#pragma once

#include <kirsch/kernel.hpp>

#include "driver/answers.h"
#include "driver/source.h"
#include "impl/schedule.h"
#include "steps/chain.h"
#include "tune/tune.h"

namespace kirsch::core {

// How to schedule a program at any shapes and strides. This is the one road from a Graph to its schedule, for
// the APIs and the command line alike.
struct Recipe {
  std::shared_ptr<const Source> source;  // Null for a program that is given only as a Graph.
  Options options;                       // Its `schedule` is empty.
  std::shared_ptr<const Target> target;
  std::vector<Step> steps;  // As the user gave them, `search` included.

  // Whether the default database keeps searched answers too, and not only tuned ones. A named one always
  // does.
  bool keeps_searches = false;
  // Tensors of these roles are first compiled for at any whole element's address, as NumPy's arrays come. One
  // routine then serves them all.
  std::vector<Role> unaligned = {};
  // Told of trouble with the database that did not stop the work. May be empty.
  std::function<void(const std::string&)> warn = nullptr;

  [[nodiscard]] int threads() const { return options.threads > 0 ? options.threads : num_threads(); }
  [[nodiscard]] bool is_by_hand() const { return steps.size() != 1 || steps[0].name != "search"; }
  // A hole is left to the search only if there is no step at all.
  [[nodiscard]] Recipe or_search() &&;
};

// "default", "strict" or "fast". Refuses any other name.
Math math_named(std::string_view name);

// Checks the options. The `target`, if given, stands for the one that they name.
Recipe make_recipe(std::shared_ptr<const Source> source, Options options,
                   std::optional<Target> target = std::nullopt);

// What an Impl holds: a recipe, and what it gives at the declared shapes.
struct Draft {
  Recipe recipe;
  Schedule schedule;
  int threads = 1;
};

// The database that `cache` names, as in Options; none if it is off.
std::optional<Store> store_named(const std::string& cache, std::function<void(const std::string&)> warn);

// Takes steps. A last `search` asks the database, and tunes if the options say so.
Answer take_steps(const Recipe& recipe, const Schedule& schedule, std::vector<Step> steps);
Answer follow_recipe(const Recipe& recipe, Graph graph, int threads);
// A kernel's schedule may count on the range of its constants' values, but C takes its constants when it
// runs.
Schedule for_any_constants(const Draft& draft);
// Whether the database holds any tuned schedule, and whether it holds one for this graph.
bool has_tuned_schedules(const Recipe& recipe);
bool is_tuned(const Recipe& recipe, Graph graph, int threads);
// `follow_recipe`, but for a last `search`.
Schedule start_of_search(const Recipe& recipe, Graph graph, int threads);

struct KeptTuning {
  Tuning tuning;
  std::optional<std::string> path;  // Of the database, if that took the winner.
};
// Tunes for the recipe's `tune_seconds`, whatever the database holds, and stores the winner.
KeptTuning tune_and_keep(const Recipe& recipe, const Schedule& start, TuneOptions options = {});

}  // namespace kirsch::core
