#include "sweep/plan_blocks.h"

#include "graph/passes/rewriter.h"
#include "sweep/accumulation.h"
#include "sweep/data_ranges.h"
#include "sweep/halves.h"
#include "sweep/online_softmax.h"
#include "sweep/regions.h"
#include "sweep/trim.h"

namespace kirsch::core {
namespace {

using Standing = SweptAxis::Part;

class BlockPlanner {
 public:
  BlockPlanner(std::vector<Stage> stages, const SweepAction& action, int tasks, Itinerary& itinerary)
      : stages_(std::move(stages)),
        action_(action),
        itinerary_(itinerary),
        axis_(find_axis(stages_, itinerary.tensors, action.stage, action.index).value()),
        tasks_(static_cast<int>(
            std::clamp<i64>(ceil_div(typical_extent(axis_.extent), action.size), 1, tasks))) {}

  void run() {
    std::vector<Stage> before = stages_with(Standing::Before);
    const std::vector<int> before_locals = locals_of(before, stages_, itinerary_.tensors);
    const Stage& anchor = stages_[action_.stage];
    for (const DataBound& bound : action_.size == 1
                                      ? data_bounds_of(anchor, action_.index, itinerary_.tensors)
                                      : std::vector<DataBound>{}) {
      const auto is_made_inside = [&](const Use& read) { return is_written_inside(read.tensor); };
      Stage stored = store_bound(anchor, action_.index, bound, itinerary_);
      if (std::ranges::any_of(stored.inputs, is_made_inside)) continue;
      bounds_.emplace_back(bound, stored.outputs[0].tensor);
      before.push_back(std::move(stored));
    }
    append_part(itinerary_, itinerary_.root, std::move(before), before_locals);
    for (int number = 0; number < std::ssize(stages_); ++number) {
      if (axis_.is_inside(number) && stages_[number].indices[axis_.indices[number]].is_reduction)
        add_sum(number);
    }
    add_tasks();
    add_later_stages();
  }

 private:
  // A reduction along the axis. Each block reduces into `partial`, which is then added to the running
  // results.
  struct Sum {
    Accumulation results;
    int partial;
  };

  [[nodiscard]] std::vector<Stage> stages_with(Standing standing) const {
    std::vector<Stage> stages;
    for (std::size_t number = 0; number < stages_.size(); ++number) {
      if (axis_.parts[number] == standing) stages.push_back(stages_[number]);
    }
    return stages;
  }

  [[nodiscard]] bool is_written_inside(int tensor) const {
    for (std::size_t number = 0; number < stages_.size(); ++number) {
      if (std::ranges::count(stages_[number].outputs, tensor, &Use::tensor) != 0)
        return axis_.is_inside(number);
    }
    return false;
  }

  void add_sum(int number) {
    const Stage& stage = stages_[number];
    Shape shape = {tasks_};
    for (const Size extent : parallel_extents(stage)) shape.push_back(extent);
    const int partial = itinerary_.add_task_buffer(
        itinerary_.tensors[stage.outputs[0].tensor].name + ".block", accumulator_type(stage), shape);
    sums_.emplace(number, Sum{Accumulation(stage, tasks_, itinerary_), partial});
  }

  static Use for_task(Use use, int tensor, Size task) {
    use.tensor = tensor;
    use.accesses.insert(use.accesses.begin(), Access{.offset = task});
    return use;
  }
  [[nodiscard]] Use partial_of(int number, Size task) const {
    return for_task(over_parallel_indices(stages_[number], 0), sums_.at(number).partial, task);
  }

  // With a halo, the blocks at the ends have parts of their own, which leaves the others no border.
  void add_tasks() {
    const Itinerary::Scope scope(itinerary_);
    Leg task = new_tasks(tasks_, itinerary_);
    for (auto& [number, sum] : sums_) sum.results.start(task.turn, task);
    const Size whole_blocks = floor_div(axis_.extent, action_.size);
    const bool has_ends = whole_blocks.is_fixed() && whole_blocks.fixed() > 2 &&
                          std::ranges::count(axis_.parts, Standing::Demanded) != 0;
    const i64 first = has_ends ? 1 : 0;
    const Size end = whole_blocks - first;
    if (has_ends) {
      const Itinerary::Scope opening(itinerary_);
      add_block(0, action_.size, task.turn, task.legs.emplace_back(Leg{.needs = {1 - task.turn}}));
    }
    if (end != first) task.legs.push_back(loop_over(first, end, task.turn));
    if (const Size rest = axis_.extent - (end * action_.size); rest != 0) {
      const Itinerary::Scope last(itinerary_);
      Leg& leg = task.legs.emplace_back(Leg{.needs = {task.turn + 2 - tasks_}});
      add_block(end * action_.size,
                itinerary_.settle(rest, {1, action_.size * (1 + first), axis_.extent}, leg), task.turn, leg);
    }
    itinerary_.root.legs.push_back(std::move(task));
  }

  // Tasks take neighbouring blocks, or every so many where the work grows from block to block.
  Leg loop_over(i64 first, Size end, Size task) {
    const Itinerary::Scope scope(itinerary_);
    const Size count = end - first;
    const std::string& name = stages_[action_.stage].indices[action_.index].name;
    const Size block = itinerary_.new_symbol({.typical = first + (count.typical() / 2),
                                              .least = first,
                                              .most = std::max((end - 1).most(), first),
                                              .name = action_.size == 1 ? name : name + ".block"});
    Leg body;
    add_block(block * action_.size, action_.size, task, body);
    const bool is_dealt = !body.settings.empty() && bounds_.empty();
    // The blocks at the ends count towards their tasks' shares.
    const Size all = first == 0 ? ceil_div(axis_.extent, action_.size) : end + 1;
    const Size start = maximum(share_start(all, task, tasks_), first);
    const Size stop = tasks_ == 1 ? end : minimum(share_start(all, task + 1, tasks_), end);
    Leg loop = itinerary_.new_loop(is_dealt ? ceil_div(count - task, tasks_) : stop - start, "turn");
    loop.settings.push_back({block, is_dealt ? (loop.turn * tasks_) + task + first : loop.turn + start, end});
    loop.unroll = bounds_.empty() ? 0 : 1;
    loop.legs.push_back(std::move(body));
    return loop;
  }

  // What a stage does in a block, before it is cut to that.
  Stage in_loop(int number, Size begin, Size task, Leg& leg) {
    Stage stage = stages_[number];
    if (number == action_.stage && !bounds_.empty())
      stage = with_bounds_fetched(stage, action_.index, bounds_, begin, leg, itinerary_);
    if (sums_.contains(number)) {
      const bool is_running = number == axis_.running_extreme;
      stage =
          reduction_into(stage, partial_of(number, task),
                         is_running ? std::optional(sums_.at(number).results.results(task)) : std::nullopt);
    }
    if (axis_.running_extreme < 0 || number == axis_.running_extreme) return stage;
    const int maximum = stages_[axis_.running_extreme].outputs[0].tensor;
    Rewriter rewriter(stage);
    rewriter.run([&](NodeId /*id*/, const FormulaNode& node) {
      if (node.op != Op::Read || stage.inputs[node.immediate].tensor != maximum) return no_node;
      const Use so_far =
          for_task(stage.inputs[node.immediate], sums_.at(axis_.running_extreme).partial, task);
      const NodeId value = rewriter.read(so_far, node.type);
      return axis_.follows_position ? value : finite_maximum(rewriter.nodes(), value);
    });
    return without_unused_parts(std::move(rewriter).finish_untidied());
  }

  void add_block(Size begin, Size count, Size task, Leg& leg) {
    Tensors& tensors = itinerary_.tensors;
    std::vector<Stage> body;
    std::vector<Shape> extents;
    std::vector<Stage> all;
    for (int number = 0; number < std::ssize(stages_); ++number) {
      if (!axis_.is_inside(number) || sums_.contains(number))
        all.push_back(sums_.contains(number) ? epilogue_from(stages_[number], partial_of(number, task))
                                             : stages_[number]);
      if (!axis_.is_inside(number)) continue;
      Stage stage = in_loop(number, begin, task, leg);
      extents.push_back(extents_of(stage.indices));
      if (axis_.parts[number] == Standing::Block)
        stage = shifted(std::move(stage), axis_.indices[number], begin, count);
      all.push_back(body.emplace_back(whole_region(stage, tensors).stage()));
    }
    std::vector<int> locals = locals_of(body, all, tensors);
    for (const auto& [number, sum] : sums_) std::erase(locals, sum.partial);
    trim_sums(body, tensors);
    trim_to_demand(body, locals, tensors);
    for (std::size_t number = 0; number < body.size(); ++number) {
      for (std::size_t index = 0; index < extents[number].size(); ++index) {
        Size& size = body[number].indices[index].size;
        if (size != extents[number][index] && size != count)
          size =
              itinerary_.settle(size, {is_at_most(1, size) ? 1 : 0, no_bound, extents[number][index]}, leg);
      }
    }
    append_part(itinerary_, leg, std::move(body), locals);
    for (const auto& [number, sum] : sums_) {
      if (number != axis_.running_extreme) append_part(itinerary_, leg, {update_of(number, task)});
    }
    if (axis_.running_extreme >= 0) append_part(itinerary_, leg, {update_of(axis_.running_extreme, task)});
  }

  // Adds a block's results to the running ones.
  Stage update_of(int number, Size task) {
    const Stage& stage = stages_[number];
    const DType type = accumulator_type(stage);
    Accumulation& results = sums_.at(number).results;
    StageBuilder builder(stage.indices);
    NodeBuilder& nodes = builder.nodes();
    NodeId value = builder.read(partial_of(number, task), type);
    if (number != axis_.running_extreme) {
      NodeId earlier = builder.read(results.earlier_results(task), type);
      if (axis_.followers.contains(number)) earlier = following(number, earlier, task, builder);
      value = nodes.apply(stage.formula.reduction->combine, type, earlier, value);
    }
    builder.write(results.results(task), value);
    return builder.finish_in_place();
  }

  // What a follower's earlier results become once a block has moved the extreme.
  NodeId following(int number, NodeId earlier, Size task, StageBuilder& builder) {
    const DType type = accumulator_type(stages_[axis_.running_extreme]);
    const Use& extreme = axis_.followers.at(number);
    NodeBuilder& nodes = builder.nodes();
    const DType own = nodes[earlier].type;
    const NodeId before = builder.read(extreme, type);
    const NodeId now = builder.read(for_task(extreme, sums_.at(axis_.running_extreme).partial, task), type);
    if (axis_.follows_position) {
      const NodeId stays = nodes.apply(Op::Or, DType::Bool, nodes.apply(Op::Equal, DType::Bool, before, now),
                                       nodes.apply(Op::NotEqual, DType::Bool, before, before));
      return nodes.apply(Op::Select, own, stays, earlier,
                         nodes.constant_bits(identity_of(Op::Minimum, own), own));
    }
    const NodeId fall =
        nodes.apply(Op::Subtract, type, finite_maximum(nodes, before), finite_maximum(nodes, now));
    return nodes.apply(Op::Multiply, own, earlier, nodes.apply(Op::Exp, type, fall));
  }

  // In their order, since each may read those before it.
  void add_later_stages() {
    std::vector<Stage> waiting;
    const auto flush = [&] {
      const std::vector<int> locals = locals_of(waiting, stages_, itinerary_.tensors);
      append_part(itinerary_, itinerary_.root, std::exchange(waiting, {}), locals);
    };
    for (int number = 0; number < std::ssize(stages_); ++number) {
      if (axis_.parts[number] == Standing::After) waiting.push_back(stages_[number]);
      if (!sums_.contains(number)) continue;
      flush();
      sums_.at(number).results.finish(itinerary_.root);
    }
    flush();
  }

  std::vector<Stage> stages_;
  SweepAction action_;
  Itinerary& itinerary_;
  SweptAxis axis_;
  int tasks_;
  std::map<int, Sum> sums_;  // By stage.
  std::vector<std::pair<DataBound, int>> bounds_;
};

}  // namespace

const char* why_no_blocks(const Graph& graph, const SweepAction& action) {
  const std::optional<SweptAxis> axis = find_axis(graph.stages, graph.tensors, action.stage, action.index);
  if (!axis) return "a recurrence or a blocked layout ties the positions of that index together";
  return action.is_parallel && axis->running_extreme >= 0
             ? "blocks that hand on a running maximum or minimum cannot be parallel"
             : nullptr;
}

void plan_blocks(std::vector<Stage> stages, const SweepAction& action, int tasks, Itinerary& itinerary) {
  BlockPlanner(std::move(stages), action, tasks, itinerary).run();
}

}  // namespace kirsch::core
