#include "sweep/lighten_steps.h"

#include <set>

#include "graph/constraints.h"
#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/halves.h"
#include "sweep/plan_regions.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

constexpr std::size_t most_inlined_nodes = 512;
// Two smaller steps fit the first level, or nearly.
constexpr i64 least_overwritten_points = 4096;

bool has_op(const Stage& stage, Op op) {
  return std::ranges::count(stage.formula.nodes, op, &FormulaNode::op) != 0;
}

// The reader with the writer's formula for one of its reads.
std::optional<Stage> with_inlined(const Stage& reader, int operand, Stage writer, Tensors& tensors) {
  const Use& read = reader.inputs[operand];
  const std::optional<Alignment> alignment = align(reader.indices, read, writer.indices, writer.outputs[0]);
  if (!alignment || !alignment->reader.empty() || !keeps_blocks_whole(writer, alignment->writer, tensors))
    return std::nullopt;
  substitute_indices(writer, alignment->writer);
  for (Use& input : writer.inputs) {
    if (read.fill && !input.fill && tensors[input.tensor].role != Role::Counter) input.fill = 0;
  }
  const Shape shape = tensors[read.tensor].shape;
  return with_nodes_replaced(reader, [&](StageBuilder& builder, NodeId id) {
    const FormulaNode& node = reader.formula.nodes[id];
    if (node.op != Op::Read || static_cast<int>(node.immediate) != operand) return no_node;
    NodeId value = builder.import(writer)[0];
    for (std::size_t d = 0; read.fill && d < shape.size(); ++d) {
      for (const Access& margin :
           {read.accesses[d], margin_between(read.accesses[d], {.offset = shape[d] - 1})})
        value = unless_negative(builder.nodes(), builder.read({plain_counter(tensors), {margin}}, DType::I32),
                                value, *read.fill);
    }
    return value;
  });
}

}  // namespace

void inline_across_steps(Recurrence& recurrence, std::span<const Stage> later, Tensors& tensors) {
  std::vector<Stage>& stages = recurrence.stages;
  for (std::size_t number = stages.size(); number-- > 0;) {
    const Stage& writer = stages[number];
    const int tensor = writer.outputs[0].tensor;
    const auto count_reads = [&](std::span<const Stage> among) {
      i64 count = 0;
      for (const Stage& stage : among) count += std::ranges::count(stage.inputs, tensor, &Use::tensor);
      return count;
    };
    if (writer.outputs.size() != 1 || writer.formula.reduction ||
        tensors[tensor].role != Role::Intermediate || has_op(writer, Op::Require) ||
        count_reads(later) != 0 || count_reads(stages) != 1 || count_reads({&writer, 1}) != 0)
      continue;
    Stage& reader =
        *std::ranges::find_if(stages, [&](const Stage& stage) { return count_reads({&stage, 1}) != 0; });
    const auto read = std::ranges::find(reader.inputs, tensor, &Use::tensor);
    const auto is_gathered = [](const Access& access) { return access.reach != 0; };
    if (reader.formula.reduction || std::ranges::any_of(read->accesses, is_gathered) ||
        varying_indices(*read, reader) != varying_indices(reader.outputs[0], reader) ||
        recurrence.distance_of(*read, reader).value_or(0) == 0 ||
        reader.formula.nodes.size() + writer.formula.nodes.size() > most_inlined_nodes)
      continue;
    if (std::optional<Stage> inlined =
            with_inlined(reader, static_cast<int>(read - reader.inputs.begin()), writer, tensors)) {
      reader = *std::move(inlined);
      recurrence.timelines.erase(tensor);
      stages.erase(stages.begin() + static_cast<std::ptrdiff_t>(number));
    }
  }
}

void copy_out_edges(Recurrence& recurrence, Tensors& tensors) {
  Stage stage = recurrence.stages[0];
  const Order order = stage.orders[0];
  const int tensor = stage.outputs[0].tensor;
  if (recurrence.stages.size() != 1 || stage.outputs.size() != 1 || stage.formula.reduction ||
      has_subscript(stage) || tensors[tensor].role != Role::Intermediate ||
      recurrence.step_points() < least_overwritten_points)
    return;
  const u64 all = varying_indices(stage.outputs[0], stage);
  std::vector<Stage> copies;
  for (Use& read : stage.inputs) {
    if (read.tensor != tensor) continue;
    Use own = stage.outputs[0];
    own.accesses[recurrence.timelines[tensor].dimension].offset += order.is_backward ? 1 : -1;
    if (read.accesses == own.accesses) continue;
    const u64 indices = varying_indices(read, stage);
    if (indices == all || recurrence.distance_of(read, stage) != 1) return;
    std::vector<int> kept = indices_in(indices & ~(u64{1} << order.index));
    kept.insert(kept.begin(), order.index);
    const Use edge =
        add_tensor_over(tensors, tensors[tensor].name + ".edge", tensors[tensor].type, stage, kept);
    StageBuilder copy(stage.indices);
    copy.write(edge, copy.read(std::exchange(read, edge), tensors[tensor].type));
    copies.push_back(copy.finish());
  }
  recurrence.stages[0] = std::move(stage);
  for (Stage& copy : copies) recurrence.add(std::move(copy), 0, order.shift, true);
}

void copy_out_last_steps(Recurrence& recurrence, std::span<Stage> later, Tensors& tensors) {
  std::vector<Stage>& stages = recurrence.stages;
  for (int first = 0; first < std::ssize(stages);) {
    const StageRange unit = unit_from(stages, first, 1);
    std::vector<Stage> copies;
    for (const Stage& stage : std::span(stages).subspan(first, unit.end - first)) {
      if (stage.orders.size() < 2 || stage.outputs.size() != 1 || stage.formula.reduction) continue;
      const Use& output = stage.outputs[0];
      const Order inner = stage.orders[1];
      const int dimension = dimension_along(output, inner.index);
      const Access last{.offset = inner.is_backward ? 0 : stage.indices[inner.index].size - 1};
      std::vector<Use*> reads;
      for (const auto others : {std::span(stages).first(first), std::span(stages).subspan(unit.end), later}) {
        for (Stage& reader : others) {
          for (Use& read : reader.inputs) {
            if (read.tensor == output.tensor) reads.push_back(&read);
          }
        }
      }
      const auto is_last = [&](const Use* read) { return read->accesses[dimension] == last; };
      if (reads.empty() || !std::ranges::all_of(reads, is_last) ||
          tensors[output.tensor].role != Role::Intermediate || stage.indices[inner.index].size.least() < 2 ||
          output.accesses != over_parallel_indices(stage, 0).accesses ||
          point_count(stage, ~u64{0} & ~(u64{1} << stage.orders[0].index)) < least_overwritten_points)
        continue;
      std::vector<IndexInfo> indices = stage.indices;
      indices[inner.index].size = 1;
      const DType type = tensors[output.tensor].type;
      const Use kept{
          add_intermediate(tensors, tensors[output.tensor].name + ".last", type, extents_of(indices)),
          output.accesses};
      Use source = output;
      source.accesses[dimension] = last;
      StageBuilder copy(indices);
      copy.write(kept, copy.read(source, type));
      copies.emplace_back(copy.finish_in_place()).orders = {stage.orders[0]};
      recurrence.timelines[kept.tensor] = recurrence.timelines.at(output.tensor);
      for (Use* read : reads)
        std::tie(read->tensor, read->accesses[dimension]) = std::pair(kept.tensor, Access{});
    }
    stages.insert(stages.begin() + unit.end, copies.begin(), copies.end());
    first = unit.end + static_cast<int>(copies.size());
  }
}

void trim_to_changes(Stage& stage, Leg& leg, Itinerary& itinerary) {
  const Place written = itinerary.place_of(stage.outputs[0].tensor);
  const auto is_overwritten = [&](const Use& read) {
    const Place place = itinerary.place_of(read.tensor);
    return place.source == written.source && place.offset == written.offset &&
           read.accesses == stage.outputs[0].accesses;
  };
  Tensors& tensors = itinerary.tensors;
  if (stage.outputs.size() != 1 || stage.formula.reduction || !stage.orders.empty() ||
      has_op(stage, Op::Require) || point_count(stage, ~u64{0}) < least_overwritten_points ||
      std::ranges::none_of(stage.inputs, is_overwritten) || !has_conditions(stage, tensors))
    return;
  std::vector<Region> regions = cut_regions(whole_region(stage, tensors), parallel_indices(stage), tensors);
  std::erase_if(regions, [&](const Region& region) {
    const FormulaNode& result = region.stage().formula.nodes[region.stage().formula.results[0]];
    return result.op == Op::Read && result.arguments[0] == no_node &&
           is_overwritten(region.stage().inputs[result.immediate]);
  });
  if (regions.size() == 1) stage = within_box(regions[0].stage(), regions[0].box, leg, itinerary);
}

Stage at_usual_step(const Stage& stage, Tensors& tensors) {
  const Region whole = whole_region(stage, tensors);
  const int step = stage.orders[0].index;
  const Size middle = floor_div(stage.indices[step].size, 2);
  return part_of(whole, step, {{middle}, {middle + 1}}, tensors).value_or(whole).stage();
}

std::vector<Stage> hoist_steady_values(Stage& stage, const Recurrence& recurrence, Tensors& tensors) {
  constexpr i64 least_steps = 8;
  const int step = stage.orders[0].index;
  const int lanes = likely_lanes_index(stage, parallel_indices(stage) & ~(u64{1} << step), tensors);
  if (stage.formula.reduction || lanes < 0 || has_subscript(stage) || has_op(stage, Op::Require) ||
      stage.formula.nodes.size() > most_inlined_nodes ||
      typical_extent(stage.indices[step].size) < least_steps)
    return {};
  const Stage usual = at_usual_step(stage, tensors);
  const std::vector<FormulaNode>& nodes = usual.formula.nodes;
  const std::vector<u64> indices = indices_of_nodes(usual);
  std::vector<bool> is_steady;
  std::vector<bool> is_slow;
  std::set<NodeId> chosen;
  for (const FormulaNode& node : nodes) {
    const Use* read = node.op == Op::Read ? &usual.inputs[node.immediate] : nullptr;
    bool steady = ((indices[is_steady.size()] >> step) & 1) == 0 &&
                  (read == nullptr || !recurrence.writes(read->tensor));
    bool slow = read == nullptr ? is_costly(node) && is_float(node.type)
                                : tensors[read->tensor].role != Role::Counter &&
                                      std::abs(stride_along(*read, lanes, tensors)) > 1;
    for (const NodeId id : node.arguments) {
      if (id != no_node) std::tie(steady, slow) = std::pair(steady && is_steady[id], slow || is_slow[id]);
    }
    for (const NodeId id : node.arguments) {
      if (id != no_node && !steady && is_steady[id] && is_slow[id] && indices[id] != 0) chosen.insert(id);
    }
    is_steady.push_back(steady);
    is_slow.push_back(slow);
  }
  // Equal formulas get one number, which finds those values in the stage itself.
  StageBuilder numbers(stage.indices);
  std::map<NodeId, Use> stored;
  std::vector<Stage> before;
  for (const NodeId id : chosen) {
    StageBuilder value(stage.indices);
    const std::string stem = tensors[stage.outputs[0].tensor].name + ".steady";
    const Use use = add_tensor_over(tensors, stem, nodes[id].type, stage, indices_in(indices[id]));
    value.write(use, value.import(value_of(usual, id))[0]);
    before.push_back(value.finish());
    stored[numbers.import(value_of(usual, id))[0]] = use;
  }
  if (stored.empty()) return {};
  const Stage old = stage;
  const std::vector<u64> own = indices_of_nodes(old);
  stage = with_nodes_replaced(old, [&](StageBuilder& builder, NodeId id) {
    if (((own[id] >> step) & 1) != 0) return no_node;
    const auto found = stored.find(numbers.import(value_of(old, id))[0]);
    return found == stored.end() ? no_node : builder.read(found->second, old.formula.nodes[id].type);
  });
  std::erase_if(before, [&](const Stage& each) {
    return std::ranges::count(stage.inputs, each.outputs[0].tensor, &Use::tensor) == 0;
  });
  return before;
}

}  // namespace kirsch::core
