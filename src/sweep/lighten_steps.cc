#include "sweep/lighten_steps.h"

#include "graph/constraints.h"
#include "graph/passes/align.h"
#include "graph/passes/work.h"
#include "narrow/rewriter.h"
#include "sweep/halves.h"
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

}  // namespace kirsch::core
