#pragma once

#include <kirsch/kernel.hpp>

#include "driver/source.h"
#include "impl/schedule.h"
#include "steps/chain.h"

namespace kirsch::core {

// How to schedule a program at any shapes and strides.
struct Recipe {
  std::shared_ptr<const Source> source;
  Options options;  // Its `schedule` is empty.
  std::shared_ptr<const Target> target;
  std::vector<Step> steps;  // As the user gave them, `search` included.

  [[nodiscard]] int threads() const { return options.threads > 0 ? options.threads : num_threads(); }
  [[nodiscard]] bool is_by_hand() const { return steps.size() != 1 || steps[0].name != "search"; }
  // A hole is left to the search only if there is no step at all.
  [[nodiscard]] Recipe or_search() &&;
};

// Checks the options. The `target`, if given, stands for the one that they name.
Recipe make_recipe(std::shared_ptr<const Source> source, Options options,
                   std::optional<Target> target = std::nullopt);

// What an Impl holds: a recipe, and what it gives at the declared shapes.
struct Draft {
  Recipe recipe;
  Schedule schedule;
  int threads = 1;
};

Schedule follow_recipe(const Recipe& recipe, Graph graph, int threads);
Schedule take_steps(const Recipe& recipe, Schedule schedule, std::vector<Step> steps);

}  // namespace kirsch::core
