#include "cpu/space/block_sweeps.h"

#include <bit>
#include <set>

#include "cpu/space/stage_groups.h"
#include "graph/passes/dataflow.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/axis.h"
#include "sweep/data_ranges.h"
#include "sweep/online_position.h"
#include "sweep/online_softmax.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

using Standing = SweptAxis::Part;

// Each stage more is a search more for each size of block.
constexpr std::size_t most_swept_stages = 12;
// A block of a triangle wastes half a square of this size, and a smaller one shares fewer loads.
constexpr std::array<i64, 2> long_masked_blocks = {64, 24};
constexpr std::array<i64, 2> short_masked_blocks = {24, 12};
constexpr i64 least_masked_extent = 72;
constexpr i64 long_masked_extent = 768;
// The shares of the second level that a block's tensors may fill.
constexpr std::array cache_block_shares = {0.5, 0.15};
constexpr i64 least_haloed_rows = 8;
// The scalar recurrences that fill each other's waits, and the share of the first level for a block's steps.
constexpr i64 interleaved_recurrences = 4;
constexpr double state_l1_share = 0.4;

bool is_large(const TensorInfo& tensor, const Target& target) {
  return typical_bytes(tensor) > static_cast<double>(target.levels[l2_level].capacity);
}

// What one position of the axis adds to the tensors that a block moves along.
double bytes_along(const Graph& graph, const SweptAxis& axis) {
  std::map<int, double> bytes;
  for (std::size_t number = 0; number < graph.stages.size(); ++number) {
    const Stage& stage = graph.stages[number];
    for (const auto* uses : {&stage.inputs, &stage.outputs}) {
      for (const Use& use : axis.is_inside(number) ? *uses : std::span<const Use>()) {
        if (((varying_indices(use, stage) >> axis.indices[number]) & 1) != 0)
          bytes[use.tensor] =
              typical_bytes(graph.tensors[use.tensor]) / static_cast<double>(typical_extent(axis.extent));
      }
    }
  }
  double total = 0;
  for (const auto& [tensor, each] : bytes) total += each;
  return total;
}

class BlockChooser {
 public:
  BlockChooser(const State& state, const Graph& graph, const Target& target, std::vector<Choice>& choices)
      : state_(state),
        graph_(graph),
        target_(target),
        choices_(choices),
        last_(static_cast<int>(graph.stages.size()) - 1) {}

  void add(int stage, int index, i64 size, int flags = Form::Swept, bool can_share = true) {
    const SweepAction action{.kind = SweepAction::Kind::Blocks,
                             .stage = stage,
                             .index = index,
                             .size = size,
                             .is_parallel = can_share && state_.spec.threads > 1};
    const auto is_same = [&](const Choice& choice) { return choice.action == Action(action); };
    if (size < typical_extent(graph_.stages[stage].indices[index].size) &&
        std::ranges::none_of(choices_, is_same))
      choices_.push_back({action, Form{}.with(flags)});
  }

  void add_data_ranges() {
    const Stage& stage = graph_.stages[last_];
    for (const int index : indices_in(parallel_indices(stage))) {
      if (stage.indices[index].size != 1 && !data_bounds_of(stage, index, graph_.tensors).empty())
        return add(last_, index, 1);
    }
    // Bounds that depend on several indices are left to the blocks' own blocks.
    const std::vector<u64> indices = indices_of_nodes(stage);
    const u64 parallel = parallel_indices(stage);
    for (const FormulaNode& node : stage.formula.nodes) {
      for (int side = 0; side < 2 && (node.op == Op::Less || node.op == Op::LessEqual); ++side) {
        const u64 own = indices[node.arguments.at(side)];
        const FormulaNode& other = stage.formula.nodes[node.arguments.at(1 - side)];
        if (std::popcount(own) > 1 && (own & ~parallel) == 0 && other.op == Op::Read &&
            graph_.tensors[stage.inputs[other.immediate].tensor].role == Role::Counter &&
            (indices[node.arguments.at(1 - side)] & parallel) == 0)
          return add(last_, std::countr_zero(own), 1, 0);
      }
    }
  }

  // The axis of the last stage that a condition on two long indices moves along.
  void add_masks(Tensors& tensors) {
    std::set<std::pair<int, int>> masked;
    for (int number = 0; number <= last_; ++number) {
      const Stage& stage = graph_.stages[number];
      if (!has_conditions(stage, tensors)) continue;
      for (const Access& margin : whole_region(stage, tensors).simplified.open) {
        const auto is_long = [&](Term term) {
          return typical_extent(stage.indices[term.index].size) >= least_masked_extent;
        };
        if (std::ranges::count_if(margin.terms, is_long) >= 2)
          masked.emplace(number, std::ranges::find_if(margin.terms, is_long)->index);
      }
    }
    for (int index = 0; !masked.empty() && index < std::ssize(graph_.stages[last_].indices); ++index) {
      const std::optional<SweptAxis> axis = find_axis(graph_.stages, graph_.tensors, last_, index);
      const auto is_swept = [&](std::pair<int, int> at) {
        return axis->is_inside(at.first) && axis->indices[at.first] == at.second;
      };
      if (!axis || axis->running_extreme >= 0 || std::ranges::none_of(masked, is_swept)) continue;
      const bool is_long = typical_extent(axis->extent) >= long_masked_extent;
      for (const i64 size : is_long ? long_masked_blocks : short_masked_blocks) add(last_, index, size);
      return;
    }
  }

  // Along the rows of a large tensor that several stages touch, if a tile could not take them all.
  void add_reuse() {
    const std::vector<Wiring> wirings = wiring_of(graph_);
    for (int tensor = 0; tensor < std::ssize(wirings); ++tensor) {
      const Wiring& wiring = wirings[tensor];
      if (!is_large(graph_.tensors[tensor], target_)) continue;
      for (const Port reader : wiring.readers) {
        const int index = row_index(reader, tensor);
        const std::optional<SweptAxis> axis =
            index < 0 ? std::nullopt : find_axis(graph_.stages, graph_.tensors, reader.stage, index);
        if (!axis || axis->running_extreme >= 0) continue;
        const auto is_other = [&](Port port) {
          return port.stage >= 0 && port.stage != reader.stage && axis->is_inside(port.stage);
        };
        const bool has_halo = std::ranges::count(axis->parts, Standing::Demanded) != 0;
        if ((!is_other(wiring.writer) && std::ranges::none_of(wiring.readers, is_other)) ||
            !(has_sum(*axis) || (has_halo && !tiles_along(index))))
          continue;
        for (const double share : cache_block_shares)
          add(reader.stage, index, std::max(rows_within(*axis, share), has_halo ? least_haloed_rows : 1));
        // A row that is written is then summed while its lines are still on their way out.
        if (!has_halo && wiring.writer.stage >= 0) add(reader.stage, index, 1);
        return;
      }
    }
  }

  void add_online() {
    const Stage& stage = graph_.stages[last_];
    if (!stage.formula.reduction || std::ranges::none_of(graph_.stages, is_plain_extreme)) return;
    const int index = static_cast<int>(stage.indices.size()) - 1;
    const std::optional<SweptAxis> axis = find_axis(graph_.stages, graph_.tensors, last_, index);
    constexpr i64 least_keys = 128;
    if (axis && axis->running_extreme >= 0 && state_.spec.threads == 1 &&
        2 * rows_within(*axis, 1) <= typical_extent(axis->extent) &&
        rows_within(*axis, cache_block_shares[0]) >= least_keys)
      add(last_, index, rows_within(*axis, cache_block_shares[0]), Form::Swept | Form::Settled, false);
  }

 private:
  // The index that moves a read along the tensor's outermost long dimension.
  [[nodiscard]] int row_index(Port reader, int tensor) const {
    const TensorInfo& info = graph_.tensors[tensor];
    const Stage& stage = graph_.stages[reader.stage];
    const std::size_t row = std::ranges::max_element(info.layout, {},
                                                     [&](const Axis& axis) {
                                                       return info.shape[&axis - info.layout.data()] == 1
                                                                  ? 0
                                                                  : std::abs(axis.stride.typical());
                                                     }) -
                            info.layout.begin();
    const Access& access = stage.inputs[reader.operand].accesses[row];
    if (!access.terms.empty()) return access.terms[0].index;
    const std::vector<u64> indices = indices_of_nodes(stage);
    for (const FormulaNode& node : stage.formula.nodes) {
      const bool picks_row = node.op == Op::Subscript &&
                             node.immediate == subscript_immediate(reader.operand, static_cast<int>(row));
      if (picks_row && indices[node.arguments[0]] != 0 && indices[node.arguments[0]] != ~u64{0})
        return std::countr_zero(indices[node.arguments[0]]);
    }
    return -1;
  }

  [[nodiscard]] bool has_sum(const SweptAxis& axis) const {
    for (std::size_t number = 0; number < graph_.stages.size(); ++number) {
      const Stage& stage = graph_.stages[number];
      if (axis.is_inside(number) && is_contraction(stage) && stage.outputs[0].accesses.size() > 1)
        return false;
    }
    for (std::size_t number = 0; number < graph_.stages.size(); ++number) {
      if (axis.is_inside(number) && graph_.stages[number].indices[axis.indices[number]].is_reduction)
        return true;
    }
    return false;
  }

  [[nodiscard]] bool tiles_along(int index) const {
    return contains(shared_indices(state_.spec), index) &&
           state_.spec.index_count() == std::popcount(parallel_indices(graph_.stages[last_]));
  }

  // A power of two, or one and a half times one.
  [[nodiscard]] i64 rows_within(const SweptAxis& axis, double share) const {
    const double rows = share * static_cast<double>(target_.levels[l2_level].capacity) /
                        std::max(bytes_along(graph_, axis), 1.0);
    const auto power = static_cast<i64>(std::bit_floor(static_cast<u64>(std::max(rows, 1.0))));
    return power >= 16 && rows >= 1.5 * static_cast<double>(power) ? power * 3 / 2 : power;
  }

  const State& state_;
  const Graph& graph_;
  const Target& target_;
  std::vector<Choice>& choices_;
  int last_;
};

// What a recurrence's stages touch in one step.
double step_bytes(const Graph& graph) {
  std::map<int, double> bytes;
  for (const Stage& stage : graph.stages) {
    for (const auto* uses : {&stage.inputs, &stage.outputs}) {
      for (const Use& use : stage.orders.empty() ? std::span<const Use>() : *uses) {
        const TensorInfo& tensor = graph.tensors[use.tensor];
        const u64 indices = varying_indices(use, stage) & ~(u64{1} << stage.orders[0].index);
        bytes[use.tensor] =
            tensor.role == Role::Counter ? 0 : point_count(stage, indices) * bytes_of(tensor.type);
      }
    }
  }
  double total = 0;
  for (const auto& [tensor, each] : bytes) total += each;
  return total;
}

}  // namespace

bool may_gain_from_blocks(const Graph& graph, const Target& target) {
  if (graph.stages.size() < 2 || graph.stages.size() > most_swept_stages) return false;
  const std::vector<Wiring> wirings = wiring_of(graph);
  for (std::size_t tensor = 0; tensor < wirings.size(); ++tensor) {
    const Wiring& wiring = wirings[tensor];
    for (const Port reader :
         is_large(graph.tensors[tensor], target) ? wiring.readers : std::span<const Port>()) {
      const Stage& stage = graph.stages[reader.stage];
      const Use& read = stage.inputs[reader.operand];
      const auto is_rows = [&](Term term) { return stage.indices[term.index].is_reduction; };
      const bool sums_rows =
          (read.accesses.size() > 1 || (!read.accesses.empty() && wiring.readers.size() > 1)) &&
          std::ranges::any_of(read.accesses[0].terms, is_rows) && stage.outputs[0].accesses.size() < 2;
      if (wiring.writer.stage >= 0 ? sums_rows || (read.fill && !is_contraction(stage))
                                   : sums_rows && wiring.readers.size() > 1)
        return true;
    }
  }
  // The keys of an attention whose scores fill the second level for a few rows.
  constexpr double fewest_rows = 64;
  return std::ranges::any_of(graph.stages, is_contraction) &&
         std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return is_plain_maximum(stage) &&
                  2 * fewest_rows * static_cast<double>(stage.indices.back().size.typical()) * sizeof(float) >
                      static_cast<double>(target.levels[l2_level].capacity);
         });
}

void add_block_sweeps(const State& state, Graph& graph, const Target& target, std::vector<Choice>& choices) {
  if (graph.stages.empty() || graph.stages.size() > most_swept_stages) return;
  BlockChooser chooser(state, graph, target, choices);
  chooser.add_online();
  if (state.form.has(Form::Swept)) return;
  chooser.add_data_ranges();
  chooser.add_masks(graph.tensors);
  chooser.add_reuse();
}

void add_batch_blocks(const State& state, const Graph& graph, const Target& target,
                      std::vector<Choice>& choices) {
  if (state.form.has(Form::Swept) || graph.stages.size() > most_swept_stages) return;
  const int number = static_cast<int>(
      std::ranges::find_if(graph.stages, [](const Stage& stage) { return !stage.orders.empty(); }) -
      graph.stages.begin());
  const Stage& stage = graph.stages[number];
  BlockChooser chooser(state, graph, target, choices);
  for (const int index : indices_in(parallel_indices(stage))) {
    const i64 extent = typical_extent(stage.indices[index].size);
    if (stage.indices[index].size == 1 || !find_axis(graph.stages, graph.tensors, number, index)) continue;
    const auto stride = [&](int along) {
      return std::abs(stride_along(stage.outputs[0], along, graph.tensors));
    };
    const i64 unit =
        stride(index) == 1 ? target.line / bytes_of(graph.tensors[stage.outputs[0].tensor].type) : 1;
    const double fitting = state_l1_share * static_cast<double>(target.levels[l1_level].capacity) *
                           static_cast<double>(extent) / step_bytes(graph);
    const i64 share = round_up(ceil_div(extent, state.spec.threads), unit);
    if (stride(stage.orders.back().index) == 1) {
      chooser.add(number, index, interleaved_recurrences);
      chooser.add(number, index, 1, 0);
    } else {
      // A block of one position may still be too large, and have blocks of its own.
      chooser.add(number, index, std::min(round_up(std::max(static_cast<i64>(fitting), i64{1}), unit), share),
                  fitting < 1 ? 0 : Form::Swept);
      chooser.add(number, index, share);
    }
    return;
  }
}

}  // namespace kirsch::core
