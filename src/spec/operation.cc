#include "spec/operation.h"
#include <algorithm>
#include <bit>
#include <utility>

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
  for (int level = 0; level < formula.level_count(); ++level)
    hash =
        mix_hash(mix_hash(hash, static_cast<u64>(formula.level(level).combine)), formula.level(level).term);
  return mix_hash(hash, (2 * formula.least_lane_bytes) + (formula.merges_gathers ? 1 : 0) +
                            (formula.is_sliced ? 16 : 0) + (formula.ignores_nan ? 32 : 0));
}

u64 hash_composition(u64 hash, const Composition& composition) {
  for (const Stage& stage : composition.graph.stages) {
    hash = hash_formula(hash, stage.formula);
    for (const Order& order : stage.orders)
      hash = mix_hash(mix_hash(hash, order.recurrence), (2 * order.index) + (order.is_backward ? 1 : 0));
    for (const IndexInfo& index : stage.indices)
      hash = mix_hash(hash, index.is_reduction ? 1 + index.level : 0);
    for (const auto* uses : {&stage.inputs, &stage.outputs}) {
      for (const Use& use : *uses)
        hash = hash_fill(hash_accesses(mix_hash(hash, use.tensor), use.accesses), use.fill);
    }
  }
  for (const TensorInfo& tensor : composition.graph.tensors) {
    hash = mix_hash(hash, static_cast<u64>(tensor.type));
    for (const Axis& axis : tensor.layout) hash = mix_hash(mix_hash(hash, axis.stride.hash()), axis.block);
  }
  for (const auto& [tensor, start] : composition.counter_starts) hash = mix_hash(hash, start.hash());
  if (!composition.counter_starts.empty()) {
    for (const Size extent : composition.whole_extents) hash = mix_hash(hash, extent.hash());
  }
  if (composition.graph.is_exposed) hash = mix_hash(hash, 1);
  if (composition.graph.is_fast) hash = mix_hash(hash, 2);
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
  for (const auto& [tensor, start] : composition.counter_starts) symbols |= start.symbols();
  for (const auto& accesses : composition.stage_indices) symbols |= symbols_in(accesses);
  for (const auto& accesses : composition.tensor_regions) symbols |= symbols_in(accesses);
  return symbols;
}

// Notes what the subscripts depend on, and gives the nodes that are vectors along any index.
std::vector<bool> mark_subscripts(Operation& operation) {
  const std::vector<FormulaNode>& nodes = operation.formula.nodes;
  std::vector<IndexSet> indices(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (nodes[id].op == Op::Read) indices[id] = operation.operands[nodes[id].immediate].indices;
    for (const NodeId argument : nodes[id].arguments)
      indices[id] |= argument == no_node ? 0 : indices[argument];
    if (nodes[id].op == Op::Subscript) operation.subscript_indices |= indices[id];
  }
  return nodes_in_vectors(nodes, roots_of(operation.formula), std::vector<bool>(nodes.size()));
}

void mark_readers(Operation& operation) {
  const Formula& formula = operation.formula;
  const std::vector<bool> is_value = mark_subscripts(operation);
  std::vector<NodeId> roots = roots_of(formula);
  const std::vector<bool> in_term =
      nodes_needed_by(formula.nodes, formula.reduction ? std::vector{roots.back()} : roots);
  if (formula.reduction) roots.pop_back();
  const std::vector<bool> in_results = nodes_needed_by(formula.nodes, roots);
  for (std::size_t id = 0; id < formula.nodes.size(); ++id) {
    const FormulaNode& node = formula.nodes[id];
    if (!in_term[id] && !in_results[id]) continue;
    if (node.op == Op::Subscript) {
      std::size_t& rank = operation.operands[subscripted_operand(node)].gathered_rank;
      rank = std::max<std::size_t>(rank, subscripted_dimension(node) + 1);
    }
    if (is_value[id]) {
      operation.lane_bytes = std::max(operation.lane_bytes, bytes_of(node.type));
      if (in_term[id]) operation.term_lane_bytes = std::max(operation.term_lane_bytes, bytes_of(node.type));
    }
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
  while ((node->op == Op::Convert || node->op == Op::WidenBytes) &&
         bytes_of(formula.nodes[node->arguments[0]].type) < bytes_of(node->type)) {
    node = &formula.nodes[node->arguments[0]];
  }
  return node->op == Op::Read ? static_cast<int>(node->immediate) : -1;
}

// The one product or dot that a term is, or null. A dot of a dot only adds up its halves.
const FormulaNode* product_in(const Formula& formula, NodeId term) {
  const FormulaNode& node = formula.nodes[term];
  if (node.op != Op::Dot) return node.op == Op::Multiply ? &node : nullptr;
  const auto [a, b, addend, unused] = node.arguments;
  if (addend != no_node && formula.nodes[addend].op != Op::Constant) return nullptr;
  return formula.nodes[a].op == Op::Dot ? &formula.nodes[a] : &node;
}

int find_annihilator(const Operation& operation) {
  const Formula& formula = operation.formula;
  if (!formula.reduction || formula.reduction->combine != Op::Add) return -1;
  const FormulaNode* product = product_in(formula, formula.reduction->term);
  if (product == nullptr) return -1;
  const FormulaNode& term = *product;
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

std::optional<Conversion> conversion_for(const Operation& operation, NodeId factor) {
  const Formula& formula = operation.formula;
  if (formula.nodes[factor].op == Op::Read) return std::nullopt;
  const std::vector<bool> is_within = nodes_needed_by(formula.nodes, {factor});
  Conversion conversion{factor, -1};
  int reads = 0;
  bool slides = false;
  for (std::size_t id = 0; id < is_within.size(); ++id) {
    const FormulaNode& node = formula.nodes[id];
    if (is_within[id] && (node.op == Op::Subscript || node.op == Op::Require)) return std::nullopt;
    if (!is_within[id] || node.op != Op::Read) continue;
    const Operand& operand = operation.operands[node.immediate];
    conversion.is_lone = ++reads == 1;
    conversion.indices |= operand.indices;
    if (operand.role == Role::Counter) continue;
    slides |= std::ranges::any_of(operand.accesses, [](const Access& a) { return a.terms.size() > 1; });
    if (conversion.lead < 0 ||
        std::popcount(operand.indices) > std::popcount(operation.operands[conversion.lead].indices))
      conversion.lead = static_cast<int>(node.immediate);
  }
  if (conversion.lead < 0 || (slides && !conversion.is_lone)) return std::nullopt;
  Formula rest = formula;
  rest.nodes[factor] = {};
  const auto reads_lead = [&](const FormulaNode& node) {
    return node.op == Op::Read && std::cmp_equal(node.immediate, conversion.lead);
  };
  return std::ranges::any_of(remove_dead_nodes(std::move(rest)).nodes, reads_lead)
             ? std::nullopt
             : std::optional(conversion);
}

void find_conversions(Operation& operation) {
  operation.conversions.clear();
  const Formula& formula = operation.formula;
  if (!formula.reduction) return;
  const FormulaNode& term = formula.nodes[formula.level(formula.level_count() - 1).term];
  for (const int side : {0, 1}) {
    const auto found =
        term.op == Op::Multiply ? conversion_for(operation, term.arguments.at(side)) : std::nullopt;
    if (found) operation.conversions.push_back(*found);
  }
}

}  // namespace

bool Operation::has_epilogue() const {
  return formula.results.size() != 1 || formula.nodes[formula.results[0]].op != Op::Reduced;
}

const Shared<Operation>& Operation::inner() const {
  return inner_operation.get([&] {
    Operation within{.index_count = index_count,
                     .reduction_indices = reduction_indices,
                     .inner_indices = {inner_indices.begin() + 1, inner_indices.end()},
                     .operands = operands,
                     .formula = formula};
    Formula& own = within.formula;
    own.reduction = formula.inner.front();
    own.inner.erase(own.inner.begin());
    own.least_lane_bytes = lane_bytes;
    own.results = {static_cast<NodeId>(own.nodes.size())};
    own.nodes.push_back({.op = Op::Reduced, .type = own.nodes[own.reduction->term].type, .immediate = 1});
    own = remove_dead_nodes(std::move(own));
    for (FormulaNode& node : own.nodes) node.immediate -= node.op == Op::Reduced ? 1 : 0;
    return make_operation(std::move(within));
  });
}

int Operation::level_of(int index) const {
  for (int level = 0; level < std::ssize(inner_indices); ++level) {
    if (contains(inner_indices[level], index)) return level + 1;
  }
  return is_reduction(index) ? 0 : -1;
}

int Operation::default_lane_bytes() const {
  return std::ranges::any_of(operands, &Operand::is_gathered) ? 8 : lane_bytes;
}

bool Composition::operator==(const Composition& other) const {
  const auto& [own_graph, own_indices, own_regions, own_starts, own_extents, own_wholes] = *this;
  return own_indices == other.stage_indices && own_regions == other.tensor_regions &&
         own_wholes == other.wholes && own_starts == other.counter_starts &&
         (own_starts.empty() || own_extents == other.whole_extents) && are_alike(own_graph, other.graph);
}

Shared<Operation> make_operation(Operation operation) {
  operation.input_count = 0;
  operation.subscript_indices = 0;
  operation.lane_bytes = operation.term_lane_bytes = operation.formula.least_lane_bytes;
  u64 hash = mix_hash(mix_hash(1, operation.index_count), operation.reduction_indices);
  for (const IndexSet set : operation.inner_indices) hash = mix_hash(hash, set);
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
    operand.gathered_rank = 0;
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
  find_conversions(operation);
  operation.hash = operation.composition ? hash_composition(hash, *operation.composition)
                                         : hash_formula(hash, operation.formula);
  return Shared(std::move(operation));
}

}  // namespace kirsch::core
