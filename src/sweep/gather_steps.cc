#include "sweep/gather_steps.h"

#include <bit>
#include <set>

#include "graph/passes/fuse_elementwise.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/expose.h"
#include "sweep/halves.h"
#include "sweep/lighten_steps.h"
#include "sweep/plan_scatter.h"
#include "sweep/recurrence.h"
#include "sweep/regions.h"
#include "sweep/running_sums.h"
#include "sweep/scalar_steps.h"
#include "sweep/share_divisors.h"
#include "sweep/skew_steps.h"
#include "sweep/wide_steps.h"

namespace kirsch::core {
namespace {

constexpr i64 most_written_taps = 32;
// A step with fewer points has no vectors to speak of.
constexpr i64 least_vector_points = 4;
// In `rough_cycles`, what a step of scalars does for free while it waits for its last result. Integers wait
// less.
constexpr double hidden_float_cycles = 6;
constexpr double hidden_integer_cycles = 1;
// A value for each of so many steps stays in a near cache.
constexpr double most_cached_steps = 8192;

class StepGatherer {
 public:
  StepGatherer(std::vector<Stage> stages, StageRange range, Tensors& tensors)
      : tensors_(tensors),
        before_(stages.begin(), stages.begin() + range.first),
        recurrence_({stages.begin() + range.first, stages.begin() + range.end}),
        after_(stages.begin() + range.end, stages.end()) {}

  // Returns where the stages after the recurrence start.
  int run(std::vector<Stage>& stages) && {
    while (!has_vectors() && take_next_recurrence()) continue;
    for (Stage& stage : recurrence_.stages) {
      write_out_taps(stage);
      hoist_sum(stage);
      if (is_short_sum(stage, tensors_)) stage = with_terms_written_out(stage, TermOrder::Rising);
    }
    if (has_vectors()) {
      for (std::size_t number = before_.size(); number-- > 0;) take_feeder(number);
    }
    take_followers();
    recurrence_.stages = share_divisors({tensors_, recurrence_.stages}).stages;
    if (!recurrence_.is_nested()) {
      fuse();
      inline_across_steps(recurrence_, after_, tensors_);
      fuse();
      copy_out_edges(recurrence_, tensors_);
    } else {
      copy_out_last_steps(recurrence_, after_, tensors_);
    }
    for (Stage& stage : recurrence_.stages) {
      if (has_vectors() && !recurrence_.is_nested()) {
        for (Stage& steady : hoist_steady_values(stage, recurrence_, tensors_))
          before_.push_back(std::move(steady));
      }
      if (has_vectors() || stage.formula.reduction) continue;
      stage = shorten_chains(stage, recurrence_);
      hoist_values(stage);
    }
    stages = std::move(before_);
    stages.insert(stages.end(), recurrence_.stages.begin(), recurrence_.stages.end());
    const int end = static_cast<int>(stages.size());
    stages.insert(stages.end(), after_.begin(), after_.end());
    return end;
  }

 private:
  [[nodiscard]] bool has_vectors() const { return recurrence_.step_points() >= least_vector_points; }

  // For each node: whether it waits for the recurrence, and whether it reads memory that moves with the step.
  struct Waiting {
    bool waits = false;
    bool streams = false;
  };
  [[nodiscard]] std::vector<Waiting> waiting_of(const Stage& stage) const {
    std::vector<Waiting> all;
    for (const FormulaNode& node : stage.formula.nodes) {
      Waiting own{node.op == Op::Reduced};
      if (node.op == Op::Read) {
        const Use& use = stage.inputs[node.immediate];
        own = {recurrence_.writes(use.tensor),
               tensors_[use.tensor].role != Role::Counter &&
                   ((varying_indices(use, stage) >> stage.orders[0].index) & 1) != 0};
      }
      for (const NodeId id : node.arguments) {
        if (id != no_node) own = {own.waits || all[id].waits, own.streams || all[id].streams};
      }
      all.push_back(own);
    }
    return all;
  }

  // The latest step is added last.
  void write_out_taps(Stage& stage) const {
    if (fixed_term_count(stage).value_or(most_written_taps + 1) > most_written_taps) return;
    for (const Use& use : stage.inputs) {
      if (!recurrence_.writes(use.tensor)) continue;
      const Access& access = use.accesses[recurrence_.timelines.at(use.tensor).dimension];
      if (access.terms.size() < 2 || !stage.indices[access.terms.back().index].is_reduction) continue;
      const bool is_rising = (access.terms.back().coefficient > 0) != recurrence_.is_backward();
      stage = with_terms_written_out(stage, is_rising ? TermOrder::Rising : TermOrder::Falling);
      return;
    }
  }

  Use new_tensor_like(const Stage& stage, const char* suffix, DType type) {
    const std::string stem = tensors_[stage.outputs[0].tensor].name + suffix;
    return add_tensor_over(tensors_, stem, type, stage, indices_in(parallel_indices(stage)));
  }

  void hoist_sum(Stage& stage) {
    if (!stage.formula.reduction) return;
    const Waiting term = waiting_of(stage)[stage.formula.reduction->term];
    if (term.waits || !term.streams) return;
    const Use sums = new_tensor_like(stage, ".sums", accumulator_type(stage));
    before_.push_back(reduction_into(stage, sums));
    stage = epilogue_from(stage, sums);
  }

  void hoist_values(Stage& stage) {
    const std::vector<Waiting> waiting = waiting_of(stage);
    const std::vector<FormulaNode>& nodes = stage.formula.nodes;
    std::map<NodeId, Use> hoisted;
    for (NodeId user = 0; user < std::ssize(nodes); ++user) {
      // What the steps' numbers choose in the place of a wait is a first step's value, or a last one's.
      const Waiting test = nodes[user].op == Op::Select ? waiting[nodes[user].arguments[0]] : Waiting{true};
      if (!test.waits && !test.streams) continue;
      for (const NodeId id : nodes[user].arguments) {
        if (id == no_node || !waiting[user].waits || waiting[id].waits || !waiting[id].streams ||
            nodes[id].op == Op::Subscript || hoisted.contains(id))
          continue;
        Stage value = without_unused_parts(value_of(stage, id));
        double cycles = 0;
        for (const FormulaNode& node : value.formula.nodes) cycles += rough_cycles(node);
        if (cycles < (is_float(nodes[user].type) ? hidden_float_cycles : hidden_integer_cycles) &&
            !(point_count(stage, ~u64{0}) <= most_cached_steps && WideStep::needs_stored(stage, id)))
          continue;
        value.outputs = {hoisted[id] = new_tensor_like(stage, ".ahead", nodes[id].type)};
        value.orders.clear();
        before_.push_back(std::move(value));
      }
    }
    if (hoisted.empty()) return;
    stage = with_nodes_replaced(stage, [&](StageBuilder& builder, NodeId id) {
      return hoisted.contains(id) ? builder.read(hoisted.at(id), nodes[id].type) : no_node;
    });
  }

  static bool reads(const Stage& stage, int tensor) {
    return std::ranges::count(stage.inputs, tensor, &Use::tensor) != 0;
  }
  static bool any_reads(std::span<const Stage> stages, int tensor) {
    return std::ranges::any_of(stages, [&](const Stage& stage) { return reads(stage, tensor); });
  }

  // Whether several steps' worth of a stage would share the loads of a large operand, as in a matmul.
  [[nodiscard]] bool gains_from_many_steps(const Stage& stage, int index) const {
    constexpr double least_shared_elements = 256;
    return stage.formula.reduction && !stage.indices[index].is_reduction &&
           std::ranges::any_of(stage.inputs, [&](const Use& use) {
             const u64 indices = varying_indices(use, stage);
             return tensors_[use.tensor].role != Role::Counter && ((indices >> index) & 1) == 0 &&
                    std::popcount(indices) > 1 && point_count(stage, indices) >= least_shared_elements;
           });
  }

  [[nodiscard]] i64 earlier_of(i64 a, i64 b) const {
    return recurrence_.is_backward() ? std::max(a, b) : std::min(a, b);
  }
  [[nodiscard]] i64 later_of(i64 a, i64 b) const { return a + b - earlier_of(a, b); }

  // Whether a stage of one output waits for nothing along this index.
  static bool recurs_within_steps(const Stage& stage, int index) {
    const Use& output = stage.outputs[0];
    const int dimension = dimension_along(output, index);
    return dimension >= 0 && std::ranges::count(stage.orders, index, &Order::index) == 0 &&
           std::ranges::all_of(stage.inputs, [&](const Use& read) {
             return read.tensor != output.tensor || read.accesses[dimension] == output.accesses[dimension];
           });
  }

  // It may be a recurrence of its own, within each step.
  void take_feeder(std::size_t number) {
    const Stage& stage = before_[number];
    const Use& output = stage.outputs[0];
    const bool recurs_alone =
        stage.orders.size() == 1 &&
        unit_from(before_, static_cast<int>(number)).end == static_cast<int>(number) + 1 &&
        (number == 0 || unit_from(before_, static_cast<int>(number) - 1).end == static_cast<int>(number));
    if (stage.outputs.size() != 1 || tensors_[output.tensor].role != Role::Intermediate ||
        !(stage.orders.empty() || recurs_alone) ||
        any_reads(std::span(before_).subspan(number + 1), output.tensor) || any_reads(after_, output.tensor))
      return;
    int dimension = -1;
    std::optional<i64> shift;
    for (const Stage& reader : recurrence_.stages) {
      for (const Use& read : reader.inputs) {
        if (read.tensor != output.tensor) continue;
        const int along = dimension_along(read, reader.orders[0].index);
        if (along < 0 || (dimension >= 0 && along != dimension) || !read.accesses[along].offset.is_fixed())
          return;
        dimension = along;
        const i64 step = reader.orders[0].shift - read.accesses[along].offset.fixed();
        shift = earlier_of(shift.value_or(step), step);
      }
    }
    if (!shift || !output.accesses[dimension].is_plain() ||
        tensors_[output.tensor].layout[dimension].block != 0)
      return;
    const int index = output.accesses[dimension].terms[0].index;
    if (gains_from_many_steps(stage, index) || !can_shift(stage, index, tensors_) ||
        !recurs_within_steps(stage, index))
      return;
    recurrence_.add(stage, index, *shift, true);
    before_.erase(before_.begin() + static_cast<std::ptrdiff_t>(number));
  }

  // Two recurrences of scalars fill each other's waits.
  bool take_next_recurrence() {
    if (after_.empty() || after_[0].orders.empty() || recurrence_.is_nested()) return false;
    const int end = unit_from(after_, 0).end;
    const Recurrence next({after_.begin(), after_.begin() + end});
    if (next.is_nested() || next.is_backward() != recurrence_.is_backward() ||
        next.step_points() >= least_vector_points)
      return false;
    for (const Stage& stage : next.stages) {
      for (const Use& read : stage.inputs) {
        if (recurrence_.writes(read.tensor) && recurrence_.distance_of(read, stage).value_or(-1) < 0)
          return false;
      }
    }
    for (Stage stage : next.stages) {
      const Order order = std::exchange(stage.orders, {})[0];
      recurrence_.add(std::move(stage), order.index, order.shift, false);
    }
    after_.erase(after_.begin(), after_.begin() + end);
    return true;
  }

  // All the stages that read old steps of a short-lived tensor join, or none does.
  void take_followers() {
    std::set<int> wanted;
    for (const auto& [tensor, timeline] : recurrence_.timelines) {
      if (tensors_[tensor].role == Role::Intermediate && recurrence_.is_short_lived(tensor))
        wanted.insert(tensor);
    }
    const Recurrence unchanged = recurrence_;
    std::set<int> followed = wanted;
    std::vector<Stage> left;
    for (int first = 0; first < std::ssize(after_); first = unit_from(after_, first).end) {
      const auto unit = std::span<const Stage>(after_).subspan(first, unit_from(after_, first).end - first);
      const auto reads_old = [&](const std::set<int>& among) {
        return std::ranges::any_of(unit, [&](const Stage& stage) {
          return std::ranges::any_of(stage.inputs, [&](const Use& use) {
            return among.contains(use.tensor) && !recurrence_.distance_from_end(use, tensors_[use.tensor]);
          });
        });
      };
      const std::size_t count = recurrence_.stages.size();
      if (reads_old(followed) && !reads_any(unit, left) &&
          (follow_in_step(unit) || (unit.size() == 1 && follow(unit[0], left)))) {
        for (const Stage& stage : std::span(recurrence_.stages).subspan(count)) {
          for (const Use& output : stage.outputs) {
            if (tensors_[output.tensor].role == Role::Intermediate) followed.insert(output.tensor);
          }
        }
        continue;
      }
      if (reads_old(wanted)) {
        recurrence_ = unchanged;
        return;
      }
      left.insert(left.end(), unit.begin(), unit.end());
    }
    after_ = std::move(left);
  }

  static bool reads_any(std::span<const Stage> readers, std::span<const Stage> writers) {
    return std::ranges::any_of(writers, [&](const Stage& writer) {
      return std::ranges::any_of(writer.outputs,
                                 [&](const Use& use) { return any_reads(readers, use.tensor); });
    });
  }

  // A later recurrence that takes the same steps, as a second field does that the first one drives.
  bool follow_in_step(std::span<const Stage> unit) {
    if (unit[0].orders.empty() || unit[0].orders[0].is_backward != recurrence_.is_backward() ||
        !has_vectors())
      return false;
    std::optional<i64> shift;
    for (const Stage& stage : unit) {
      for (const Use& read : stage.inputs) {
        if (!recurrence_.writes(read.tensor)) continue;
        const auto [dimension, written] = recurrence_.timelines.at(read.tensor);
        const Size offset = read.accesses[dimension].offset;
        if (dimension_along(read, stage.orders[0].index) != dimension || !offset.is_fixed()) return false;
        shift = later_of(shift.value_or(written + offset.fixed()), written + offset.fixed());
      }
    }
    for (Stage stage : unit) {
      const int index = stage.orders[0].index;
      stage.orders.erase(stage.orders.begin());
      recurrence_.add(std::move(stage), index, shift.value(), false);
    }
    return true;
  }

  // A reduction along the steps becomes a running one, and its epilogue goes to `left`.
  bool follow(const Stage& stage, std::vector<Stage>& left) {
    int index = -1;
    std::optional<i64> shift;
    for (const Use& read : stage.inputs) {
      if (!recurrence_.writes(read.tensor)) continue;
      const auto [dimension, written] = recurrence_.timelines.at(read.tensor);
      const Access& access = read.accesses[dimension];
      if (access.terms.size() != 1 || (index >= 0 && access.terms[0].index != index)) return false;
      index = access.terms[0].index;
      if (dimension_along(read, index) != dimension || !access.offset.is_fixed()) return false;
      shift = later_of(shift.value_or(written + access.offset.fixed()), written + access.offset.fixed());
    }
    const bool recurs_in_step = has_vectors() && !stage.indices[index].is_reduction &&
                                stage.outputs.size() == 1 && recurs_within_steps(stage, index);
    if ((!stage.orders.empty() && !recurs_in_step) || gains_from_many_steps(stage, index) ||
        !can_shift(stage, index, tensors_) ||
        (!has_vectors() && std::ranges::any_of(stage.formula.nodes, is_costly)))
      return false;
    // As a running reduction, it would pass over all of its result at each step.
    if (stage.indices[index].is_reduction && is_scatter(stage, tensors_)) return false;
    if (!stage.indices[index].is_reduction) {
      const auto is_along = [&](const Use& output) { return dimension_along(output, index) >= 0; };
      if (!std::ranges::all_of(stage.outputs, is_along)) return false;
      recurrence_.add(stage, index, *shift, false);
      return true;
    }
    const bool is_backward = recurrence_.is_backward();
    Running running = running_reduction(stage, {index, 0, is_backward}, tensors_);
    for (Stage& each : running.stages) {
      each.orders.clear();
      const int along = each.outputs[0].accesses[0].terms[0].index;
      recurrence_.add(std::move(each), along, *shift, false);
    }
    running.results.accesses[0] = {.offset = is_backward ? 0 : stage.indices[index].size - 1};
    left.push_back(epilogue_from(stage, running.results));
    return true;
  }

  // To the passes, the earlier steps are inputs, and what they or later stages read are outputs.
  void fuse() {
    if (recurrence_.stages.size() == 1) return;
    Graph graph{tensors_, recurrence_.stages};
    std::map<int, int> originals;
    for (const auto& [tensor, timeline] : recurrence_.timelines) {
      if (any_reads(after_, tensor)) graph.tensors[tensor].role = Role::Output;
    }
    for (Stage& stage : graph.stages) {
      for (Use& read : stage.inputs) {
        if (!recurrence_.writes(read.tensor) || recurrence_.distance_of(read, stage) == 0) continue;
        graph.tensors[read.tensor].role = Role::Output;
        const int alias = static_cast<int>(tensors_.size()) + read.tensor;
        graph.tensors.resize(std::max<std::size_t>(graph.tensors.size(), alias + 1));
        graph.tensors[alias] = tensors_[read.tensor];
        graph.tensors[alias].role = Role::Input;
        originals[alias] = std::exchange(read.tensor, alias);
      }
      stage.orders.clear();
    }
    std::vector<Stage> fused = merge_elementwise(std::move(graph)).stages;
    for (Stage& stage : fused) {
      for (Use& read : stage.inputs)
        read.tensor = originals.contains(read.tensor) ? originals[read.tensor] : read.tensor;
      const auto [dimension, shift] = recurrence_.timelines.at(stage.outputs[0].tensor);
      if (!stage.outputs[0].accesses[dimension].is_plain()) return;
      Order order = recurrence_.stages[0].orders[0];
      std::tie(order.index, order.shift) =
          std::pair(stage.outputs[0].accesses[dimension].terms[0].index, shift);
      stage.orders = {order};
      for (const Use& output : stage.outputs) {
        const Recurrence::Timeline own = recurrence_.timelines.at(output.tensor);
        if (own.shift != shift || dimension_along(output, order.index) != own.dimension) return;
      }
    }
    if (!fused.empty()) recurrence_ = Recurrence(std::move(fused));
  }

  Tensors& tensors_;
  std::vector<Stage> before_;
  Recurrence recurrence_;
  std::vector<Stage> after_;
};

}  // namespace

std::vector<Stage> gather_steps(std::vector<Stage> stages, Tensors& tensors) {
  for (int first = 0; first < std::ssize(stages);) {
    if (!stages[first].orders.empty()) skew_steps(stages, first, tensors);
    first = stages[first].orders.empty()
                ? first + 1
                : StepGatherer(stages, unit_from(stages, first), tensors).run(stages);
  }
  return stages;
}

}  // namespace kirsch::core
