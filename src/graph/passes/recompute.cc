#include "graph/passes/recompute.h"

#include <algorithm>

#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/stage_builder.h"

namespace kirsch::core {
namespace {

bool has_gather(const Stage& stage) {
  return std::ranges::any_of(stage.formula.nodes, [](const FormulaNode& node) {
    return node.op == Op::Subscript || node.op == Op::Require;
  });
}

// Whether the derivation copies a tensor that `read` would fall outside of just where it falls outside the
// copy.
bool can_hand_on_fill(const Use& read, const Stage& reader, const Stage& derivation,
                      const std::vector<TensorInfo>& tensors) {
  if (derivation.formula.nodes.size() != 1 || derivation.inputs.size() != 1) return false;
  const Use& source = derivation.inputs[0];
  if (tensors[source.tensor].role == Role::Counter || (source.fill && source.fill != read.fill)) return false;
  const Shape& shape = tensors[read.tensor].shape;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (!falls_outside(read.accesses[d], reader.indices, shape[d])) continue;
    const Access& written = derivation.outputs[0].accesses[d];
    const auto same = std::ranges::find(source.accesses, written);
    if (!written.is_plain() || shape[d] == 1 || same == source.accesses.end() ||
        tensors[source.tensor].shape[same - source.accesses.begin()] != shape[d]) {
      return false;
    }
  }
  return true;
}

// One that moves with a tile starts elsewhere than at 0.
int wide_counter(std::vector<TensorInfo>& tensors) {
  const auto found = std::ranges::find_if(tensors, [](const TensorInfo& tensor) {
    return tensor.role == Role::Counter && tensor.type == DType::I64 && !tensor.values;
  });
  if (found != tensors.end()) return static_cast<int>(found - tensors.begin());
  const int number = add_intermediate(tensors, "index.i64", DType::I64, {1});
  tensors.back().role = Role::Counter;
  return number;
}

// `value` where `read` is inside its tensor, and its fill elsewhere.
NodeId fill_outside(StageBuilder& builder, NodeId value, const Use& read, std::vector<TensorInfo>& tensors) {
  NodeBuilder& nodes = builder.nodes();
  const DType type = nodes[value].type;
  for (std::size_t d = 0; d < read.accesses.size(); ++d) {
    const Size extent = tensors[read.tensor].shape[d];
    if (!falls_outside(read.accesses[d], builder.indices(), extent)) continue;
    // As an unsigned number, a negative position is past the end too.
    const auto count = [&](const Access& access) {
      return nodes.apply(Op::Bitcast, DType::U64,
                         builder.read({wide_counter(tensors), {access}}, DType::I64));
    };
    const NodeId position = count(read.accesses[d]);
    const NodeId end =
        extent.is_fixed() ? nodes.constant_bits(extent.fixed(), DType::U64) : count({.offset = extent});
    const NodeId is_inside = nodes.apply(Op::Less, DType::Bool, position, end);
    value = nodes.apply(Op::Select, type, is_inside, value, nodes.constant_bits(*read.fill, type));
  }
  return value;
}

NodeId import_derivation(StageBuilder& builder, const Stage& reader, const Use& read, Stage derivation,
                         std::vector<TensorInfo>& tensors) {
  const std::optional<Alignment> alignment =
      align(reader.indices, read, derivation.indices, derivation.outputs[0]);
  if (!alignment || !alignment->reader.empty() || !keeps_blocks_whole(derivation, alignment->writer, tensors))
    return no_node;
  const bool is_padded = read.fill && falls_outside(read, reader.indices, tensors[read.tensor]);
  const bool hands_on_fill = is_padded && can_hand_on_fill(read, reader, derivation, tensors);
  substitute_indices(derivation, alignment->writer);
  for (Use& input : derivation.inputs) {
    if (is_padded && !input.fill) input.fill = hands_on_fill ? read.fill : 0;
    if (!falls_outside(input, reader.indices, tensors[input.tensor])) input.fill.reset();
  }
  const NodeId value = builder.import(derivation)[0];
  return is_padded && !hands_on_fill ? fill_outside(builder, value, read, tensors) : value;
}

// Splits the reader's indices as the derivations need, and says which inputs can be replaced.
std::vector<const Stage*> prepare_reader(Stage& reader, const Derivations& derivations,
                                         const std::vector<TensorInfo>& tensors, PaddedReads padded_reads) {
  std::vector<const Stage*> chosen(reader.inputs.size());
  i64 operands = std::ssize(reader.inputs) + std::ssize(reader.outputs);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Use& read = reader.inputs[i];
    const auto found = derivations.find(read.tensor);
    if (found == derivations.end()) continue;
    const Stage& derivation = found->second;
    i64 added = std::ssize(derivation.inputs) - 1;
    if (read.fill && falls_outside(read, reader.indices, tensors[read.tensor]) &&
        !can_hand_on_fill(read, reader, derivation, tensors)) {
      if (padded_reads == PaddedReads::Keep || has_gather(derivation)) continue;
      added += std::ssize(read.accesses) * (symbols_of(tensors[read.tensor].shape) == 0 ? 1 : 2);
    }
    std::optional<Alignment> alignment =
        align(reader.indices, read, derivation.indices, derivation.outputs[0]);
    if (!alignment || operands + added > max_operands ||
        !keeps_blocks_whole(reader, alignment->reader, tensors) ||
        !keeps_blocks_whole(derivation, alignment->writer, tensors))
      continue;
    if (!alignment->reader.empty()) {
      substitute_indices(reader, alignment->reader);
      reader.indices = std::move(alignment->indices);
    }
    operands += added;
    chosen[i] = &derivation;
  }
  return chosen;
}

}  // namespace

bool is_view(const Stage& derivation) {
  const std::vector<FormulaNode>& nodes = derivation.formula.nodes;
  return !derivation.formula.reduction && std::ranges::all_of(nodes, [&](const FormulaNode& node) {
    if (node.op != Op::Convert)
      return node.op == Op::Read || node.op == Op::Constant || node.op == Op::Bitcast;
    const DType from = nodes[node.arguments[0]].type;
    return is_integer(from) && is_integer(node.type) && bytes_of(from) == bytes_of(node.type) &&
           bytes_of(from) >= 4;
  });
}

Stage recompute_inputs(Stage reader, const Derivations& derivations, std::vector<TensorInfo>& tensors,
                       PaddedReads padded_reads) {
  const std::vector<const Stage*> chosen = prepare_reader(reader, derivations, tensors, padded_reads);
  if (std::ranges::count(chosen, nullptr) == std::ssize(chosen)) return reader;
  StageBuilder builder(reader.indices);
  const std::vector<NodeId> results = builder.import(reader, [&](NodeId id) {
    const FormulaNode& node = reader.formula.nodes[id];
    if (node.op != Op::Read || node.arguments[0] != no_node || chosen[node.immediate] == nullptr)
      return no_node;
    return import_derivation(builder, reader, reader.inputs[node.immediate], *chosen[node.immediate],
                             tensors);
  });
  for (std::size_t i = 0; i < results.size(); ++i) builder.write(std::move(reader.outputs[i]), results[i]);
  return builder.finish();
}

}  // namespace kirsch::core
