#include "search/engine.h"

#include "impl/build.h"
#include "impl/describe.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

// Budgets are widened by this share, so that rounding never drops a choice that ties.
constexpr double rounding_slack = 1e-9;
// A bound adds up the same terms in another order, through many levels.
constexpr double bound_slack = 1e-6;
constexpr std::size_t states_between_polls = 2048;

struct FalseBound : std::logic_error {
  using std::logic_error::logic_error;
};

u64 key_of(const State& state) {
  const Form& form = state.form;
  u64 key = hash_of(state.spec);
  for (const Residence residence : state.residences)
    key = (key * 31) + (u64{4} * residence.level) + (residence.is_followed ? 1 : 0) +
          (residence.is_read_again ? 2 : 0);
  for (const i64 limit : state.limits) key = mix_hash(key, limit);
  key = mix_hash(key, form.flags | (form.tile.lanes_index + 1) << 16 | form.tile.accumulators << 24 |
                          u64{1} * form.tile.lanes << 32 | u64{1} * form.tile.width << 40 |
                          u64{1} * (form.tile.window_index + 1) << 48);
  for (const auto [index, size] : form.tile.sizes) key = mix_hash(key, (size * max_indices) + index);
  return mix_hash(mix_hash(mix_hash(key, form.waiting), form.packed), form.unused_packs);
}

}  // namespace

Engine::Workspace& Engine::workspace_at(std::size_t depth) {
  while (workspaces_.size() <= depth) workspaces_.emplace_back();
  return workspaces_[depth];
}

void Engine::poll_after(std::size_t states) {
  states_since_poll_ += states;
  if (!options_.poll || states_since_poll_ < states_between_polls) return;
  states_since_poll_ = 0;
  options_.poll();
}

Memo::Slot& Engine::slot_for(const State& state, u64 key) {
  return memo_.find(state, key, [&] {
    if (!is_pruning_ || is_empty(state.spec)) return 0.0;
    const RegisterTile& tile = state.form.tile;
    return model_.lower_bound(state.spec, state.residences,
                              {tile.lanes_index, tile.lanes, state.form.has(Form::Serial), tile.sizes,
                               tile.window_index, tile.width});
  });
}

std::optional<double> Engine::open_choice(const State& state, const Choice& choice, Workspace& workspace) {
  const Target& target = model_.target();
  if (obstacle_to(state.spec, choice.action, target)) return std::nullopt;
  Expansion& expansion = workspace.expansion;
  expand(state.spec, choice.action, target, expansion);
  const std::size_t count = expansion.children.size();
  workspace.held.resize(count);
  amounts_held(expansion.node, workspace.held);
  for (const Amounts& held : workspace.held) {
    for (int level = 0; level < target.last_level(); ++level) {
      if (held.at(level) > state.limits.at(level)) return std::nullopt;
    }
  }
  workspace.residences.resize(count);
  for (Residences& residences : workspace.residences) residences.clear();
  const double own = model_.settle(state.spec, state.residences, expansion, workspace.residences);
  // States are kept when a choice has fewer children than the last.
  if (workspace.states.size() < count) workspace.states.resize(count);
  workspace.keys.resize(count);
  for (std::size_t child = 0; child < count; ++child) {
    State& inner = workspace.states[child];
    inner.spec = expansion.children[child].spec;
    inner.residences = workspace.residences[child];
    inner.form = expansion.is_helper(child) ? Form{.flags = Form::Helper} : choice.form;
    for (int level = 0; level < target.last_level(); ++level)
      inner.limits.at(level) = state.limits.at(level) - workspace.held[child].at(level);
    space_.normalize(inner);
    workspace.keys[child] = key_of(inner);
  }
  return own;
}

Engine::Outcome Engine::try_choice(const State& state, const Choice& choice, double budget, const Cost* best,
                                   std::size_t depth) {
  Workspace& workspace = workspace_at(depth);
  const std::optional<double> own = open_choice(state, choice, workspace);
  if (!own) return {};
  const Expansion& expansion = workspace.expansion;
  const std::size_t count = expansion.children.size();
  poll_after(count);
  if (!is_pruning_ || !model_.is_additive(state.spec, expansion)) budget = infinite_cost;
  workspace.entries.resize(count);
  workspace.values.resize(count);

  for (std::size_t child = 0; child < count; ++child) {
    const Memo::Slot& slot = slot_for(workspace.states[child], workspace.keys[child]);
    workspace.entries[child] = slot.entry;
    workspace.values[child] = slot.least_cost();
  }
  const auto bound = [&] { return *own + children_total(expansion, workspace.values); };
  if (budget < infinite_cost) {
    const double least = bound();
    if (least > budget) return {std::nullopt, least};
    if (best != nullptr && least == best->value) {
      i64 nodes = 1;
      for (const State& inner : std::span(workspace.states).first(count))
        nodes += space_.least_nodes(inner.spec);
      if (nodes >= best->nodes) return {std::nullopt, least};
    }
  }
  workspace.costs.assign(count, Cost{});
  for (std::size_t child = 0; child < count; ++child) {
    if (expansion.children[child].count == 0) continue;
    poll_after(1);

    const double allowed =
        child_budget(expansion, workspace.values, child, budget - *own) * (1 + rounding_slack);
    const State& inner = workspace.states[child];

    Entry& entry = workspace.entries[child] != nullptr ? *workspace.entries[child]
                                                       : entry_for(inner, workspace.keys[child]);
    solve(inner, workspace.keys[child], entry, allowed, depth + 1);
    workspace.values[child] = entry.least_cost();
    if (!entry.is_solved() || entry.cost.value > allowed) return {std::nullopt, bound()};
    workspace.costs[child] = entry.cost;
  }
  const Cost cost = model_.combine(state.spec, state.residences, expansion, *own, workspace.costs);
  return {cost, cost.value};
}

void Engine::list_choices(const State& state, std::vector<Choice>& choices) {
  choices.clear();
  is_automatic_leaf(state.spec, model_.target()) ? choices.push_back({LeafAction{}})
                                                 : space_.choices(state, choices);
}

void Engine::check_bound(const State& state, const Entry& entry, double cost) const {
  if (!is_pruning_ || cost * (1 + bound_slack) >= entry.bound) return;
  throw FalseBound(fmt::format("internal error in Kirsch: {} costs {}, which is below its bound of {}",
                               describe(state.spec, model_.target()), cost, entry.bound));
}

template <class Work>
auto Engine::with_sound_bounds(Work work) {
  try {
    return work();
  } catch (const FalseBound&) {
    if (options_.pruning == SearchOptions::Pruning::Strict) throw;
  }
  is_pruning_ = false;
  memo_ = {};
  return work();
}

void Engine::solve(const State& state, u64 key, Entry& entry, double budget, std::size_t depth) {
  if (entry.is_solved() || entry.bound > budget || entry.bound == infinite_cost) return;
  std::vector<Choice>& choices = workspace_at(depth).choices;

  list_choices(state, choices);
  const int count = static_cast<int>(choices.size());
  // With one choice there is nothing to prune here, and a budget would only have it solved again.
  if (count == 1 && has_operand_in_registers(state.spec)) budget = infinite_cost;

  if (const auto known = options_.known != nullptr ? options_.known->find(key) : Decisions::const_iterator{};
      options_.known != nullptr && known != options_.known->end() && known->second >= 0 &&
      known->second < count) {
    if (const auto cost = try_choice(state, choices[known->second], infinite_cost, nullptr, depth).cost) {
      check_bound(state, entry, cost->value);
      entry.cost = *cost;
      entry.choice = known->second;
      return;
    }
  }
  std::optional<Cost> best;
  int best_choice = -1;
  double least = infinite_cost;
  for (int number = 0; number < count; ++number) {
    if (choices[number].is_fallback && least < infinite_cost) continue;
    const Cost* rival = best ? &*best : nullptr;
    const Outcome outcome = try_choice(
        state, choices[number], rival != nullptr ? std::min(budget, rival->value) : budget, rival, depth);
    least = std::min(least, outcome.bound);
    if (outcome.cost && (rival == nullptr || std::pair(outcome.cost->value, outcome.cost->nodes) <
                                                 std::pair(rival->value, rival->nodes))) {
      check_bound(state, entry, outcome.cost->value);
      best = outcome.cost;
      best_choice = number;
    }
  }
  // A cost above the budget is the optimum only if no choice that was dropped could be lower.
  if (best && (best->value <= budget || count == 1)) {
    entry.cost = *best;
    entry.choice = best_choice;
  } else {
    entry.bound = std::max(entry.bound, least);
  }
}

Impl Engine::build_solved(const State& state, const BuildOptions& options,
                          std::unordered_map<const Entry*, Impl>& built) {
  const u64 key = key_of(state);
  Entry& entry = entry_for(state, key);
  solve(state, key, entry, infinite_cost, 0);
  if (!entry.is_solved()) return nullptr;
  // A Compose's nodes hold its tensors' names, which its identity leaves out.
  if (const auto found = built.find(&entry);
      found != built.end() && !state.spec.is_compose() && found->second->spec == state.spec)
    return found->second;
  const int number =
      options.forced != nullptr && options.forced->contains(key) ? options.forced->at(key) : entry.choice;
  Workspace workspace;
  list_choices(state, workspace.choices);
  if (workspace.choices.size() > 1) {
    if (options_.used != nullptr) (*options_.used)[key] = number;
    if (options.visits != nullptr) options.visits->push_back({state, key, number});
  }
  KIRSCH_CHECK(open_choice(state, workspace.choices.at(number), workspace));
  std::vector<Impl> children;
  for (const State& inner : workspace.states) {
    const bool is_unpriced = !model_.target().abilities().schedules_copies && inner.form.has(Form::Helper);
    children.push_back(is_unpriced ? complete(inner.spec, model_.target())
                                   : build_solved(inner, options, built));
    if (!children.back()) return nullptr;
  }
  return built[&entry] = make_impl(state.spec, std::move(workspace.expansion.node), std::move(children));
}

Impl Engine::build(State state, const BuildOptions& options) {
  space_.normalize(state);
  return with_sound_bounds([&] {
    std::unordered_map<const Entry*, Impl> built;
    return build_solved(state, options, built);
  });
}

std::vector<int> Engine::choices_within(const State& state, double factor) {
  return with_sound_bounds([&] {
    const u64 key = key_of(state);
    Entry& entry = entry_for(state, key);
    solve(state, key, entry, infinite_cost, 0);
    const double budget = factor * entry.cost.value;
    std::vector<Choice> choices;
    list_choices(state, choices);
    std::vector<int> numbers;
    for (int number = 0; number < std::ssize(choices); ++number) {
      if (choices[number].is_fallback && !choices[entry.choice].is_fallback) continue;
      const std::optional<Cost> cost = try_choice(state, choices[number], budget, nullptr, 0).cost;
      if (cost && cost->value <= budget) numbers.push_back(number);
    }
    return numbers;
  });
}

}  // namespace kirsch::core
