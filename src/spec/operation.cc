#include "spec/operation.h"

namespace kirsch::core {
namespace {

u64 hash_accesses(u64 hash, const std::vector<Access>& accesses) {
  for (const Access& access : accesses) {
    for (const Term& term : access.terms) hash = mix_hash(mix_hash(hash, term.index + 1), term.coefficient);
    hash = mix_hash(mix_hash(hash, access.offset.hash()), access.reach.hash());
  }
  return mix_hash(hash, accesses.size());
}

u64 hash_fill(u64 hash, std::optional<u64> fill) {
  return mix_hash(mix_hash(hash, fill ? 1 : 2), fill.value_or(0));
}

u64 hash_formula(u64 hash, const Formula& formula) {
  for (const FormulaNode& node : formula.nodes) hash = mix_hash(hash, hash_of(node));
  for (const NodeId result : formula.results) hash = mix_hash(hash, result);
  if (!formula.reduction) return hash;
  return mix_hash(mix_hash(hash, static_cast<u64>(formula.reduction->combine)), formula.reduction->term);
}

u64 hash_composition(u64 hash, const Composition& composition) {
  for (const Stage& stage : composition.graph.stages) {
    hash = hash_formula(hash, stage.formula);
    for (const IndexInfo& index : stage.indices) hash = mix_hash(hash, index.is_reduction ? 1 : 2);
    for (const auto* uses : {&stage.inputs, &stage.outputs}) {
      for (const Use& use : *uses)
        hash = hash_fill(hash_accesses(mix_hash(hash, use.tensor), use.accesses), use.fill);
    }
  }
  for (const TensorInfo& tensor : composition.graph.tensors) {
    hash = mix_hash(hash, static_cast<u64>(tensor.type));
    for (const Axis& axis : tensor.layout) hash = mix_hash(mix_hash(hash, axis.stride.hash()), axis.block);
  }
  for (const auto& accesses : composition.stage_indices) hash = hash_accesses(hash, accesses);
  for (const auto& accesses : composition.tensor_regions) hash = hash_accesses(hash, accesses);
  return hash;
}

SymbolSet symbols_in(const std::vector<Access>& accesses) {
  SymbolSet symbols = 0;
  for (const Access& access : accesses) symbols |= access.offset.symbols() | access.reach.symbols();
  return symbols;
}

// Those that `unfold` reads. It replaces the other extents, and the operands' layouts.
SymbolSet symbols_in(const Composition& composition) {
  SymbolSet symbols = 0;
  for (const Stage& stage : composition.graph.stages) {
    for (const Use& use : stage.inputs) symbols |= symbols_in(use.accesses);
  }
  for (const TensorInfo& tensor : composition.graph.tensors) {
    if (tensor.role != Role::Intermediate) continue;
    for (const Axis& axis : tensor.layout) symbols |= axis.stride.symbols() | axis.block_stride.symbols();
  }
  for (const auto& accesses : composition.stage_indices) symbols |= symbols_in(accesses);
  for (const auto& accesses : composition.tensor_regions) symbols |= symbols_in(accesses);
  return symbols;
}

void mark_readers(Operation& operation) {
  const Formula& formula = operation.formula;
  const std::vector<bool> in_results = nodes_needed_by(formula.nodes, formula.results);
  const std::vector<bool> in_term =
      formula.reduction ? nodes_needed_by(formula.nodes, {formula.reduction->term}) : in_results;
  for (std::size_t id = 0; id < formula.nodes.size(); ++id) {
    const FormulaNode& node = formula.nodes[id];
    if (!in_term[id] && !in_results[id]) continue;
    operation.lane_bytes = std::max(operation.lane_bytes, lane_bytes_of(node.type));
    if (in_term[id])
      operation.term_lane_bytes = std::max(operation.term_lane_bytes, lane_bytes_of(node.type));
    if (node.op != Op::Read) continue;
    Operand& operand = operation.operands[node.immediate];
    operand.is_in_term |= in_term[id];
    operand.is_in_epilogue |= formula.reduction && in_results[id];
    operand.is_gathered |= node.arguments[0] != no_node;
  }
}

// The operand that a node reads, through widening conversions, or -1.
int operand_behind(const Formula& formula, NodeId id) {
  const FormulaNode* node = &formula.nodes[id];
  while (node->op == Op::Convert && bytes_of(formula.nodes[node->arguments[0]].type) < bytes_of(node->type)) {
    node = &formula.nodes[node->arguments[0]];
  }
  return node->op == Op::Read ? static_cast<int>(node->immediate) : -1;
}

int find_annihilator(const Operation& operation) {
  const Formula& formula = operation.formula;
  if (!formula.reduction || formula.reduction->combine != Op::Add) return -1;
  const FormulaNode& term = formula.nodes[formula.reduction->term];
  if (term.op != Op::Multiply) return -1;
  for (const int side : {0, 1}) {
    const int padded = operand_behind(formula, term.arguments.at(side));
    const int other = operand_behind(formula, term.arguments.at(1 - side));
    if (padded < 0 || other < 0 || operation.operands[padded].fill != u64{0}) continue;
    // Zero times an infinity is no zero.
    const Operand& factor = operation.operands[other];
    if (!is_float(term.type) || (factor.is_finite && !factor.fill)) return padded;
  }
  return -1;
}

}  // namespace

bool Operation::has_epilogue() const {
  return formula.results.size() != 1 || formula.nodes[formula.results[0]].op != Op::Reduced;
}

bool Composition::operator==(const Composition& other) const {
  const auto& [own_graph, own_indices, own_regions] = *this;
  return own_indices == other.stage_indices && own_regions == other.tensor_regions &&
         are_alike(own_graph, other.graph);
}

Shared<Operation> make_operation(Operation operation) {
  operation.input_count = 0;
  operation.lane_bytes = operation.term_lane_bytes = 4;
  u64 hash = mix_hash(mix_hash(1, operation.index_count), operation.reduction_indices);
  operation.symbols = operation.composition ? symbols_in(*operation.composition) : 0;
  int axes = 0;
  int overhangs = 0;
  for (Operand& operand : operation.operands) {
    operation.symbols |= symbols_in(operand.accesses);
    operand.indices = 0;
    for (const Access& access : operand.accesses) {
      for (const Term& term : access.terms) operand.indices |= index_bit(term.index);
    }
    operand.is_in_term = operation.composition && !operand.is_output();
    operand.is_in_epilogue = operand.is_gathered = false;
    operand.first_axis = axes;
    operand.first_overhang = overhangs;
    axes += static_cast<int>(operand.accesses.size());
    if (operand.fill) overhangs += static_cast<int>(operand.accesses.size());
    if (!operand.is_output()) ++operation.input_count;
    hash = mix_hash(mix_hash(hash, static_cast<u64>(operand.type)), static_cast<u64>(operand.role));
    hash =
        mix_hash(hash, (operand.is_finite ? 1 : 0) + (operand.is_twin ? 2 : 0) + (operand.is_packed ? 4 : 0));
    hash = hash_fill(hash_accesses(hash, operand.accesses), operand.fill);
  }
  mark_readers(operation);
  operation.annihilator = find_annihilator(operation);
  operation.hash = operation.composition ? hash_composition(hash, *operation.composition)
                                         : hash_formula(hash, operation.formula);
  return Shared(std::move(operation));
}

}  // namespace kirsch::core
