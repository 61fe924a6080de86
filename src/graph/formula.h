#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/dtype.h"
#include "graph/op.h"

namespace kirsch::core {

using NodeId = int;
constexpr NodeId no_node = -1;

// Where a node may be computed as one with another, at a cost to its last bits: a product with the add that
// follows it, or a sine with the cosine. Each value is stricter than the one before.
enum class Fusing : std::uint8_t { Anywhere, IntoSums, Never };

// One scalar value of a formula. Unused arguments are `no_node`.
struct FormulaNode {
  Op op = Op::Constant;
  DType type = DType::F32;
  std::array<NodeId, 4> arguments = {no_node, no_node, no_node, no_node};
  Fusing fusing = Fusing::Anywhere;
  u64 immediate = 0;
  bool operator==(const FormulaNode&) const = default;
};

constexpr u64 subscript_immediate(int operand, int dimension) { return (operand * u64{64}) + dimension; }
constexpr int subscripted_operand(const FormulaNode& node) { return static_cast<int>(node.immediate / 64); }
constexpr int subscripted_dimension(const FormulaNode& node) { return static_cast<int>(node.immediate % 64); }

// Combines `term` over the reduction indices. The accumulator has the term's type.
struct Reduction {
  Op combine = Op::Add;  // Add, Multiply, Minimum, Maximum; for bool, And and Or.
  NodeId term = no_node;
  bool operator==(const Reduction&) const = default;
};

// What is computed at each point of an index space. A node's arguments come before it. With a reduction,
// the results are its epilogue: they reach the term only through Op::Reduced, and what else they read
// has no reduction index.
struct Formula {
  std::vector<FormulaNode> nodes;
  std::optional<Reduction> reduction;
  std::vector<NodeId> results;  // One for each output, of that output's type.

  // The next three are set only by the rewrite `narrow`.
  // Reductions within `reduction`, which is level 0. Each is read by the term of the level before it alone.
  std::vector<Reduction> inner = {};
  int least_lane_bytes = 4;     // With 1 or 2, every value is an integer or a bool of at most that size.
  bool merges_gathers = false;  // Whether `merge` may join the dimensions after a gather's last subscript.
  // Set by the rewrite `winograd`. Its many operands are slices of a few tensors, none of which it both reads
  // and writes. So each result is stored as soon as it is computed.
  bool is_sliced = false;
  // Its minima and maxima may drop one. It is set as a fast Graph's stage is folded.
  bool ignores_nan = false;

  bool operator==(const Formula&) const = default;

  [[nodiscard]] int level_count() const { return reduction ? 1 + static_cast<int>(inner.size()) : 0; }
  [[nodiscard]] const Reduction& level(int number) const {
    return number == 0 ? *reduction : inner[number - 1];
  }
  Reduction& level(int number) { return number == 0 ? *reduction : inner[number - 1]; }
};

// The bits of the value that an empty reduction has.
u64 identity_of(Op combine, DType type);

// For each node, whether one of `roots` depends on it.
std::vector<bool> nodes_needed_by(const std::vector<FormulaNode>& nodes, const std::vector<NodeId>& roots);
// The same, but for what only goes into subscripts that all lanes share: those that do not vary, and read no
// reduction.
std::vector<bool> nodes_in_vectors(const std::vector<FormulaNode>& nodes, const std::vector<NodeId>& roots,
                                   const std::vector<bool>& varies);

// Its results, and the term of each level.
std::vector<NodeId> roots_of(const Formula& formula);
// Gives each of those the number that `renamed` has for it.
void rename_roots(Formula& formula, const std::vector<NodeId>& renamed);

// Drops the nodes that neither a term nor a result needs.
[[nodiscard]] Formula remove_dead_nodes(Formula formula);

// Appends nodes, returning the earlier one when an equal node is added again. It keeps the stricter `fusing`.
class NodeBuilder {
 public:
  NodeId add(FormulaNode node);
  NodeId apply(Op op, DType type, NodeId a, NodeId b = no_node, NodeId c = no_node) {
    return add({op, type, {a, b, c, no_node}});
  }
  NodeId constant_bits(u64 bits, DType type) { return add({.type = type, .immediate = bits}); }
  NodeId constant(double value, DType type) { return constant_bits(bits_of(value, type), type); }
  NodeId read(int operand, DType type) {
    return add({.op = Op::Read, .type = type, .immediate = static_cast<u64>(operand)});
  }
  NodeId convert(NodeId value, DType type) {
    return nodes_[value].type == type ? value : apply(Op::Convert, type, value);
  }

  void limit_fusing(NodeId id, Fusing fusing) { nodes_[id].fusing = std::max(nodes_[id].fusing, fusing); }

  // The reference lasts until the next node is added.
  const FormulaNode& operator[](NodeId id) const { return nodes_[id]; }
  [[nodiscard]] const std::vector<FormulaNode>& nodes() const { return nodes_; }

 private:
  struct NodeHash {
    std::size_t operator()(const FormulaNode& node) const;
  };
  std::vector<FormulaNode> nodes_;
  std::unordered_map<FormulaNode, NodeId, NodeHash> ids_;
};

u64 hash_of(const FormulaNode& node);

}  // namespace kirsch::core
