#pragma once

#include <map>

#include "impl/schedule.h"
#include "search/engine.h"
#include "steps/chain.h"

namespace kirsch::core {

// One search over one target, whose memo serves every hole and every step.
class Searcher {
 public:
  // It keeps a reference to the start's target, and to the options.
  Searcher(const Schedule& start, const SearchOptions& options);

  CostModel& model() { return *model_; }
  Engine& engine() { return engine_; }
  [[nodiscard]] const Residences& root_residences() const { return root_residences_; }

  enum class Holes : std::uint8_t { Helpers, All };
  // Fills holes of `root` at the lowest cost.
  Impl finish(const Impl& root, Holes holes, const Engine::BuildOptions& options = {});

  // Takes any steps, `search` and `complete` too, and then schedules the helpers that they leave.
  Impl apply(Impl root, const Names& names, std::span<const Step> steps);

 private:
  struct Walk {
    Holes holes;
    const Engine::BuildOptions& options;
    ImplMap<std::map<std::pair<Residences, Amounts>, Impl>> finished;
  };

  Impl finish(const Impl& impl, const Residences& residences, const Amounts& limits, Walk& walk);
  Impl best(const State& state, const Engine::BuildOptions& options);

  const Target& target_;
  std::unique_ptr<CostModel> model_;
  std::unique_ptr<SearchSpace> space_;
  Engine engine_;
  Residences root_residences_;
  Amounts capacities_ = {};
};

}  // namespace kirsch::core
