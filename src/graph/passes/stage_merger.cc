#include "graph/passes/stage_merger.h"

#include <algorithm>
#include <unordered_map>

#include "graph/passes/stage_builder.h"

namespace kirsch::core {
namespace {

// Two groups with more than this many tied up between them are left apart, which keeps merging linear.
constexpr std::size_t most_groups_moved = 32;

// Whether a reduction tests something for being one of its result's positions.
bool may_scatter(const Stage& stage, const std::vector<TensorInfo>& tensors) {
  const std::vector<FormulaNode>& nodes = stage.formula.nodes;
  const auto is_position = [&](NodeId id) {
    while (nodes[id].op == Op::Convert) id = nodes[id].arguments[0];
    return nodes[id].op == Op::Read &&
           tensors[stage.inputs[nodes[id].immediate].tensor].role == Role::Counter;
  };
  return stage.formula.reduction && std::ranges::any_of(nodes, [&](const FormulaNode& node) {
           return node.op == Op::Equal && is_position(node.arguments[0]) != is_position(node.arguments[1]);
         });
}

}  // namespace

StageMerger::StageMerger(Graph graph) : graph_(std::move(graph)), wiring_(wiring_of(graph_)) {
  groups_.reserve(graph_.stages.size());
  has_hidden_gather_.resize(graph_.tensors.size());
  for (int number = 0; number < std::ssize(graph_.stages); ++number) {
    Stage& stage = graph_.stages[number];
    groups_.push_back({{number},
                       std::move(stage.indices),
                       stage.formula.reduction.has_value(),
                       number,
                       std::ssize(stage.inputs) + std::ssize(stage.outputs)});
    groups_.back().keeps_indices = graph_.is_exposed && may_scatter(stage, graph_.tensors);
    group_numbers_.push_back(number);
    for (const FormulaNode& node : stage.formula.nodes) {
      if (node.op != Op::Subscript) continue;
      const Use& use = stage.inputs[subscripted_operand(node)];
      if (use.accesses[subscripted_dimension(node)].reach == 0) has_hidden_gather_[use.tensor] = true;
    }
  }
}

StageMerger::Outcome StageMerger::merge_with_writer(Port reader) {
  const Use& read = graph_.stages[reader.stage].inputs[reader.operand];
  const Wiring& wiring = wiring_[read.tensor];
  const Use& write = graph_.stages[wiring.writer.stage].outputs[wiring.writer.operand];
  if (graph_.tensors[read.tensor].is_kept &&
      graph_.tensors[graph_.stages[reader.stage].outputs[0].tensor].role == Role::Output)
    return Outcome::DifferentPoints;
  const bool vanishes = wiring.readers.size() == 1 && graph_.tensors[read.tensor].role != Role::Output;
  return merge({group_numbers_[wiring.writer.stage], &write}, {group_numbers_[reader.stage], &read},
               vanishes ? 2 : 1);
}

StageMerger::Outcome StageMerger::merge_readers(Port first, Port second) {
  const auto side = [&](Port port) {
    return Side{group_numbers_[port.stage], &graph_.stages[port.stage].inputs[port.operand]};
  };
  return merge(side(first), side(second), 0);
}

StageMerger::Outcome StageMerger::merge(Side host, Side guest, i64 operands_saved) {
  if (host.group == guest.group) return Outcome::Merged;
  const auto weight = [&](Side side) {
    return std::pair(groups_[side.group].has_reduction, groups_[side.group].stages.size());
  };
  if (weight(guest) > weight(host)) std::swap(host, guest);
  Group& into = groups_[host.group];
  Group& from = groups_[guest.group];
  if (from.has_reduction) return Outcome::TwoReductions;
  const i64 operands = into.most_operands + from.most_operands - operands_saved;
  if (operands > max_operands) return Outcome::TooManyOperands;

  const Shape& shape = graph_.tensors[host.use->tensor].shape;
  if (!is_one_to_one(*host.use, into.indices, shape) || !is_one_to_one(*guest.use, from.indices, shape))
    return Outcome::DifferentPoints;
  std::optional<Alignment> alignment = align(into.indices, *host.use, from.indices, *guest.use);
  if (!alignment || (into.keeps_indices && !alignment->reader.empty()) ||
      !passes_values_in_place(host.group, guest.group, *alignment))
    return Outcome::DifferentPoints;
  const auto can_take = [&](const Group& group, const IndexValues& values) {
    return values.empty() || std::ranges::all_of(group.stages, [&](int stage) {
             return keeps_blocks_whole(graph_.stages[stage], values, graph_.tensors);
           });
  };
  if (!can_take(into, alignment->reader) || !can_take(from, alignment->writer)) return Outcome::CutsBlocks;
  const std::optional<int> position = make_adjacent(host.group, guest.group);
  if (!position) return Outcome::Cycle;

  if (!alignment->reader.empty()) {
    for (const int stage : into.stages) substitute_indices(graph_.stages[stage], alignment->reader);
    into.indices = std::move(alignment->indices);
  }
  for (const int stage : from.stages) {
    substitute_indices(graph_.stages[stage], alignment->writer);
    group_numbers_[stage] = host.group;
    into.stages.push_back(stage);
  }
  into.position = *position;
  into.most_operands = operands;
  from = {};
  return Outcome::Merged;
}

// Whether each value that one group reads of the other's is the one computed at the same point.
bool StageMerger::passes_values_in_place(int host, int guest, const Alignment& alignment) const {
  const auto is_same_element = [&](const Use& of_host, const Use& of_guest) {
    if (has_hidden_gather_[of_host.tensor]) return false;
    const Use refined = alignment.reader.empty() ? of_host : substitute_indices(of_host, alignment.reader);
    return without_unit_terms(refined, alignment.indices).accesses ==
           without_unit_terms(substitute_indices(of_guest, alignment.writer), alignment.indices).accesses;
  };
  for (const int member : groups_[guest].stages) {
    for (const Use& input : graph_.stages[member].inputs) {
      const Port writer = wiring_[input.tensor].writer;
      if (writer.stage < 0 || group_numbers_[writer.stage] != host) continue;
      if (!is_same_element(graph_.stages[writer.stage].outputs[writer.operand], input)) return false;
    }
    for (const Use& output : graph_.stages[member].outputs) {
      for (const Port reader : wiring_[output.tensor].readers) {
        if (group_numbers_[reader.stage] != host) continue;
        const Stage& stage = graph_.stages[reader.stage];
        if (stage.formula.reduction || !is_same_element(stage.inputs[reader.operand], output)) return false;
      }
    }
  }
  return true;
}

// Whether `visit` holds for every group that reads this one's results, or that writes its inputs.
template <class Visit>
bool StageMerger::all_neighbours(int group, Direction direction, Visit visit) const {
  const auto holds = [&](Port port) {
    return port.stage < 0 || group_numbers_[port.stage] == group || visit(group_numbers_[port.stage]);
  };
  return std::ranges::all_of(groups_[group].stages, [&](int member) {
    const Stage& stage = graph_.stages[member];
    if (direction == Direction::Writers) {
      return std::ranges::all_of(stage.inputs,
                                 [&](const Use& input) { return holds(wiring_[input.tensor].writer); });
    }
    return std::ranges::all_of(stage.outputs, [&](const Use& output) {
      return std::ranges::all_of(wiring_[output.tensor].readers, holds);
    });
  });
}

// The groups that `from` reaches and that run between it and `to`, in order. Nothing if one of them reaches
// `to`, or if they are too many.
std::optional<std::vector<int>> StageMerger::groups_between(int from, int to, Direction direction) const {
  std::vector<int> found;
  for (std::size_t next = 0; next <= found.size(); ++next) {
    const bool goes_on = all_neighbours(next == 0 ? from : found[next - 1], direction, [&](int group) {
      if (group == to) return next == 0;
      const bool is_between =
          (groups_[group].position < groups_[to].position) == (direction == Direction::Readers);
      if (is_between && std::ranges::find(found, group) == found.end()) found.push_back(group);
      return found.size() <= most_groups_moved;
    });
    if (!goes_on) return std::nullopt;
  }
  std::ranges::sort(found, {}, [&](int group) { return groups_[group].position; });
  return found;
}

// Finds a position at which both groups can run. Of the groups between them, those that the later one needs
// move up and those that need the earlier one move down, each into a position that one of them had.
std::optional<int> StageMerger::make_adjacent(int a, int b) {
  const auto [early, late] = groups_[a].position < groups_[b].position ? std::pair(a, b) : std::pair(b, a);
  // Usually the smaller group can just move to the larger.
  std::optional<std::vector<int>> after;
  if (groups_[early].stages.size() < groups_[late].stages.size()) {
    after = groups_between(early, late, Direction::Readers);
    if (!after) return std::nullopt;
    if (after->empty()) return groups_[late].position;
  }
  const std::optional<std::vector<int>> before = groups_between(late, early, Direction::Writers);
  if (!before) return std::nullopt;
  if (before->empty()) return groups_[early].position;
  if (!after) after = groups_between(early, late, Direction::Readers);
  if (!after) return std::nullopt;

  std::vector<int> order = *before;
  order.insert(order.end(), {early, late});
  order.insert(order.end(), after->begin(), after->end());
  std::vector<int> positions(order.size());
  std::ranges::transform(order, positions.begin(), [&](int group) { return groups_[group].position; });
  std::ranges::sort(positions);
  for (std::size_t i = 0; i < order.size(); ++i) groups_[order[i]].position = positions[i];
  return groups_[late].position;
}

Stage StageMerger::join(Group& group) {
  if (group.stages.size() == 1) {
    Stage& only = graph_.stages[group.stages[0]];
    only.indices = std::move(group.indices);
    return std::move(only);
  }
  std::ranges::sort(group.stages);
  const auto is_outside = [&](Port reader) { return &group_of(reader.stage) != &group; };
  StageBuilder builder(std::move(group.indices));
  std::unordered_map<int, NodeId> values;  // By tensor.
  for (const int member : group.stages) {
    Stage& stage = graph_.stages[member];
    const std::vector<NodeId> results = builder.import(stage, [&](NodeId id) {
      const FormulaNode& node = stage.formula.nodes[id];
      const auto value =
          node.op == Op::Read ? values.find(stage.inputs[node.immediate].tensor) : values.end();
      return value == values.end() ? no_node : value->second;
    });
    for (std::size_t i = 0; i < results.size(); ++i) {
      const int tensor = stage.outputs[i].tensor;
      values[tensor] = results[i];
      const std::vector<Port>& readers = wiring_[tensor].readers;
      if (graph_.tensors[tensor].role == Role::Output || readers.empty() ||
          std::ranges::any_of(readers, is_outside)) {
        builder.write(std::move(stage.outputs[i]), results[i]);
      }
    }
  }
  return builder.finish();
}

Graph StageMerger::finish() {
  std::vector<Group*> by_position(groups_.size());
  for (Group& group : groups_) {
    if (!group.stages.empty()) by_position[group.position] = &group;
  }
  std::vector<Stage> stages;
  for (Group* group : by_position) {
    if (group != nullptr) stages.push_back(join(*group));
  }
  graph_.stages = std::move(stages);
  return std::move(graph_);
}

}  // namespace kirsch::core
