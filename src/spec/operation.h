#pragma once

#include <memory>
#include <unordered_map>

#include "base/lazy.h"
#include "base/shared.h"
#include "graph/graph.h"
#include "spec/term_plan.h"

namespace kirsch::core {

// A set of indices, one bit each.
using IndexSet = u64;
constexpr IndexSet index_bit(int index) { return IndexSet{1} << index; }
constexpr bool contains(IndexSet set, int index) { return index >= 0 && ((set >> index) & 1) != 0; }

// An operand's address is that of the element at index 0, so accesses have no offset.
struct Operand {
  DType type = DType::F32;
  Role role = Role::Input;  // Never Intermediate.
  std::vector<Access> accesses;
  std::optional<u64> fill = std::nullopt;
  bool is_finite = false;
  bool is_packed = false;
  // An earlier operand covers nearly the same elements (x[i + 1] after x[i]), so this one adds no traffic.
  bool is_twin = false;
  bool is_guard = false;  // A counter that says where another operand is padding.

  // The rest is derived by make_operation.
  IndexSet indices = 0;
  bool is_in_term = false;      // Read by the innermost reduction's term or, with no reduction, by a result.
  bool is_in_epilogue = false;  // Read after that reduction.
  bool is_gathered = false;
  std::size_t gathered_rank = 0;  // Its dimensions up to the last that a Subscript names.
  int first_axis = 0;             // In Spec::axes.
  int first_overhang = 0;         // In Spec::overhangs, if it has a fill.

  [[nodiscard]] bool is_output() const { return role == Role::Output; }
  // Whether it has memory that is read or written.
  [[nodiscard]] bool has_traffic() const {
    return role != Role::Counter && !is_twin && (is_in_term || is_in_epilogue || is_output());
  }
  bool operator==(const Operand&) const = default;
};

// Stages that share an index space. Each of a stage's indices, and each dimension of a tensor between
// stages, covers the positions that an Access over the Compose's indices spans.
struct Composition {
  // Tensor n is operand n of the Compose; the later ones are intermediates.
  Graph graph;
  std::vector<std::vector<Access>> stage_indices;
  std::vector<std::vector<Access>> tensor_regions;
  // The counters whose value at index 0 is known, for as long as their indices have their whole extents.
  std::vector<std::pair<int, Size>> counter_starts;
  Shape whole_extents;
  // Each input that moves with the tile, and the one that is all of the same tensor.
  std::vector<std::pair<int, int>> wholes = {};

  // Names aside, so that the equal layers of a network are one problem.
  bool operator==(const Composition& other) const;
};

constexpr int least_vector_bytes = 16;

// A factor of the innermost term that is computed, and that a move can compute into a buffer.
struct Conversion {
  NodeId node = no_node;
  int lead = 0;  // The operand that has the most indices, of those that it reads. Nothing else reads that.
  bool is_lone = true;  // It reads no other.
  IndexSet indices = 0;

  bool operator==(const Conversion&) const = default;
};

// The part of a Spec that no tile or move changes. It has a formula or, for a Compose, a composition.
struct Operation {
  int index_count = 0;
  IndexSet reduction_indices = 0;
  SmallVector<IndexSet, 2> inner_indices = {};  // Those of them that each inner reduction runs over.
  std::vector<Operand> operands;                // Inputs, then outputs.
  Formula formula;
  Shared<Composition> composition;

  // The rest is derived by make_operation.
  int input_count = 0;
  int lane_bytes = 4;       // Of the widest value, subscripts aside.
  int term_lane_bytes = 4;  // The same without the epilogue, which a buffer for the sum can set apart.
  // Those that a Subscript depends on. Along any other it is the same for all lanes, and is no vector.
  IndexSet subscript_indices = 0;
  // A padded operand that makes the term of a sum zero wherever it overhangs, or -1.
  int annihilator = -1;
  SmallVector<Conversion, 2> conversions = {};
  SymbolSet symbols = 0;  // Those of its accesses and its stages.
  u64 hash = 0;           // Equal Operations have equal hashes, on every run and machine.
  Lazy<TermPlan> term_plan;
  Lazy<Shared<Operation>> inner_operation;

  bool operator==(const Operation&) const = default;
  [[nodiscard]] const TermPlan& plan() const {
    return term_plan.get([&] { return plan_term(formula); });
  }

  [[nodiscard]] int lane_bytes_along(int index) const {
    return contains(subscript_indices, index) ? 8 : lane_bytes;
  }
  // What decides the width of vectors that are given none.
  [[nodiscard]] int default_lane_bytes() const;
  [[nodiscard]] bool is_nested() const { return !inner_indices.empty(); }
  // The same operands and indices, with the reduction of level 1 for a formula.
  [[nodiscard]] const Shared<Operation>& inner() const;
  // The reduction indices of level 0. A loop may cut no others.
  [[nodiscard]] IndexSet outer_indices() const {
    IndexSet outer = reduction_indices;
    for (const IndexSet set : inner_indices) outer &= ~set;
    return outer;
  }
  // -1 for a parallel index.
  [[nodiscard]] int level_of(int index) const;
  [[nodiscard]] int operand_count() const { return static_cast<int>(operands.size()); }
  [[nodiscard]] bool is_reduction(int index) const { return contains(reduction_indices, index); }
  [[nodiscard]] DType accumulator_type() const { return formula.nodes[formula.reduction->term].type; }
  // Whether a reduction's results are more than the reduced value itself.
  [[nodiscard]] bool has_epilogue() const;
  // Whether the first output can keep partial results between the parts of a split.
  [[nodiscard]] bool can_hold_partial_results() const {
    return operands[input_count].type == accumulator_type();
  }
};

Shared<Operation> make_operation(Operation operation);

struct OperationHash {
  std::size_t operator()(const Shared<Operation>& operation) const { return operation->hash; }
};
template <class Value>
using OperationMap = std::unordered_map<Shared<Operation>, Value, OperationHash>;

}  // namespace kirsch::core
