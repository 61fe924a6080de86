#include "arrange/precompute.h"

#include <algorithm>

#include "graph/passes/dataflow.h"
#include "graph/passes/fuse_elementwise.h"
#include "graph/passes/recompute.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/plan_scatter.h"

namespace kirsch::core {
namespace {

// A derived constant is kept for as long as its kernel. It may be this large, or twice its sources.
constexpr double most_unfounded_bytes = 4 << 20;
constexpr double most_growth = 2;
// One thread computes it, and nothing interrupts that.
constexpr double most_precomputed_points = 1 << 30;
// Vectors run along blocks of this many positions, as they do along a packed constant's panels.
constexpr i64 block_positions = 16;

// What is known of a tensor that constants and indices alone decide.
struct Ancestry {
  double source_bytes = 0;  // Of the constants that it comes from.
  bool is_costly = false;   // Some stage on the way reduces, gathers or has a function.
  bool is_view = true;      // No stage on the way does more than move elements.
};

class Precomputer {
 public:
  explicit Precomputer(const Graph& graph) : graph_(graph), known_(graph.tensors.size()) {
    for (std::size_t number = 0; number < known_.size(); ++number) {
      const TensorInfo& tensor = graph.tensors[number];
      const bool is_narrow = bytes_of(tensor.type) < 4 && tensor.type != DType::Bool;
      if (tensor.role == Role::Constant && !is_narrow) known_[number] = {typical_bytes(tensor)};
      if (tensor.role == Role::Counter && !tensor.values) known_[number].emplace();
    }
    for (const Stage& stage : graph.stages) {
      const std::optional<Ancestry> ancestry = ancestry_of(stage);
      for (const Use& use : stage.outputs) known_[use.tensor] = ancestry;
    }
  }

  [[nodiscard]] bool is_known(const Stage& stage) const {
    return known_[stage.outputs[0].tensor].has_value();
  }

  // By tensor.
  [[nodiscard]] std::vector<bool> chosen() const {
    std::vector<bool> is_chosen(known_.size());
    for (const Stage& stage : graph_.stages) {
      for (const Use& use : is_known(stage) ? std::span<const Use>() : stage.inputs) {
        const std::optional<Ancestry>& ancestry = known_[use.tensor];
        if (!ancestry || ancestry->is_view) continue;
        // A mask stays a condition on indices, by which work can be skipped.
        const bool is_stored = ancestry->source_bytes > 0 || is_gathered_from(use);
        if (ancestry->is_costly || is_stored) is_chosen[use.tensor] = true;
      }
    }
    return is_chosen;
  }

 private:
  static bool is_gathered_from(const Use& use) {
    return std::ranges::any_of(use.accesses, [](const Access& access) { return access.reach != 0; });
  }

  [[nodiscard]] bool can_run_alone(const Stage& stage) const {
    const Shape extents = extents_of(stage.indices);
    const auto is_ready = [&](const Use& use) {
      return known_[use.tensor] && std::ranges::all_of(use.accesses, [&](const Access& access) {
               return is_fixed(access, extents);
             });
    };
    if (!stage.orders.empty() || symbols_of(extents) != 0 || !std::ranges::all_of(stage.inputs, is_ready))
      return false;
    const double points = point_count(stage, ~u64{0});
    // A helper has no check that can fail, and gets no itinerary.
    return points > 0 && points <= most_precomputed_points &&
           std::ranges::count(stage.formula.nodes, Op::Require, &FormulaNode::op) == 0 &&
           !has_deep_padding(stage, graph_.tensors) && !is_scatter(stage, graph_.tensors);
  }

  [[nodiscard]] std::optional<Ancestry> ancestry_of(const Stage& stage) const {
    if (!can_run_alone(stage)) return std::nullopt;
    Ancestry ancestry{0, stage.formula.reduction || std::ranges::any_of(stage.formula.nodes, is_costly),
                      is_view(stage)};
    double largest_input = 0;
    for (const Use& use : stage.inputs) {
      const Ancestry& input = *known_[use.tensor];
      ancestry = {ancestry.source_bytes + input.source_bytes, ancestry.is_costly || input.is_costly,
                  ancestry.is_view && input.is_view};
      largest_input = std::max(largest_input, typical_bytes(graph_.tensors[use.tensor]));
    }
    // A broadcast is better read from what it repeats.
    const double most_bytes = is_view(stage) && largest_input > 0
                                  ? largest_input
                                  : std::max(most_unfounded_bytes, most_growth * ancestry.source_bytes);
    const bool fits = std::ranges::all_of(stage.outputs, [&](const Use& use) {
      const TensorInfo& tensor = graph_.tensors[use.tensor];
      return tensor.role == Role::Intermediate && typical_bytes(tensor) <= most_bytes &&
             is_dense(tensor.shape, tensor.layout);
    });
    return fits ? std::optional(ancestry) : std::nullopt;
  }

  const Graph& graph_;
  std::vector<std::optional<Ancestry>> known_;
};

// The stages that give the chosen tensors, fused. Any other tensor that they write is a new one, since a call
// may still compute the old.
std::vector<Stage> derivations_of(std::vector<Stage> known, const std::vector<bool>& is_chosen,
                                  Tensors& tensors) {
  Graph graph{tensors, std::move(known)};
  for (std::size_t number = 0; number < is_chosen.size(); ++number) {
    if (is_chosen[number]) graph.tensors[number].role = Role::Output;
  }
  graph = merge_elementwise(remove_dead_stages(std::move(graph)));
  std::unordered_map<int, int> copies;
  for (Stage& stage : graph.stages) {
    for (Use& use : stage.inputs)
      use.tensor = copies.contains(use.tensor) ? copies.at(use.tensor) : use.tensor;
    for (Use& use : stage.outputs) {
      if (!is_chosen[use.tensor]) {
        tensors.push_back(graph.tensors[use.tensor]);
        tensors.back().name += ".derived";
        use.tensor = copies[use.tensor] = static_cast<int>(tensors.size()) - 1;
      }
      tensors[use.tensor].is_derived = true;
    }
  }
  return std::move(graph.stages);
}

// The dimension of a reduction's operand along which its vectors will run, if other results reuse it; or -1.
int lanes_dimension(const Stage& reader, const Use& use, const Tensors& tensors) {
  const u64 indices = varying_indices(use, reader);
  const int lanes = likely_lanes_index(reader, ~u64{0}, tensors);
  if (lanes < 0 || (indices & indices_of_level(reader, 0)) == 0) return -1;
  const auto found = std::ranges::find(use.accesses, Access::of_index(lanes));
  return found == use.accesses.end() ? -1 : static_cast<int>(found - use.accesses.begin());
}

// No pack is made of a derived constant at compile time, so weights are derived in a pack's layout.
void lay_out_weights(Graph& graph) {
  const std::vector<Wiring> wirings = wiring_of(graph);
  for (std::size_t number = 0; number < wirings.size(); ++number) {
    TensorInfo& tensor = graph.tensors[number];
    const auto& [writer, readers] = wirings[number];
    if (!tensor.is_derived || writer.stage < 0 || readers.empty() || tensor.shape.size() < 2) continue;
    const auto dimension_for = [&](Port port) {
      const Stage& reader = graph.stages[port.stage];
      const Use& use = reader.inputs[port.operand];
      return reader.orders.empty() && !use.fill && !has_subscript(reader)
                 ? lanes_dimension(reader, use, graph.tensors)
                 : -1;
    };
    const int d = dimension_for(readers[0]);
    if (d < 0 || tensor.shape[d].fixed() < block_positions ||
        !graph.stages[writer.stage].outputs[writer.operand].accesses[d].is_plain() ||
        !std::ranges::all_of(readers, [&](Port port) { return dimension_for(port) == d; }))
      continue;
    Shape panels = {tensor.shape[d]};
    for (int other = 0; other < std::ssize(tensor.shape); ++other) {
      if (other != d) panels.push_back(tensor.shape[other]);
    }
    tensor.layout = blocked(panels, 0, block_positions);
    std::rotate(tensor.layout.begin(), tensor.layout.begin() + 1, tensor.layout.begin() + d + 1);
    tensor.is_packed = true;
  }
}

}  // namespace

bool has_work_to_precompute(const Graph& graph) {
  return graph.stages.size() > 1 && std::ranges::count(Precomputer(graph).chosen(), true) != 0;
}

Graph precompute(Graph graph) {
  graph = remove_dead_stages(std::move(graph));
  const Precomputer precomputer(graph);
  std::vector<bool> is_chosen = precomputer.chosen();
  if (std::ranges::count(is_chosen, true) == 0) return graph;
  std::vector<Stage> known;
  std::vector<Stage> rest;
  for (const Stage& stage : graph.stages) {
    const auto is_derived_now = [&](const Use& use) { return is_chosen[use.tensor]; };
    const bool is_gone = std::ranges::any_of(stage.outputs, is_derived_now);
    for (const Use& use : stage.outputs) is_chosen[use.tensor] = is_gone;
    if (precomputer.is_known(stage)) known.push_back(stage);
    if (!is_gone) rest.push_back(stage);
  }
  graph.stages = derivations_of(std::move(known), is_chosen, graph.tensors);
  std::ranges::move(rest, std::back_inserter(graph.stages));
  graph = remove_dead_stages(std::move(graph));
  lay_out_weights(graph);
  return graph;
}

}  // namespace kirsch::core
