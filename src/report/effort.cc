#include "report/effort.h"

#include <bit>

#include "cost/pricer.h"
#include "impl/build.h"
#include "impl/runnable.h"
#include "schedule/machine.h"

namespace kirsch::core {
namespace {

// A shared subtree is walked once for each path to it. Stopping at this share of the cycles bounds the paths.
constexpr double least_walked_share = 1e-5;

class EffortWalker {
 public:
  // An Impl, at one of its places.
  struct Visit {
    const ImplData& impl;
    const Pricer::Priced& priced;
    const Names& names;
    double cycles;
    double runs = 1;
    int shared_loop = -1;
    bool is_step = false;
    bool is_scatter = false;
  };

  EffortWalker(const Target& target, double cycles)
      : target_(target), least_cycles_(least_walked_share * cycles) {}

  std::vector<StageEffort> stages;
  std::map<std::string, double, std::less<>> buffer_bytes;

  void walk_stages(const Visit& visit) {
    const ImplData& impl = visit.impl;
    if (!impl.spec.is_compose() || impl.children.empty() || visit.cycles <= least_cycles_) {
      stages.push_back({impl.spec,
                        visit.names,
                        {},
                        {},
                        visit.cycles,
                        visit.runs,
                        visit.shared_loop,
                        visit.is_step,
                        visit.is_scatter});
      add_touches(impl.spec, visit.names, stages.back().touches);
      if (!impl.spec.is_compose() && target_.abilities().has_vectors) walk_loops(visit);
      return;
    }
    const int loop = visit.shared_loop >= 0 ? visit.shared_loop : loop_count_++;
    const auto* pipeline = std::get_if<Pipeline>(&impl.node);
    std::vector<Turns> turns(impl.children.size());
    if (pipeline != nullptr && pipeline->legs) note_turns(*pipeline->legs, {}, turns);
    for (const Buffer& buffer : pipeline != nullptr ? pipeline->buffers : std::span<const Buffer>())
      buffer_bytes[buffer.name] = std::max(buffer_bytes[buffer.name], static_cast<double>(buffer.amount));
    for_each_child(visit, scheduled_child_count(impl), [&](Visit inner, int child) {
      inner.runs *= turns[child].tasks;
      if (std::holds_alternative<Loop>(impl.node)) inner.shared_loop = loop;
      if (turns[child].loop >= 0) {
        if (visit.shared_loop < 0) inner.shared_loop = turns[child].loop;
        const SweepAction::Kind kind = std::get<SweepAction>(pipeline->action).kind;
        inner.is_step |= kind == SweepAction::Kind::Recur;
        inner.is_scatter |= kind == SweepAction::Kind::Scatter;
      }
      walk_stages(inner);
    });
  }

 private:
  // The loops around a part of an itinerary.
  struct Turns {
    int loop = -1;  // The outermost.
    double tasks = 1;
  };

  void note_turns(const Leg& leg, Turns around, std::vector<Turns>& turns) {
    if (leg.count != 1 && around.loop < 0) around.loop = loop_count_++;
    if (leg.is_parallel) around.tasks *= static_cast<double>(leg.count.typical());
    if (leg.part >= 0) turns[leg.part] = around;
    for (const Leg& inner : leg.legs) note_turns(inner, around, turns);
  }

  // The first `count` children divide all of a node's cycles, in proportion to their own.
  template <class Take>
  static void for_each_child(const Visit& visit, int count, const Take& take) {
    const Pricer::Priced& priced = visit.priced;
    double total = 0;
    for (int child = 0; child < count; ++child) total += priced.charged(child);
    const auto* loop = std::get_if<Loop>(&visit.impl.node);
    for (int child = 0; child < count; ++child) {
      const Names names = child_names(visit.impl, visit.names, child);
      take(Visit{*visit.impl.children[child], *priced.children[child], names,
                 visit.cycles * (total > 0 ? priced.charged(child) / total : 1.0 / count),
                 visit.runs * (loop != nullptr ? runs_of_child(*loop, child) : priced.counts[child]),
                 visit.shared_loop, visit.is_step, visit.is_scatter},
           child);
    }
  }

  void walk_loops(const Visit& visit) {
    if (visit.cycles <= least_cycles_) return;
    const auto* move = std::get_if<Move>(&visit.impl.node);
    if (move != nullptr && move->action.level == register_level) return walk_tile(visit, visit);
    for_each_child(visit, static_cast<int>(visit.impl.children.size()),
                   [&](const Visit& inner, int) { walk_loops(inner); });
  }

  void walk_tile(const Visit& visit, const Visit& tile) {
    if (visit.cycles <= least_cycles_) return;
    const ImplData& impl = visit.impl;
    if (std::holds_alternative<Leaf>(impl.node)) return note_leaf(visit);
    if (const auto* move = std::get_if<Move>(&impl.node); move != nullptr &&
                                                          move->action.level == register_level &&
                                                          !opens_inner_sum(impl.spec, move->action)) {
      // A reduction's output takes the operands of its epilogue along.
      const bool finishes = moves_operand(impl.spec, move->action, impl.spec.operation->input_count);
      for (int number = 0; number < impl.spec.operand_count(); ++number) {
        if (moves_operand(impl.spec, move->action, number) ||
            (finishes && impl.spec.operand(number).is_in_epilogue && !impl.spec.is_in_registers(number)))
          note_access(visit, tile, number);
      }
    }
    for_each_child(visit, scheduled_child_count(impl),
                   [&](const Visit& inner, int) { walk_tile(inner, tile); });
  }

  void note_leaf(const Visit& visit) {
    const Spec& spec = visit.impl.spec;
    TileEffort& leaf = stages.back().tiles.emplace_back(
        TileEffort{.cycles = visit.cycles, .lane_bytes = spec.operation->default_lane_bytes()});
    if (spec.lanes_index >= 0) {
      leaf.index = visit.names.indices[spec.lanes_index];
      leaf.lanes = volume_of(spec) / std::max(vector_count(spec, ~IndexSet{0}), 1.0);
    }
    // A leaf's operands are in registers, so all that the model has it load and store is spilled.
    const Work& work = visit.priced.cost.work;
    if (work.stores > 0)
      leaf.spill_share = (work.loads + work.stores) / (work.loads + work.stores + work.arithmetic);
  }

  void note_access(const Visit& visit, const Visit& tile, int number) {
    using Kind = AccessPlan::Kind;
    const Spec& spec = visit.impl.spec;
    const Spec& body = visit.impl.children[0]->spec;
    const Kind kind = plan_access(spec, number, vector_shape_of(body)).kind;
    if (kind != Kind::Picked && kind != Kind::Strided && kind != Kind::Transposed) return;
    const Operand& operand = spec.operand(number);
    const IndexSet indices = operand.indices | (kind == Kind::Picked ? spec.operation->subscript_indices : 0);
    // Each vector of a square takes a shuffle for each halving of its lanes.
    const double cycles = kind == Kind::Transposed
                              ? vector_count(body, indices) * std::countr_zero<unsigned>(body.lanes) /
                                    target_.core.shuffles_per_cycle
                              : volume_of(spec, indices) * target_.core.gather_lane_cycles;
    const double share = cycles * visit.runs / tile.runs / tile.priced.cost.value;
    stages.back().accesses.push_back({tensor_of_operand(visit.names.operands[number]), kind,
                                      operand.is_output(), visit.names.indices[body.lanes_index],
                                      step_along(spec, number, body.lanes_index, 1),
                                      std::min(share, 1.0) * tile.cycles});
  }

  const Target& target_;
  double least_cycles_;
  int loop_count_ = 0;
};

}  // namespace

Effort effort_of(const Schedule& schedule) {
  if (schedule.root->has_hole) return {};
  const Impl root = runnable(schedule);
  const auto model = make_cost_model(*schedule.target);
  Pricer pricer(*model);
  const Pricer::Priced& priced = pricer.price(root, model->first_residences(schedule));
  EffortWalker walker(*schedule.target, priced.cost.value);
  walker.walk_stages({*root, priced, schedule.call->names, priced.cost.value});

  Effort effort{priced.cost.value, std::move(walker.stages), std::move(walker.buffer_bytes)};
  std::vector<Touches> touches;
  for (const StageEffort& stage : effort.stages) touches.push_back(stage.touches);
  auto stage = effort.stages.begin();
  for (std::vector<std::string>& statements : statements_of(*schedule.graph, touches)) {
    if (statements.empty() && !stage->touches.writes.empty())
      statements.push_back(stage->touches.writes[0].tensor);
    stage++->statements = std::move(statements);
  }
  std::erase_if(effort.stages, [](const StageEffort& each) { return each.statements.empty(); });
  return effort;
}

}  // namespace kirsch::core
