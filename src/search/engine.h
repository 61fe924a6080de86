#pragma once

#include <deque>

#include "search/memo.h"

namespace kirsch::core {

// The dynamic program: best(state) = min over its choices of the node's cost with its children's best.
// Ties go to fewer nodes, then to the earlier choice.
//
// Each state is solved within a budget. A choice is dropped as soon as its bound passes the budget or
// the best so far, and a state that finds nothing keeps only what it has learnt: a higher bound.
class Engine {
 public:
  Engine(CostModel& model, SearchSpace& space, const SearchOptions& options)
      : model_(model),
        space_(space),
        options_(options),
        is_pruning_(options.pruning != SearchOptions::Pruning::Off) {}

  // A state that `build` met, and how often it runs.
  struct Visit {
    State state;
    u64 key = 0;
    int choice = 0;
  };
  struct BuildOptions {
    const Decisions* forced = nullptr;  // Taken in place of the best choices.
    std::vector<Visit>* visits = nullptr;
  };
  // The best Impl, or null if none fits the limits.
  Impl build(State state, const BuildOptions& options);

  // The numbers of a solved state's choices that can cost at most `factor` times its best.
  std::vector<int> choices_within(const State& state, double factor);

 private:
  using Entry = Memo::Entry;
  // What one level of the recursion works in. It is kept, so that actions allocate nothing.
  struct Workspace {
    std::vector<Choice> choices;
    Expansion expansion;
    std::vector<Residences> residences;
    std::vector<State> states;
    std::vector<u64> keys;
    std::vector<Entry*> entries;
    std::vector<double> values;
    std::vector<Cost> costs;
    std::vector<Amounts> held;
  };
  struct Outcome {
    std::optional<Cost> cost;
    double bound = infinite_cost;
  };

  Memo::Slot& slot_for(const State& state, u64 key);
  Entry& entry_for(const State& state, u64 key) { return memo_.open(state, slot_for(state, key)); }
  void solve(const State& state, u64 key, Entry& entry, double budget, std::size_t depth);
  void list_choices(const State& state, std::vector<Choice>& choices);
  void check_bound(const State& state, const Entry& entry, double cost) const;
  // Runs `work`, and again without bounds if one proves false.
  template <class Work>
  auto with_sound_bounds(Work work);
  // Fills the workspace's expansion and states. Returns the node's own cost, or nothing if it cannot be.
  std::optional<double> open_choice(const State& state, const Choice& choice, Workspace& workspace);
  Outcome try_choice(const State& state, const Choice& choice, double budget, const Cost* best,
                     std::size_t depth);
  Impl build_solved(const State& state, const BuildOptions& options,
                    std::unordered_map<const Entry*, Impl>& built);
  Workspace& workspace_at(std::size_t depth);
  void poll_after(std::size_t states);

  CostModel& model_;
  SearchSpace& space_;
  const SearchOptions& options_;
  bool is_pruning_;
  Memo memo_;
  std::deque<Workspace> workspaces_;
  std::size_t states_since_poll_ = 0;
};

}  // namespace kirsch::core
