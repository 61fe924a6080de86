#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "interpret/estimate.h"

namespace kirsch::core {

// For each tensor of a Graph, the address of its first element. Intermediates and counters need none.
using TensorAddresses = std::span<void* const>;

// A Graph with run-time sizes goes through `at_sizes` first.

// The reference: computes a Graph one scalar at a time, and writes its outputs, which may overlap its
// inputs. A check that fails is refused with its message, and nothing is written.
void interpret(const Graph& graph, TensorAddresses addresses);

// Holds the outputs that are in memory against the reference, and describes the first element that no right
// kernel gives. With `samples`, it looks at about that many elements of each output, the first and the
// last among them, and computes only what they depend on.
std::optional<std::string> find_mismatch(const Graph& graph, TensorAddresses addresses,
                                         std::optional<i64> samples = std::nullopt);

// Gives the elements of any tensor. It touches the memory of inputs and constants alone, and its arguments
// must outlive it.
class Interpreter {
 public:
  Interpreter(const Graph& graph, TensorAddresses addresses);

  // Computes every stage whole: the quicker way to most of the elements, and the one that runs every check.
  void run_all_stages();
  // Before `run_all_stages`, computes what the element depends on, and remembers it. With a recurrence, that
  // is all.
  Estimate element(int tensor, const Sizes& position);

 private:
  struct StageState {
    std::vector<NodeId> term_nodes;
    std::vector<NodeId> result_nodes;
    std::vector<Estimate> values;  // For each node.
    Estimate reduced;
    Sizes point;  // For each index.
  };
  struct TensorState {
    int writer = -1;
    // By row-major position. One of the two is in use.
    std::vector<Estimate> whole;
    std::unordered_map<i64, Estimate> some;
  };

  void run_stages(StageRange range, std::size_t depth, Sizes& positions);
  void run_point(const Stage& stage, StageState& state);
  void run_nodes(const Stage& stage, StageState& state, const std::vector<NodeId>& nodes);
  Estimate read(const Stage& stage, const StageState& state, const FormulaNode& node);

  const Graph& graph_;
  bool may_take_winograd_;
  TensorAddresses addresses_;
  std::vector<StageState> stages_;
  std::vector<TensorState> tensors_;
  bool runs_whole_;
  bool has_run_all_ = false;
};

}  // namespace kirsch::core
