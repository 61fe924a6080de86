#include "cpu/space/register_tiles.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

// With more operands than this, the rest are moved in one step.
constexpr int most_moved_singly = 3;
// A shorter reduction ends before its output could arrive.
constexpr double least_prefetching_terms = 40;

class RegisterChoices {
 public:
  RegisterChoices(const State& state, const Target& target, std::vector<Choice>& choices)
      : spec_(state.spec),
        operation_(*spec_.operation),
        tile_(state.form.tile),
        target_(target),
        choices_(choices) {
    form_.tile.accumulators = tile_.accumulators;
    form_.tile.window_index = tile_.window_index;
  }

  void add() {
    if (spec_.has_reduction() && !spec_.is_in_registers(operation_.input_count)) return add_accumulators();
    if (add_split()) return;
    const int row_index = next_row_index();
    const i64 length = spec_.lanes_index < 0 ? 1 : spec_.sizes[spec_.lanes_index];
    if (row_index < 0 && length > i64{8} * spec_.lanes)
      return add_loop({spec_.lanes_index, i64{4} * spec_.lanes});
    const bool has_move = add_move(row_index);
    if (row_index >= 0) {
      add_loop({row_index, 1});
    } else if (!has_move) {
      choices_.push_back({LeafAction{}, form_});
    } else if (length > spec_.lanes) {
      add_loop({spec_.lanes_index, spec_.lanes});
    }
    // A loop before the move is the way out where the registers would not hold the operand.
    if (has_move && std::holds_alternative<LoopAction>(choices_.back().action))
      choices_.back().is_fallback = true;
  }

 private:
  void add_loop(IndexSize cut) { choices_.push_back({LoopAction{{cut}}, form_}); }

  [[nodiscard]] MoveAction move_of(int operand) const {
    return {.operand = operand, .lanes_index = has_operand_in_registers(spec_) ? -1 : tile_.lanes_index};
  }

  // An output in memory that no cache would keep can be stored past them.
  [[nodiscard]] bool can_stream() const {
    for (int number = operation_.input_count; number < spec_.operand_count(); ++number) {
      const Placement& place = spec_.placements[number];
      if (place.residence < memory_level || place.alignment_bytes < target_.line ||
          bytes_of(spec_.operand(number).type) < 4 || tile_.lanes_index < 0 ||
          !is_unit_stride(spec_, number, tile_.lanes_index)) {
        return false;
      }
      for (int index = 0; index < spec_.index_count(); ++index) {
        const i64 step =
            offset_along(spec_, number, index, index == tile_.lanes_index ? spec_.sizes[index] : 1);
        if (spec_.sizes[index] > 1 && step * bytes_of(spec_.operand(number).type) % target_.line != 0)
          return false;
      }
    }
    return !spec_.is_partial;
  }

  void add_output_move(MoveAction move) {
    choices_.push_back({move, form_});
    move.is_streaming = can_stream();
    move.is_prefetched = false;
    if (move.is_streaming) choices_.push_back({move, form_});
  }

  void add_accumulators() {
    MoveAction move = move_of(operation_.input_count);
    move.accumulators = tile_.accumulators;
    move.is_prefetched = spec_.placements[operation_.input_count].residence >= l3_level &&
                         volume_of(spec_, operation_.reduction_indices) >= least_prefetching_terms &&
                         volume_of(spec_, ~operation_.reduction_indices) > 16;
    add_output_move(move);
    // After a user's own move to registers, the output may still have to be cut down to fit beside it.
    for (int index = 0; has_operand_in_registers(spec_) && index < spec_.index_count(); ++index) {
      const i64 unit = index == spec_.lanes_index ? spec_.lanes : 1;
      for (i64 size = unit; !operation_.is_reduction(index) && size < spec_.sizes[index] && size <= 8 * unit;
           size *= 2)
        add_loop({index, size});
    }
  }

  bool add_split() {
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (!operation_.is_reduction(index) || index == spec_.lanes_index || index == tile_.window_index ||
          spec_.sizes[index] == 1)
        continue;
      add_loop({index, 1});
      return true;
    }
    const i64 step = i64{spec_.lanes} * tile_.accumulators;
    if (!operation_.is_reduction(spec_.lanes_index) || spec_.sizes[spec_.lanes_index] <= step) return false;
    add_loop({spec_.lanes_index, step});
    return true;
  }

  [[nodiscard]] int lanes_index() const {
    return has_operand_in_registers(spec_) ? spec_.lanes_index : tile_.lanes_index;
  }

  [[nodiscard]] int next_row_index() const {
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (index != lanes_index() && spec_.sizes[index] > 1) return index;
    }
    return -1;
  }

  [[nodiscard]] bool slides_along(int operand, int row_index) const {
    return tile_.window_index >= 0 && spec_.sizes[tile_.window_index] > 1 && row_index >= 0 &&
           row_index == window_partner(spec_, operand, tile_.window_index);
  }

  // Moves an operand that the loop over `row_index` would load again, or that is transposed across it.
  bool add_move(int row_index) {
    const int inputs = operation_.input_count;
    const auto is_due = [&](int number) {
      const Operand& operand = spec_.operand(number);
      if (spec_.is_in_registers(number) || !(operand.is_in_term || operand.is_output())) return false;
      return !contains(operand.indices, row_index) || slides_along(number, row_index) ||
             transposed_index(spec_, number, lanes_index()) == row_index;
    };
    for (int number = inputs; number < spec_.operand_count(); ++number) {
      if (!is_due(number)) continue;
      add_output_move(move_of(row_index < 0 && number + 1 < spec_.operand_count() ? all_outputs : number));
      return true;
    }
    for (int number = 0; number < inputs; ++number) {
      if (!is_due(number)) continue;
      choices_.push_back({move_of(row_index < 0 && inputs > most_moved_singly ? all_inputs : number), form_});
      return true;
    }
    // Until the first move, a tile's shape is not in its Spec.
    if (!has_operand_in_registers(spec_)) form_.tile = tile_;
    return false;
  }

  const Spec& spec_;
  const Operation& operation_;
  const RegisterTile& tile_;
  const Target& target_;
  std::vector<Choice>& choices_;
  Form form_;
};

}  // namespace

void add_register_choices(const State& state, const Target& target, std::vector<Choice>& choices) {
  RegisterChoices(state, target, choices).add();
}

}  // namespace kirsch::core
