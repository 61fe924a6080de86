#include "sweep/axis.h"

#include "graph/passes/align.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "sweep/online_position.h"
#include "sweep/online_softmax.h"
#include "sweep/recurrence.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

using Standing = SweptAxis::Part;

// The dimension of a read that moves with an index: by its access, or by a subscript computed from counters.
int moving_dimension(const Stage& stage, int operand, int index, const Tensors& tensors) {
  const std::vector<Access>& accesses = stage.inputs[operand].accesses;
  const auto moves =
      std::ranges::find_if(accesses, [&](const Access& access) { return access.coefficient_of(index) != 0; });
  if (moves != accesses.end()) return static_cast<int>(moves - accesses.begin());
  const std::vector<u64> indices = indices_of_nodes(stage);
  for (const FormulaNode& node : stage.formula.nodes) {
    // One that reads the reduction has every index.
    if (node.op != Op::Subscript || subscripted_operand(node) != operand ||
        indices[node.arguments[0]] == ~u64{0} || ((indices[node.arguments[0]] >> index) & 1) == 0)
      continue;
    const auto is_counter = [&](const Use& use) { return tensors[use.tensor].role == Role::Counter; };
    if (std::ranges::all_of(value_of(stage, node.arguments[0]).inputs, is_counter))
      return subscripted_dimension(node);
  }
  return -1;
}

class AxisFinder {
 public:
  AxisFinder(const std::vector<Stage>& stages, const Tensors& tensors, bool allows_online)
      : stages_(stages), tensors_(tensors), allows_online_(allows_online), writers_(tensors.size(), -1) {
    axis_.parts.assign(stages.size(), Standing::Before);
    axis_.indices.assign(stages.size(), -1);
    for (int first = 0; first < std::ssize(stages); first = units_.back().end)
      units_.push_back(unit_from(stages, first));
    for (int number = 0; number < std::ssize(stages); ++number) {
      for (const Use& output : stages[number].outputs) writers_[output.tensor] = number;
    }
  }

  std::optional<SweptAxis> find(int stage, int index) {
    axis_.extent = stages_[stage].indices[index].size;
    axis_.indices[stage] = index;
    const auto anchor = std::ranges::find_if(units_, [&](StageRange unit) { return stage < unit.end; });
    if (!join(*anchor)) return std::nullopt;
    std::vector<bool> is_needed(stages_.size());
    for (auto unit = anchor + 1; unit-- != units_.begin();) {
      if (unit != anchor &&
          std::count(is_needed.begin() + unit->first, is_needed.begin() + unit->end, true) == 0)
        continue;
      for (int number = unit->first; number < unit->end; ++number) is_needed[number] = true;
      if (unit != anchor) take_producer(*unit, is_needed);
      for (int number = unit->first; number < unit->end; ++number) {
        for (const int operand : reads_in_loop(number)) {
          if (const int writer = writers_[stages_[number].inputs[operand].tensor]; writer >= 0)
            is_needed[writer] = true;
        }
      }
    }
    for (const StageRange unit : units_) {
      if (!is_needed[unit.first]) take_other(unit);
    }
    if (axis_.running_extreme >= 0 && !find_scaled_sums(stages_, tensors_, axis_) &&
        !find_positions(stages_, tensors_, axis_))
      return std::nullopt;
    return axis_;
  }

 private:
  [[nodiscard]] bool accumulates(int stage) const {
    return axis_.indices[stage] >= 0 && stages_[stage].indices[axis_.indices[stage]].is_reduction;
  }

  // All its inputs, but for those that only an epilogue after the loop reads.
  [[nodiscard]] std::vector<int> reads_in_loop(int stage) const {
    const Formula& formula = stages_[stage].formula;
    const std::vector<bool> is_needed = nodes_needed_by(
        formula.nodes, accumulates(stage) ? std::vector{formula.reduction->term} : roots_of(formula));
    std::vector<int> operands;
    for (std::size_t id = 0; id < is_needed.size(); ++id) {
      if (is_needed[id] && formula.nodes[id].op == Op::Read)
        operands.push_back(static_cast<int>(formula.nodes[id].immediate));
    }
    return operands;
  }

  [[nodiscard]] int dimension_of(int tensor) const {
    const int writer = writers_[tensor];
    return dimension_along(*std::ranges::find(stages_[writer].outputs, tensor, &Use::tensor),
                           axis_.indices[writer]);
  }
  [[nodiscard]] int index_writing(int tensor, int dimension) const {
    if (dimension < 0) return -1;
    const Access& access =
        std::ranges::find(stages_[writers_[tensor]].outputs, tensor, &Use::tensor)->accesses[dimension];
    return access.is_plain() ? access.terms[0].index : -1;
  }
  static bool is_exact(const Use& read, int dimension, int index) {
    return dimension >= 0 && read.accesses[dimension] == Access::of_index(index);
  }

  // Within a recurrence, the index that one stage has decides those of the stages next to it.
  void spread(StageRange unit) {
    for (int round = unit.first + 1; round < unit.end; ++round) {
      for (int number = unit.first; number < unit.end; ++number) {
        for (const Use& read : stages_[number].inputs) {
          const int writer = writers_[read.tensor];
          if (writer < unit.first || writer >= unit.end) continue;
          int& own = axis_.indices[number];
          if (own >= 0 && axis_.indices[writer] < 0)
            axis_.indices[writer] = index_writing(read.tensor, dimension_along(read, own));
          const int dimension = own < 0 && axis_.indices[writer] >= 0 ? dimension_of(read.tensor) : -1;
          if (dimension >= 0 && read.accesses[dimension].is_plain())
            own = read.accesses[dimension].terms[0].index;
        }
      }
    }
  }

  [[nodiscard]] bool can_take_block(int number, StageRange unit) const {
    const Stage& stage = stages_[number];
    const int index = axis_.indices[number];
    if (index < 0 || stage.indices[index].size != axis_.extent || !can_shift(stage, index, tensors_) ||
        std::ranges::count(stage.orders, index, &Order::index) != 0 ||
        (!stage.orders.empty() && accumulates(number)))
      return false;
    return std::ranges::all_of(reads_in_loop(number), [&](int operand) {
      const Use& read = stage.inputs[operand];
      const int writer = writers_[read.tensor];
      if (writer < 0 ||
          (axis_.parts[writer] == Standing::Before && (writer < unit.first || writer >= unit.end)))
        return true;
      return axis_.parts[writer] != Standing::After && axis_.indices[writer] >= 0 &&
             is_exact(read, dimension_of(read.tensor), index);
    });
  }

  bool join(StageRange unit) {
    spread(unit);
    bool can_join = true;
    for (int number = unit.first; number < unit.end; ++number) can_join &= can_take_block(number, unit);
    for (int number = unit.first; number < unit.end; ++number)
      can_join ? void(axis_.parts[number] = Standing::Block) : void(axis_.indices[number] = -1);
    return can_join;
  }

  // How the later stages read a unit's results.
  struct Readers {
    bool are_aligned = true;  // Those in the loop each move along an index of the writer's.
    bool are_exact = true;
    bool are_all_inside = true;
    bool has_earlier = false;  // One runs before the loop.
  };
  Readers note_readers(StageRange unit, const std::vector<bool>& is_needed) {
    Readers readers;
    for (int number = unit.end; number < std::ssize(stages_); ++number) {
      const std::vector<int> in_loop = reads_in_loop(number);
      for (int operand = 0; operand < std::ssize(stages_[number].inputs); ++operand) {
        const Use& read = stages_[number].inputs[operand];
        const int writer = writers_[read.tensor];
        if (writer < unit.first || writer >= unit.end) continue;
        readers.has_earlier |= is_needed[number] && !axis_.is_inside(number);
        if (!axis_.is_inside(number) || std::ranges::count(in_loop, operand) == 0) {
          readers.are_all_inside = false;
          continue;
        }
        const int dimension = moving_dimension(stages_[number], operand, axis_.indices[number], tensors_);
        const int index = index_writing(read.tensor, dimension);
        readers.are_aligned &= index >= 0 && (axis_.indices[writer] < 0 || axis_.indices[writer] == index);
        readers.are_exact &=
            axis_.parts[number] == Standing::Block && is_exact(read, dimension, axis_.indices[number]);
        axis_.indices[writer] = index;
      }
    }
    return readers;
  }

  void take_producer(StageRange unit, const std::vector<bool>& is_needed) {
    const Readers readers = note_readers(unit, is_needed);
    const Stage& stage = stages_[unit.first];
    const int index = axis_.indices[unit.first];
    const auto is_local = [&](const Use& output) {
      return tensors_[output.tensor].role == Role::Intermediate;
    };
    if (!readers.has_earlier && readers.are_aligned) {
      if (readers.are_exact && join(unit)) return;
      if (readers.are_all_inside && stage.orders.empty() && std::ranges::all_of(stage.outputs, is_local) &&
          can_shift(stage, index, tensors_)) {
        std::tie(axis_.parts[unit.first], axis_.indices[unit.first]) = std::pair(Standing::Demanded, index);
        return;
      }
    }
    std::fill(axis_.indices.begin() + unit.first, axis_.indices.begin() + unit.end, -1);
    if (readers.has_earlier || !allows_online_ || axis_.running_extreme >= 0 || !is_plain_extreme(stage))
      return;
    axis_.indices[unit.first] = static_cast<int>(stage.indices.size()) - 1;
    if (join(unit)) axis_.running_extreme = unit.first;
  }

  // A stage that the block does not need joins it by a tensor that both take a block of.
  void take_other(StageRange unit) {
    bool waits = false;
    for (int number = unit.first; number < unit.end; ++number) {
      for (const Use& read : stages_[number].inputs) {
        waits |= writers_[read.tensor] >= 0 && axis_.parts[writers_[read.tensor]] != Standing::Before;
        const int dimension = swept_dimension(read.tensor);
        if (dimension >= 0 && read.accesses[dimension].is_plain() && axis_.indices[number] < 0)
          axis_.indices[number] = read.accesses[dimension].terms[0].index;
      }
    }
    if (!join(unit) && waits)
      std::fill(axis_.parts.begin() + unit.first, axis_.parts.begin() + unit.end, Standing::After);
  }

  // A vector beside a matrix is too small to be worth sharing.
  [[nodiscard]] int swept_dimension(int tensor) const {
    if (writers_[tensor] >= 0 && axis_.parts[writers_[tensor]] == Standing::Block)
      return dimension_of(tensor);
    for (int number = 0; number < std::ssize(stages_) && tensors_[tensor].role != Role::Counter; ++number) {
      for (const Use& read :
           axis_.parts[number] == Standing::Block ? stages_[number].inputs : std::span<const Use>()) {
        const int dimension = read.tensor == tensor ? dimension_along(read, axis_.indices[number]) : -1;
        const auto is_larger = [&](const Use& other) {
          return tensors_[other.tensor].shape.size() > tensors_[tensor].shape.size();
        };
        if (dimension >= 0 && std::ranges::none_of(stages_[number].inputs, is_larger)) return dimension;
      }
    }
    return -1;
  }

  const std::vector<Stage>& stages_;
  const Tensors& tensors_;
  bool allows_online_;
  std::vector<int> writers_;
  std::vector<StageRange> units_;
  SweptAxis axis_;
};

}  // namespace

std::optional<SweptAxis> find_axis(const std::vector<Stage>& stages, const Tensors& tensors, int stage,
                                   int index) {
  const std::optional<SweptAxis> online = AxisFinder(stages, tensors, true).find(stage, index);
  return online ? online : AxisFinder(stages, tensors, false).find(stage, index);
}

}  // namespace kirsch::core
