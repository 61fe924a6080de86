#include "search/engine.h"

#include "impl/build.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

// Budgets are widened by this share, so that rounding never drops a choice that ties.
constexpr double rounding_slack = 1e-9;
constexpr std::size_t states_between_polls = 2048;

u64 key_of(const State& state) {
  const Form& form = state.form;
  u64 key = hash_of(state.spec);
  for (const i64 limit : state.limits) key = mix_hash(key, limit);
  key = mix_hash(key, form.flags | (form.tile.lanes_index + 1) << 16 | form.tile.accumulators << 24 |
                          u64{1} * form.tile.lanes << 32 | u64{1} * (form.tile.window_index + 1) << 48);
  for (const auto [index, size] : form.tile.sizes) key = mix_hash(key, (size * max_indices) + index);
  return mix_hash(mix_hash(mix_hash(key, form.waiting), form.packed), form.unused_packs);
}

// No Impl of the Spec has fewer nodes: a leaf, and a move for each kind of operand that needs one.
i64 least_nodes(const Spec& spec, const Target& target) {
  if (!target.is_toy() || spec.is_compose()) return 1;
  i64 nodes = volume_of(spec, ~spec.operation->reduction_indices) > 1 ? 2 : 1;
  if (volume_of(spec, spec.operation->reduction_indices & ~sliding_indices(*spec.operation)) > 1) ++nodes;
  for (int number = 0; number <= spec.operation->input_count; ++number) {
    if ((spec.operand(number).is_in_term || spec.operand(number).is_output()) &&
        !spec.is_in_registers(number))
      ++nodes;
  }
  return nodes;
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

Engine::Entry& Engine::entry_for(const State& state, u64 key) {
  Entry& entry = memo_[key];
  if (entry.bound >= 0) return entry;
  const RegisterTile& tile = state.form.tile;
  const bool is_bounded = options_.pruning == SearchOptions::Pruning::On && !is_empty(state.spec);
  entry.bound =
      is_bounded ? model_.lower_bound(state.spec, {tile.lanes_index, tile.lanes, state.form.has(Form::Serial),
                                                   tile.sizes, tile.window_index})
                 : 0;
  return entry;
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
  const double own = model_.settle(state.spec, expansion);
  workspace.states.resize(count);
  workspace.keys.resize(count);
  for (std::size_t child = 0; child < count; ++child) {
    State& inner = workspace.states[child];
    inner.spec = expansion.children[child].spec;
    inner.form = expansion.has_helper && child + 1 == count ? Form{.flags = Form::Helper} : choice.form;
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
  if (options_.pruning == SearchOptions::Pruning::Off || !model_.is_additive(state.spec, expansion))
    budget = infinite_cost;
  workspace.entries.resize(count);
  workspace.values.resize(count);
  workspace.costs.assign(count, Cost{});
  for (std::size_t child = 0; child < count; ++child) {
    const Entry& entry =
        *(workspace.entries[child] = &entry_for(workspace.states[child], workspace.keys[child]));
    workspace.values[child] = entry.choice >= 0 ? entry.cost.value : entry.bound;
  }
  const auto bound = [&] { return *own + children_total(expansion, workspace.values); };
  if (budget < infinite_cost) {
    const double least = bound();
    if (least > budget) return {std::nullopt, least};
    if (best != nullptr && least == best->value) {
      i64 nodes = 1;
      for (const State& inner : workspace.states) nodes += least_nodes(inner.spec, model_.target());
      if (nodes >= best->nodes) return {std::nullopt, least};
    }
  }
  for (std::size_t child = 0; child < count; ++child) {
    if (expansion.children[child].count == 0) continue;
    poll_after(1);
    Entry& entry = *workspace.entries[child];
    const double allowed =
        child_budget(expansion, workspace.values, child, budget - *own) * (1 + rounding_slack);
    solve(workspace.states[child], workspace.keys[child], entry, allowed, depth + 1);
    workspace.values[child] = entry.choice >= 0 ? entry.cost.value : entry.bound;
    if (entry.choice < 0 || entry.cost.value > allowed) return {std::nullopt, bound()};
    workspace.costs[child] = entry.cost;
  }
  const Cost cost = model_.combine(state.spec, expansion, *own, workspace.costs);
  return {cost, cost.value};
}

void Engine::solve(const State& state, u64 key, Entry& entry, double budget, std::size_t depth) {
  if (entry.choice >= 0 || entry.bound > budget || entry.bound == infinite_cost) return;
  std::vector<Choice>& choices = workspace_at(depth).choices;
  choices.clear();
  is_automatic_leaf(state.spec, model_.target()) ? choices.push_back({LeafAction{}})
                                                 : space_.choices(state, choices);
  const int count = static_cast<int>(choices.size());
  // With one choice there is nothing to prune here, and a budget would only have it solved again.
  if (count == 1 && !model_.target().is_toy() && has_operand_in_registers(state.spec)) budget = infinite_cost;

  if (const auto known = options_.known != nullptr ? options_.known->find(key) : Decisions::const_iterator{};
      options_.known != nullptr && known != options_.known->end() && known->second >= 0 &&
      known->second < count) {
    if (const auto cost = try_choice(state, choices[known->second], infinite_cost, nullptr, depth).cost) {
      entry.cost = *cost;
      entry.choice = known->second;
      return;
    }
  }
  Entry best;
  double least = infinite_cost;
  for (int number = 0; number < count; ++number) {
    if (choices[number].is_fallback && least < infinite_cost) continue;
    const Cost* rival = best.choice >= 0 ? &best.cost : nullptr;
    const Outcome outcome = try_choice(
        state, choices[number], rival != nullptr ? std::min(budget, rival->value) : budget, rival, depth);
    least = std::min(least, outcome.bound);
    if (outcome.cost && (rival == nullptr || std::pair(outcome.cost->value, outcome.cost->nodes) <
                                                 std::pair(rival->value, rival->nodes))) {
      best = {*outcome.cost, number, outcome.cost->value};
    }
  }
  // A cost above the budget is the optimum only if no choice that was dropped could be lower.
  if (best.choice >= 0 && (best.cost.value <= budget || count == 1)) {
    entry = best;
  } else {
    entry.bound = std::max(entry.bound, least);
  }
}

Impl Engine::build_solved(const State& state, const BuildOptions& options,
                          std::unordered_map<u64, Impl>& built) {
  const u64 key = key_of(state);
  // A Compose's nodes hold its tensors' names, which its key leaves out.
  if (const auto found = built.find(key); found != built.end() && !state.spec.is_compose())
    return found->second;
  Entry& entry = entry_for(state, key);
  solve(state, key, entry, infinite_cost, 0);
  if (entry.choice < 0) return nullptr;
  const int number =
      options.forced != nullptr && options.forced->contains(key) ? options.forced->at(key) : entry.choice;
  Workspace workspace;
  is_automatic_leaf(state.spec, model_.target()) ? workspace.choices.push_back({LeafAction{}})
                                                 : space_.choices(state, workspace.choices);
  if (workspace.choices.size() > 1) {
    if (options_.used != nullptr) (*options_.used)[key] = number;
    if (options.visits != nullptr) options.visits->push_back({state, key, number});
  }
  KIRSCH_CHECK(open_choice(state, workspace.choices[number], workspace));
  std::vector<Impl> children;
  for (const State& inner : workspace.states) {
    const bool is_unpriced = model_.target().is_toy() && inner.form.has(Form::Helper);
    children.push_back(is_unpriced ? complete(inner.spec, {model_.target()})
                                   : build_solved(inner, options, built));
    if (!children.back()) return nullptr;
  }
  return built[key] = make_impl(state.spec, std::move(workspace.expansion.node), std::move(children));
}

Impl Engine::build(State state, const BuildOptions& options) {
  space_.normalize(state);
  std::unordered_map<u64, Impl> built;
  return build_solved(state, options, built);
}

std::vector<double> Engine::price_choices(const State& state) {
  std::vector<Choice> choices;
  space_.choices(state, choices);
  std::vector<double> values;
  values.reserve(choices.size());
  for (const Choice& choice : choices) {
    const bool is_needless =
        choice.is_fallback && std::ranges::any_of(values, [](double v) { return v < infinite_cost; });
    values.push_back(is_needless ? infinite_cost
                                 : try_choice(state, choice, infinite_cost, nullptr, 0).bound);
  }
  return values;
}

}  // namespace kirsch::core
