#include "schedule/alternatives.h"

#include <map>
#include <unordered_set>

#include "cost/pricer.h"
#include "impl/build.h"
#include "schedule/search.h"
#include "schedule/searcher.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

// Other choices for a remainder, a border or a copy would give schedules that are nearly the same.
constexpr double least_branching_share = 0.2;
// A Spec that has that share is seldom spread over more of a tree's nodes than this.
constexpr double most_bodies_alike = 64;
// The model is seldom so wrong that a choice which costs this many times the best runs faster.
constexpr double most_slowdown = 2;

// The alternatives to an Impl each take another choice at one of its states, and the best ones below that.
class Alternatives {
 public:
  Alternatives(const Schedule& start, const SearchOptions& options)
      : start_(start), searcher_(start, options), replayer_(start, usual_), pricer_(searcher_.model()) {}

  void add_to(std::vector<Schedule>& found, std::size_t count) {
    ImplSet taken = {found[0].root};
    consider({});
    while (found.size() < count && !queue_.empty()) {
      const Candidate next = std::move(queue_.extract(queue_.begin()).mapped());
      // A chain says nothing of how buffers are copied, so the alternative is what its chain replays to.
      const Impl replayed = replayer_.apply(open_impl(start_.root->spec, *start_.target), start_.call->names,
                                            steps_of(start_.with_root(next.root)));
      if (taken.insert(replayed).second) found.push_back(start_.with_root(replayed));
      branch_from(next);
    }
  }

 private:
  struct Candidate {
    Decisions forced;
    Impl root;
    std::vector<Engine::Visit> visits;
  };
  using Shares = std::unordered_map<Spec, double, SpecHash>;

  const Pricer::Priced& price(const Impl& root) { return pricer_.price(root, searcher_.root_residences()); }

  void consider(Decisions forced) {
    Candidate candidate{std::move(forced), nullptr, {}};
    candidate.root =
        searcher_.finish(start_.root, Searcher::Holes::All, {&candidate.forced, &candidate.visits});
    if (!seen_.insert(candidate.root).second) return;
    const double value = price(candidate.root).cost.value;
    queue_.emplace(value, std::move(candidate));
  }

  // Adds what each Spec costs over all its executions, but for those below `least`.
  static void add_shares(const ImplData& impl, const Pricer::Priced& priced, double executions, double least,
                         Shares& shares) {
    if (executions * priced.cost.value <= least) return;
    shares[impl.spec] += executions * priced.cost.value;
    const auto* loop = std::get_if<Loop>(&impl.node);
    for (int child = 0; child < scheduled_child_count(impl); ++child)
      add_shares(*impl.children[child], *priced.children[child],
                 executions * (loop != nullptr ? runs_of_child(*loop, child) : 1), least, shares);
  }

  void branch_from(const Candidate& candidate) {
    const Pricer::Priced& whole = price(candidate.root);
    const double least = least_branching_share * whole.cost.value;
    Shares shares;
    add_shares(*candidate.root, whole, 1, least / most_bodies_alike, shares);
    for (const Engine::Visit& visit : candidate.visits) {
      if (candidate.forced.contains(visit.key) || shares[visit.state.spec] < least ||
          !branched_.insert(visit.key).second)
        continue;
      for (const int choice : searcher_.engine().choices_within(visit.state, most_slowdown)) {
        if (choice == visit.choice) continue;
        Decisions forced = candidate.forced;
        forced[visit.key] = choice;
        consider(std::move(forced));
      }
    }
  }

  const Schedule& start_;
  SearchOptions usual_;
  Searcher searcher_;
  Searcher replayer_;
  Pricer pricer_;
  std::multimap<double, Candidate> queue_;
  ImplSet seen_;
  std::unordered_set<u64> branched_;
};

}  // namespace

std::vector<Schedule> search_alternatives(const Schedule& schedule, int count, u64 lifted_rules,
                                          const SearchOptions& options) {
  std::vector<Schedule> found = {search(schedule, options)};
  // A wider space numbers its choices differently, so it shares no decisions with the usual one.
  const SearchOptions wide{.tile_sizes = options.tile_sizes,
                           .pruning = options.pruning,
                           .lifted_rules = lifted_rules,
                           .poll = options.poll};
  if (const Schedule start = ready_for_search(schedule); count > 1)
    Alternatives(start, wide).add_to(found, count);
  return found;
}

}  // namespace kirsch::core
