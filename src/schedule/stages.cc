#include "schedule/stages.h"

#include <set>

#include "cost/pricer.h"
#include "impl/build.h"
#include "impl/runnable.h"
#include "schedule/machine.h"
#include "schedule/statements.h"

namespace kirsch::core {
namespace {

// The Pipeline of an Impl whose children may be stages of their own, or null.
const Pipeline* divisible_pipeline(const ImplData& impl) {
  const auto* pipeline = std::get_if<Pipeline>(&impl.node);
  if (pipeline == nullptr || !impl.spec.is_compose()) return nullptr;
  if (!pipeline->legs) return pipeline;
  // The other itineraries restate a single stage.
  const SweepAction::Kind kind = std::get<SweepAction>(pipeline->action).kind;
  const bool takes_stages = kind == SweepAction::Kind::Recur || kind == SweepAction::Kind::Blocks;
  return takes_stages && pipeline->legs->count == 1 && pipeline->legs->part < 0 ? pipeline : nullptr;
}

// Neighbouring legs, up to `end`, and the parts that they run.
struct LegGroup {
  std::size_t end = 0;
  std::set<int> parts;
};

// Legs that write one tensor between them, such as a recurrence's first steps and its others, stay together.
std::vector<LegGroup> group_legs(const ImplData& impl, const Pipeline& pipeline) {
  const std::vector<Leg>& legs = pipeline.legs->legs;
  std::vector<std::vector<int>> parts(legs.size());
  std::vector<Touches> touches(legs.size());
  std::unordered_map<std::string, std::size_t> last_writers;
  for (std::size_t number = 0; number < legs.size(); ++number) {
    for_each_leg(legs[number], [&](const Leg& leg) {
      if (leg.part < 0) return;
      parts[number].push_back(leg.part);
      add_touches(impl.children[leg.part]->spec, pipeline.stages[leg.part].names, touches[number]);
    });
    for (const Touches::Write& write : touches[number].writes) last_writers[write.tensor] = number;
  }
  std::vector<LegGroup> groups;
  for (std::size_t number = 0; number < legs.size(); ++number) {
    const bool starts_group = groups.empty() || (groups.back().end == number &&
                                                 !groups.back().parts.empty() && !parts[number].empty());
    LegGroup& group = starts_group ? groups.emplace_back() : groups.back();
    group.parts.insert(parts[number].begin(), parts[number].end());
    group.end = std::max(group.end, number + 1);
    for (const Touches::Write& write : touches[number].writes)
      group.end = std::max(group.end, last_writers[write.tensor] + 1);
  }
  return groups;
}

class StageDivider {
 public:
  // An Impl, and what it adds to the whole schedule's cost.
  struct Subtree {
    const ImplData& impl;
    const Names& names;
    const Pricer::Priced& priced;
    double cost;
  };

  std::vector<Touches> touches;  // For each stage.
  std::vector<double> costs;

  Division divide(const Subtree& tree) {
    const Pipeline* pipeline = divisible_pipeline(tree.impl);
    if (pipeline == nullptr || tree.impl.children.empty()) return keep_whole({&tree, 1});
    Division division{stage_count()};
    const std::vector<Subtree> children = children_of(tree, *pipeline);
    if (pipeline->legs) {
      division.pieces = divide_legs(tree.impl, *pipeline, children);
    } else {
      for (const Subtree& child : children) division.pieces.push_back(divide(child));
    }
    if (stage_count() == division.stage + 1) division.pieces.clear();
    return division;
  }

  Division keep_whole(std::span<const Subtree> trees) {
    touches.emplace_back();
    costs.push_back(0);
    for (const Subtree& tree : trees) {
      add_touches(tree.impl.spec, tree.names, touches.back());
      costs.back() += tree.cost;
    }
    return {stage_count() - 1};
  }

 private:
  [[nodiscard]] int stage_count() const { return static_cast<int>(costs.size()); }

  // A Pipeline's own cost is that of calls and turns, so its children share it by how often they run.
  static std::vector<Subtree> children_of(const Subtree& tree, const Pipeline& pipeline) {
    const Pricer::Priced& priced = tree.priced;
    const int count = scheduled_child_count(tree.impl);
    double own = tree.cost;
    double runs = 0;
    for (int child = 0; child < count; ++child) {
      own -= priced.charged(child);
      runs += priced.counts[child];
    }
    std::vector<Subtree> children;
    for (int child = 0; child < count; ++child) {
      const double share = runs > 0 ? priced.counts[child] / runs : 1.0 / count;
      children.push_back({*tree.impl.children[child], pipeline.stages[child].names, *priced.children[child],
                          std::max(priced.charged(child) + (share * own), 0.0)});
    }
    return children;
  }

  std::vector<Division> divide_legs(const ImplData& impl, const Pipeline& pipeline,
                                    const std::vector<Subtree>& parts) {
    std::vector<Division> pieces;
    for (const LegGroup& group : group_legs(impl, pipeline)) {
      const Leg& first = pipeline.legs->legs[pieces.size()];
      if (group.end == pieces.size() + 1 && first.count == 1 && first.part >= 0 && first.legs.empty() &&
          pipeline.stages[first.part].runs == 1) {
        pieces.push_back(divide(parts[first.part]));
        continue;
      }
      std::vector<Subtree> trees;
      for (const int part : group.parts) trees.push_back(parts[part]);
      pieces.resize(group.end, keep_whole(trees));
    }
    return pieces;
  }
};

}  // namespace

Stages stages_of(const Schedule& schedule) {
  const Impl root = runnable(schedule);
  const auto model = make_cost_model(*schedule.target);
  Pricer pricer(*model);
  const Pricer::Priced& priced = pricer.price(root, model->first_residences(schedule));
  const StageDivider::Subtree whole{*root, schedule.call->names, priced, priced.cost.value};
  StageDivider divider;
  Stages stages;
  stages.division =
      schedule.graph->stages.size() > 1 ? divider.divide(whole) : divider.keep_whole({&whole, 1});
  for (std::vector<std::string>& statements : statements_of(*schedule.graph, divider.touches))
    stages.summaries.push_back({std::move(statements), divider.costs[stages.summaries.size()]});
  return stages;
}

}  // namespace kirsch::core
