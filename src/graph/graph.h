#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/access.h"
#include "graph/formula.h"

namespace kirsch::core {

constexpr int max_rank = 32;
constexpr int max_indices = 64;
constexpr int max_operands = 4096;
// No float accumulator takes more additions in a row than this.
constexpr double most_additions = 4096;

enum class Role : std::uint8_t {
  Input,
  Constant,  // Bound at compile time.
  Output,
  Intermediate,
  // Has no memory: an i32 or i64 tensor of rank 1 and stride 1 whose value at any position, even outside
  // its shape, is that position. Reading one, as any integer type, is how an index becomes a value.
  Counter,
};

// What is known of the values of a constant of integers. A counter has this if it is a part that moves with a
// Compose's tile: it then counts from an unknown start, within these bounds.
struct ValueFacts {
  i64 least = 0;
  i64 most = 0;
  double negative_total = 0;  // The sums of the values of each sign.
  double positive_total = 0;

  bool operator==(const ValueFacts&) const = default;
};

struct TensorInfo {
  std::string name;
  DType type = DType::F32;
  Role role = Role::Input;
  Shape shape;
  Layout layout;
  // A margin, in elements, that a declaration puts between the start of a buffer and the first element.
  // Kernels are given the first element's address, so only callers that take whole buffers apply it.
  i64 offset = 0;
  // A power of two that the first element's address is sure to be a multiple of.
  int alignment_bytes = 64;
  // Set for a constant that is known to hold no NaN or infinity.
  bool is_finite = false;
  // Set for a constant that another schedule has packed, or that is derived in a pack's layout. A search uses
  // it as it is.
  bool is_packed = false;
  std::optional<ValueFacts> values = std::nullopt;
  // Set for an intermediate that is computed from constants at compile time, by `arrange` or `narrow`.
  bool is_derived = false;
  // Set by `arrange` for an intermediate whose stage must not write a result in another order itself.
  bool is_kept = false;
  // Set for an input, a constant or an output that callers see as complex. Its last dimension, of 2, holds
  // the real and the imaginary part side by side, and they do not see that.
  bool is_complex = false;

  bool operator==(const TensorInfo&) const = default;
};

using Tensors = std::vector<TensorInfo>;

struct IndexInfo {
  std::string name;
  Size size = 0;
  bool is_reduction = false;
  int level = 0;  // Of the reduction that runs over it.

  bool operator==(const IndexInfo&) const = default;
};

// A read of several neighbours in memory as one wider integer, the first lowest. Along `dimension`, which has
// a stride of 1 and whole words, its access counts words, and has reduction indices alone.
struct Words {
  int dimension = 0;
  DType type = DType::I32;

  bool operator==(const Words&) const = default;
};

// One way in which a stage reads or writes a tensor.
struct Use {
  int tensor = 0;
  std::vector<Access> accesses;  // One for each dimension.
  // The bits that a read outside the tensor gives. Without them, no access falls outside.
  std::optional<u64> fill = std::nullopt;
  std::optional<Words> words = std::nullopt;  // Only `narrow` makes those. The fill is then a word.
  bool operator==(const Use&) const = default;
};

struct UseHash {
  std::size_t operator()(const Use& use) const;
};

// A stage of a recurrence takes the positions of an index in order. At each, the recurrence's stages all run,
// and read their own and each other's results only there or at earlier positions.
struct Order {
  int recurrence = 0;  // Its stages are neighbours in the Graph, and have this number at the same depth.
  int index = 0;       // It is the whole subscript of one dimension of each output.
  bool is_backward = false;
  i64 shift = 0;  // The step that computes position 0. Only `recur` gives a stage one.

  bool operator==(const Order&) const = default;
};

// One loop nest. Op::Read number i is `inputs[i]`, and result i goes to `outputs[i]`. Each output's
// accesses have positive coefficients and no offset, use every parallel index, and hit each element once.
// Parallel indices come first, in the order of the first output's dimensions. A sliced stage's outputs have
// offsets, and those of one tensor hit each element once between them.
struct Stage {
  std::vector<IndexInfo> indices;
  std::vector<Use> inputs;
  std::vector<Use> outputs;
  Formula formula;
  std::vector<Order> orders = {};  // The outermost first. Each later one is within a step of the one before.
};

// What the sizes that are given at run time must satisfy.
struct Requirement {
  Size never_negative;
  std::string failure;  // Says what is wrong otherwise.
};

// A whole program, with the user's names: what every front end makes, and Specs are cut from. Tensors
// are in the order of their declarations. One stage writes each output and intermediate, and it comes
// before all that read it, except within a recurrence.
struct Graph {
  std::vector<TensorInfo> tensors;
  std::vector<Stage> stages;
  std::vector<std::string> checks;  // The message for each Op::Require.
  // The sizes that are given at run time, by their numbers. Whatever is said of a Graph, such as that an
  // access stays within its tensor, holds for all values of these that meet the requirements.
  std::vector<Symbol> symbols = {};
  std::vector<Requirement> requirements = {};
  // Set by the rewrite `expose`: a stage with conditions on its indices folds into a Compose of its own.
  bool is_exposed = false;
  // Set under math="fast". No value is NaN, and a convolution folds into a Compose of its own.
  bool is_fast = false;
};

// The stages from `first` up to `end`.
struct StageRange {
  int first = 0;
  int end = 0;
};
// The stages of the recurrence at this depth that `first` starts, or that stage alone if it has none there.
StageRange unit_from(const std::vector<Stage>& stages, int first, std::size_t depth = 0);
bool has_recurrence(const Graph& graph);

// Whether two Graphs differ in nothing but names, messages and their constants' values.
bool are_alike(const Graph& a, const Graph& b);

inline Shape extents_of(const std::vector<IndexInfo>& indices) {
  Shape extents;
  for (const IndexInfo& index : indices) extents.push_back(index.size);
  return extents;
}

// Refuses values of the symbols that fail a requirement, or at which a tensor's bytes overflow 64 bits.
void check_sizes(const Graph& graph, std::span<const i64> values);
// With these values in the place of the symbols.
TensorInfo at_sizes(TensorInfo tensor, std::span<const i64> values);
Graph at_sizes(Graph graph, std::span<const i64> values);
// Each symbol's typical value.
Sizes typical_values(const Graph& graph);
Graph at_typical_sizes(Graph graph);

}  // namespace kirsch::core
