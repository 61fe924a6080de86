#include "schedule/search.h"

#include <map>
#include <set>
#include <unordered_set>

#include "cost/pricer.h"
#include "search/engine.h"
#include "steps/apply.h"
#include "steps/lines.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

// One search over one target, whose memo serves every hole and every step.
class Searcher {
 public:
  Searcher(const Target& target, const SearchOptions& options, Breadth breadth)
      : target_(target),
        model_(make_cost_model(target)),
        space_(target.is_toy() ? make_toy_space(target, options.tile_sizes)
                               : make_cpu_space(target, breadth)),
        engine_(*model_, *space_, options) {}

  CostModel& model() { return *model_; }
  Engine& engine() { return engine_; }

  Impl finish(const Impl& root, const Engine::BuildOptions& options = {}) {
    std::map<std::pair<u64, Amounts>, Impl> finished;
    return finish(root, capacities(), options, finished);
  }

  Impl apply(Impl root, const Names& names, std::span<const Step> steps) {
    Builder builder{
        target_, [&](const Spec& spec, Expansion& expansion) { model_->settle(spec, expansion); }, {}};
    if (!target_.is_toy())
      builder.schedule_helper = [&](const Spec& spec) {
        return best({spec, capacities(), {.flags = Form::Helper}}, {});
      };
    const auto fills_all = [](const Step& step) { return step.name == "search" || step.name == "complete"; };
    for (auto first = steps.begin();;) {
      const auto last = std::find_if(first, steps.end(), fills_all);
      root = apply_to_holes(root, names, {first, last}, builder);
      if (last == steps.end()) return root;
      if (!last->arguments.empty()) refuse("{}: it takes no arguments", last->name);
      root = last->name == "search"
                 ? finish(root)
                 : fill_holes(root, [&](const Spec& spec) { return complete(spec, builder); });
      first = last + 1;
    }
  }

 private:
  [[nodiscard]] Amounts capacities() const {
    Amounts amounts = {};
    for (int level = 0; level < target_.last_level(); ++level)
      amounts.at(level) = target_.levels[level].capacity;
    return amounts;
  }

  Impl best(const State& state, const Engine::BuildOptions& options) {
    if (Impl impl = engine_.build(state, options)) return impl;
    throw UnscheduledSpecError(
        fmt::format("search: no schedule of {} fits the {} {} that are free at level 0",
                    describe(state.spec, target_), state.limits[0], target_.is_toy() ? "elements" : "bytes"));
  }

  Impl finish(const Impl& impl, const Amounts& limits, const Engine::BuildOptions& options,
              std::map<std::pair<u64, Amounts>, Impl>& finished) {
    if (!impl->has_hole) return impl;
    const bool is_shared = !impl->spec.is_compose();
    if (const auto found = finished.find({impl->hash, limits}); is_shared && found != finished.end())
      return found->second;
    if (std::holds_alternative<Hole>(impl->node))
      return finished[{impl->hash, limits}] = best({impl->spec, limits, {}}, options);
    std::vector<Amounts> left(impl->children.size());
    amounts_held(impl->node, left);
    std::vector<Impl> children;
    for (std::size_t child = 0; child < left.size(); ++child) {
      for (int level = 0; level < max_levels; ++level)
        left[child].at(level) = std::max<i64>(limits.at(level) - left[child].at(level), 0);
      children.push_back(finish(impl->children[child], left[child], options, finished));
    }
    return finished[{impl->hash, limits}] = make_impl(impl->spec, impl->node, std::move(children));
  }

  const Target& target_;
  std::unique_ptr<CostModel> model_;
  std::unique_ptr<SearchSpace> space_;
  Engine engine_;
};

Schedule with_root(Schedule schedule, Impl root) {
  schedule.root = std::move(root);
  return schedule;
}

// The alternatives to an Impl each take another choice at one of its states, and the best ones below that.
class Alternatives {
 public:
  Alternatives(const Schedule& start, const SearchOptions& options)
      : start_(start), searcher_(*start.target, options, Breadth::Wide), pricer_(searcher_.model()) {}

  void add_to(std::vector<Schedule>& found, std::size_t count) {
    std::unordered_set<u64> taken = {found[0].root->hash};
    consider({});
    while (found.size() < count && !queue_.empty()) {
      const Candidate next = std::move(queue_.extract(queue_.begin()).mapped());
      // A chain says nothing of how buffers are copied, so the alternative is what its chain replays to.
      const Schedule replayed = apply_steps(with_root(start_, open_impl(start_.root->spec, *start_.target)),
                                            steps_of(with_root(start_, next.root)));
      if (taken.insert(replayed.root->hash).second) found.push_back(replayed);
      branch_from(next);
    }
  }

 private:
  struct Candidate {
    Decisions forced;
    Impl root;
    std::vector<Engine::Visit> visits;
  };

  void consider(Decisions forced) {
    Candidate candidate{std::move(forced), nullptr, {}};
    candidate.root = searcher_.finish(start_.root, {&candidate.forced, &candidate.visits});
    if (!seen_.insert(candidate.root->hash).second) return;
    const double value = pricer_.price(candidate.root).cost.value;
    queue_.emplace(value, std::move(candidate));
  }

  void branch_from(const Candidate& candidate) {
    // Other choices for a remainder, a border or a copy would give schedules that are nearly the same.
    constexpr double least_share = 0.2;
    constexpr double most_slowdown = 2;
    std::unordered_map<u64, double> shares;
    for (const Line& line : lines_of(with_root(start_, candidate.root))) {
      if (line.impl)
        shares[hash_of(line.impl->spec)] += line.executions * pricer_.price(line.impl).cost.value;
    }
    const double total = pricer_.price(candidate.root).cost.value;
    for (const Engine::Visit& visit : candidate.visits) {
      if (candidate.forced.contains(visit.key) || shares[hash_of(visit.state.spec)] < least_share * total)
        continue;
      if (!branched_.insert(visit.key).second) continue;
      const std::vector<double> values = searcher_.engine().price_choices(visit.state);
      for (int choice = 0; choice < std::ssize(values); ++choice) {
        if (choice == visit.choice || values[choice] > most_slowdown * values[visit.choice]) continue;
        Decisions forced = candidate.forced;
        forced[visit.key] = choice;
        consider(std::move(forced));
      }
    }
  }

  const Schedule& start_;
  Searcher searcher_;
  Pricer pricer_;
  std::multimap<double, Candidate> queue_;
  std::unordered_set<u64> seen_;
  std::unordered_set<u64> branched_;
};

}  // namespace

Schedule search(const Schedule& schedule, const SearchOptions& options) {
  return with_root(schedule, Searcher(*schedule.target, options, Breadth::Narrow).finish(schedule.root));
}

std::vector<Schedule> search_alternatives(const Schedule& schedule, int count, const SearchOptions& options) {
  std::vector<Schedule> found = {search(schedule, options)};
  // A wider space numbers its choices differently, so it shares no decisions with the usual one.
  const SearchOptions wide{.tile_sizes = options.tile_sizes, .poll = options.poll};
  if (count > 1) Alternatives(schedule, wide).add_to(found, count);
  return found;
}

Schedule apply_step(const Schedule& schedule, const Step& step, const SearchOptions& options) {
  return apply_steps(schedule, {step}, options);
}

Schedule apply_steps(Schedule schedule, const std::vector<Step>& steps, const SearchOptions& options) {
  Searcher searcher(*schedule.target, options, Breadth::Narrow);
  schedule.root = searcher.apply(schedule.root, schedule.call->names, steps);
  return schedule;
}

}  // namespace kirsch::core
