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

enum class Role : std::uint8_t {
  Input,
  Constant,  // Bound at compile time.
  Output,
  Intermediate,
  // Has no memory: an i32 or i64 tensor of rank 1 and stride 1 whose value at any position, even outside
  // its shape, is that position. Reading one is how an index becomes a value.
  Counter,
};

struct TensorInfo {
  std::string name;
  DType type = DType::F32;
  Role role = Role::Input;
  Sizes shape;
  Layout layout;
  // A margin, in elements, that a declaration puts between the start of a buffer and the first element.
  // Kernels are given the first element's address, so only callers that take whole buffers apply it.
  i64 offset = 0;
  // A power of two that the first element's address is sure to be a multiple of.
  int alignment_bytes = 64;
  // Set for a constant that is known to hold no NaN or infinity.
  bool is_finite = false;

  bool operator==(const TensorInfo&) const = default;
};

struct IndexInfo {
  std::string name;
  i64 size = 0;
  bool is_reduction = false;

  bool operator==(const IndexInfo&) const = default;
};

// One way in which a stage reads or writes a tensor.
struct Use {
  int tensor = 0;
  std::vector<Access> accesses;  // One for each dimension.
  // The bits that a read outside the tensor gives. Without them, no access falls outside.
  std::optional<u64> fill = std::nullopt;
  bool operator==(const Use&) const = default;
};

// One loop nest. Op::Read number i is `inputs[i]`, and result i goes to `outputs[i]`. Each output's
// accesses have positive coefficients and no offset, use every parallel index, and hit each element once.
// Parallel indices come first, in the order of the first output's dimensions.
struct Stage {
  std::vector<IndexInfo> indices;
  std::vector<Use> inputs;
  std::vector<Use> outputs;
  Formula formula;
};

// A whole program, with the user's names: what every front end makes, and Specs are cut from. Tensors
// are in the order of their declarations. One stage writes each output and intermediate, and it comes
// before all that read it.
struct Graph {
  std::vector<TensorInfo> tensors;
  std::vector<Stage> stages;
  std::vector<std::string> checks;  // The message for each Op::Require.
};

// Whether two Graphs differ in nothing but names and messages.
bool are_alike(const Graph& a, const Graph& b);

inline Sizes sizes_of(const Stage& stage) {
  Sizes sizes;
  for (const IndexInfo& index : stage.indices) sizes.push_back(index.size);
  return sizes;
}

}  // namespace kirsch::core
