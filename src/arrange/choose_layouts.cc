#include "arrange/choose_layouts.h"

#include <algorithm>
#include <numeric>

#include "graph/passes/dataflow.h"
#include "graph/passes/recompute.h"
#include "graph/passes/stage_builder.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// Fewer filters than this fill no vector, and a dimension with twice as many is good enough to stay
// innermost.
constexpr i64 least_filters = 8;

// A tensor's dimensions, from the outermost in.
using DimensionOrder = std::vector<int>;

u64 indices_along(const Access& access, const Stage& stage) { return varying_indices({0, {access}}, stage); }

// The parallel indices along which a window slides over a use.
u64 sliding_indices(const Use& use, const Stage& stage) {
  const u64 summed = indices_of_level(stage, 0);
  u64 sliding = 0;
  for (const Access& access : use.accesses) {
    const u64 indices = indices_along(access, stage);
    sliding |= (indices & summed) != 0 ? indices & ~summed : 0;
  }
  return sliding;
}

// The two operands of a convolution, or of a product with constant weights.
struct Filtering {
  const Use* data;
  const Use* weights;
};

class LayoutChooser {
 public:
  explicit LayoutChooser(const Graph& graph)
      : graph_(graph),
        wirings_(wiring_of(graph)),
        is_fixed_(graph.tensors.size()),
        is_moved_(graph.tensors.size()) {
    for (std::size_t tensor = 0; tensor < is_fixed_.size(); ++tensor)
      is_fixed_[tensor] =
          graph.tensors[tensor].role == Role::Constant || graph.tensors[tensor].role == Role::Counter;
    for (const Stage& stage : graph.stages) {
      const bool is_fixed =
          std::ranges::all_of(stage.inputs, [&](const Use& use) { return is_fixed_[use.tensor]; });
      for (const Use& use : stage.outputs) is_fixed_[use.tensor] = is_fixed;
    }
  }

  // For a stage's result, if it should change.
  [[nodiscard]] std::optional<DimensionOrder> order_for(const Stage& stage) const {
    if (!can_reorder(stage)) return std::nullopt;
    const Use& result = stage.outputs[0];
    DimensionOrder order(result.accesses.size());
    std::iota(order.begin(), order.end(), 0);
    const std::optional<Filtering> filtering = filtering_of(stage);
    int innermost = filtering ? filters_dimension(stage, *filtering) : narrow_channels_dimension(stage);
    if (innermost < 0 && (filtering || !is_product(stage))) innermost = follow_operand(stage, order);
    if (innermost >= 0) std::ranges::stable_partition(order, [&](int d) { return d != innermost; });
    DimensionOrder long_ones = order;
    std::erase_if(long_ones, [&](int d) { return graph_.tensors[result.tensor].shape[d] == 1; });
    return std::ranges::is_sorted(long_ones) ? std::nullopt : std::optional(order);
  }

  // Reorders the result of a stage of the graph, which must be the one that this was made for.
  void reorder(Graph& graph, int number, const DimensionOrder& order) {
    const auto reordered = [&]<class List>(const List& list) {
      List result;
      for (const int d : order) result.push_back(list[d]);
      return result;
    };
    Stage& writer = graph.stages[number];
    Use& result = writer.outputs[0];
    TensorInfo& tensor = graph.tensors[result.tensor];
    is_moved_[result.tensor] = true;
    tensor.shape = reordered(tensor.shape);
    tensor.layout = row_major(tensor.shape);
    result.accesses = reordered(result.accesses);
    for (const Port reader : wirings_[result.tensor].readers) {
      Stage& stage = graph.stages[reader.stage];
      stage.inputs[reader.operand].accesses = reordered(stage.inputs[reader.operand].accesses);
      for (FormulaNode& node : stage.formula.nodes) {
        if (node.op != Op::Subscript || subscripted_operand(node) != reader.operand) continue;
        const auto place = std::ranges::find(order, subscripted_dimension(node));
        node.immediate = subscript_immediate(reader.operand, static_cast<int>(place - order.begin()));
      }
    }
    writer = tidy(std::move(writer));
  }

  // A result is transposed by a stage of its own. As an epilogue, that would turn a convolution's vectors
  // away from its filters.
  void keep_transposed_sources(Graph& graph, const Stage& stage) const {
    const int lanes = likely_lanes_index(stage, ~u64{0}, graph.tensors);
    if (graph.tensors[stage.outputs[0].tensor].role != Role::Output || stage.formula.reduction || lanes < 0)
      return;
    for (const Use& use : stage.inputs) {
      if (std::abs(stride_along(use, lanes, graph.tensors)) <= 1) continue;
      for (int tensor = use.tensor;
           is_moved_[tensor] && !std::exchange(graph.tensors[tensor].is_kept, true);) {
        const Stage& writer = graph.stages[wirings_[tensor].writer.stage];
        if (is_view(writer) && writer.inputs.size() == 1) tensor = writer.inputs[0].tensor;
      }
    }
  }

 private:
  [[nodiscard]] bool can_reorder(const Stage& stage) const {
    if (stage.outputs.size() != 1 || !stage.orders.empty()) return false;
    const int number = stage.outputs[0].tensor;
    const TensorInfo& tensor = graph_.tensors[number];
    const auto recurs = [&](Port reader) { return !graph_.stages[reader.stage].orders.empty(); };
    return tensor.role == Role::Intermediate && tensor.shape.size() > 1 && typical_count(tensor.shape) > 0 &&
           tensor.layout == row_major(tensor.shape) && std::ranges::none_of(wirings_[number].readers, recurs);
  }

  [[nodiscard]] std::vector<const Use*> summed_operands(const Stage& stage) const {
    std::vector<const Use*> operands;
    const u64 summed = indices_of_level(stage, 0);
    for (const Use& use : stage.inputs) {
      if (graph_.tensors[use.tensor].role != Role::Counter && (varying_indices(use, stage) & summed) != 0)
        operands.push_back(&use);
    }
    return operands;
  }

  // Of two operands, each of which has a parallel index that the other lacks.
  [[nodiscard]] bool is_product(const Stage& stage) const {
    const std::vector<const Use*> operands = summed_operands(stage);
    return operands.size() > 1 &&
           varying_indices(*operands[0], stage) != varying_indices(*operands[1], stage);
  }

  [[nodiscard]] std::optional<Filtering> filtering_of(const Stage& stage) const {
    const std::vector<const Use*> operands = summed_operands(stage);
    if (operands.size() != 2) return std::nullopt;
    const auto rank_as_data = [&](const Use* use) {
      return std::pair(!is_fixed_[use->tensor], sliding_indices(*use, stage) != 0);
    };
    if (rank_as_data(operands[0]) == rank_as_data(operands[1])) return std::nullopt;
    const auto [weights, data] = std::ranges::minmax(operands, {}, rank_as_data);
    return Filtering{data, weights};
  }

  // The result's dimension along which only the weights change, or -1.
  [[nodiscard]] int filters_dimension(const Stage& stage, Filtering filtering) const {
    const Use& result = stage.outputs[0];
    const u64 own = varying_indices(*filtering.weights, stage) & ~varying_indices(*filtering.data, stage);
    const auto filters_along = [&](int d) {
      const bool is_own = (indices_along(result.accesses[d], stage) & own) != 0;
      return is_own ? typical_extent(graph_.tensors[result.tensor].shape[d]) : 0;
    };
    const int last = static_cast<int>(result.accesses.size()) - 1;
    // Innermost ones may merge, as a complex result's columns and parts do.
    i64 innermost = 1;
    for (int d = last; d >= 0 && filters_along(d) != 0; --d) innermost *= filters_along(d);
    if (innermost >= 2 * least_filters) return last;
    int best = -1;
    for (int d = 0; d <= last; ++d) {
      if (filters_along(d) >= (best < 0 ? least_filters : filters_along(best))) best = d;
    }
    return best;
  }

  // A dot-product instruction takes neighbouring channels: the dimension that a reader sums bytes along, or
  // -1.
  [[nodiscard]] int narrow_channels_dimension(const Stage& stage) const {
    const int tensor = stage.outputs[0].tensor;
    if (!is_integer(graph_.tensors[tensor].type) || bytes_of(graph_.tensors[tensor].type) >= 4) return -1;
    for (const Port port : wirings_[tensor].readers) {
      const Stage& reader = graph_.stages[port.stage];
      const Use& read = reader.inputs[port.operand];
      const std::optional<Filtering> filtering = filtering_of(reader);
      for (int d = static_cast<int>(read.accesses.size());
           filtering && filtering->data == &read && d-- > 0;) {
        const u64 indices = indices_along(read.accesses[d], reader);
        if ((indices & indices_of_level(reader, 0)) != 0 && (indices & sliding_indices(read, reader)) == 0)
          return d;
      }
    }
    return -1;
  }

  // Sorts the result's dimensions as its largest operand has them. If that lacks some, it gives just the
  // innermost; or else -1.
  int follow_operand(const Stage& stage, DimensionOrder& order) const {
    const auto weight_of = [&](const Use& use) {
      return std::pair(is_fixed_[use.tensor] ? 0 : elements_read(use, stage, graph_.tensors),
                       is_moved_[use.tensor]);
    };
    const auto largest = std::ranges::max_element(stage.inputs, {}, weight_of);
    if (largest == stage.inputs.end() || is_fixed_[largest->tensor]) return -1;
    const Use& result = stage.outputs[0];
    std::vector<i64> strides;  // The least of each dimension's indices; 0 if the operand has none of them.
    bool has_all = true;
    for (const Access& access : result.accesses) {
      i64 least = 0;
      for (const int index : indices_in(indices_along(access, stage))) {
        const i64 stride = std::abs(stride_along(*largest, index, graph_.tensors));
        if (stride != 0 && (least == 0 || stride < least)) least = stride;
      }
      const bool is_unit = graph_.tensors[result.tensor].shape[strides.size()] == 1;
      has_all &= is_unit || least != 0;
      strides.push_back(is_unit ? INT64_MAX : least);
    }
    if (has_all) {
      std::ranges::stable_sort(order, std::greater<>(), [&](int d) { return strides[d]; });
      return -1;
    }
    const auto contiguous = std::ranges::find(strides, 1);
    return is_moved_[largest->tensor] && contiguous != strides.end()
               ? static_cast<int>(contiguous - strides.begin())
               : -1;
  }

  const Graph& graph_;
  std::vector<Wiring> wirings_;
  std::vector<bool> is_fixed_;  // By tensor: whether constants and indices alone decide it.
  std::vector<bool> is_moved_;
};

}  // namespace

bool has_layouts_to_change(const Graph& graph) {
  if (graph.stages.size() < 2) return false;
  const LayoutChooser chooser(graph);
  return std::ranges::any_of(graph.stages,
                             [&](const Stage& stage) { return chooser.order_for(stage).has_value(); });
}

Graph choose_layouts(Graph graph) {
  LayoutChooser chooser(graph);
  for (int number = 0; number < std::ssize(graph.stages); ++number) {
    if (const std::optional<DimensionOrder> order = chooser.order_for(graph.stages[number]))
      chooser.reorder(graph, number, *order);
    chooser.keep_transposed_sources(graph, graph.stages[number]);
  }
  return graph;
}

}  // namespace kirsch::core
