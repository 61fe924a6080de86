#include "cpu/space/register_choices.h"

#include "cpu/space/register_tiles.h"
#include "impl/access_plan.h"
#include "impl/legality.h"
#include "spec/footprint.h"

namespace kirsch::core {
namespace {

// With more operands than this, the rest are moved in one step.
constexpr int most_moved_singly = 3;
// A shorter reduction ends before its output could arrive.
constexpr double least_prefetching_terms = 40;
// An output of one vector or less is not worth the instructions.
constexpr double most_unprefetched_results = 16;
// A row of more vectors than this, which only a user's own steps leave, is cut into rows of the second size.
constexpr i64 most_row_vectors = 8;
constexpr i64 cut_row_vectors = 4;

class RegisterChoices {
 public:
  RegisterChoices(const State& state, const Target& target, Rules rules, std::vector<Choice>& choices)
      : spec_(state.spec),
        residences_(state.residences),
        operation_(*spec_.operation),
        tile_(state.form.tile),
        target_(target),
        rules_(rules),
        choices_(choices) {
    form_.tile.accumulators = tile_.accumulators;
    form_.tile.window_index = tile_.window_index;
  }

  void add() {
    if (spec_.has_reduction() && !spec_.is_in_registers(operation_.input_count)) return add_accumulators();
    if (add_split()) return add_steady_move();
    if (operation_.is_nested())
      return choices_.push_back({MoveAction{.operand = operation_.input_count}, form_});
    const int row_index = next_row_index();
    const i64 length = spec_.lanes_index < 0 ? 1 : spec_.sizes[spec_.lanes_index];
    if (row_index < 0 && length > most_row_vectors * spec_.lanes)
      return add_loop({spec_.lanes_index, cut_row_vectors * spec_.lanes});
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
    if (has_operand_in_registers(spec_)) return {.operand = operand};
    return {.operand = operand, .lanes_index = tile_.lanes_index, .width = tile_.width};
  }

  // An output that no cache would keep can be stored past them, if its rows are whole lines.
  [[nodiscard]] bool can_stream() const {
    const int index = tile_.lanes_index;
    for (int number = operation_.input_count; number < spec_.operand_count(); ++number) {
      if (residences_[number].level < memory_level || residences_[number].is_read_again || index < 0 ||
          !plan_access(spec_, number, {index, lanes_along(spec_, index, target_, tile_.width)},
                       Stores::Streaming)
               .is_streaming)
        return false;
      const i64 row_bytes = spec_.sizes[index] * bytes_of(spec_.operand(number).type);
      if (alignment_after(row_alignment_bytes(spec_, number, index), row_bytes) < target_.line) return false;
    }
    return !spec_.is_partial && !loads_among_stores();
  }

  // A load waits for an earlier streaming store to the same place in another page. The epilogue of a long sum
  // that adds a residual can take twice as long as the sum so, and has little to gain.
  [[nodiscard]] bool loads_among_stores() const {
    const std::span inputs = std::span(operation_.operands).first(operation_.input_count);
    const auto is_residual = [&](const Operand& input) {
      return input.role == Role::Input && input.indices == spec_.operand(operation_.input_count).indices;
    };
    return volume_of(spec_, operation_.reduction_indices) >= least_prefetching_terms &&
           std::ranges::any_of(inputs, is_residual);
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
    const bool can_prefetch = residences_[operation_.input_count].level >= l3_level &&
                              footprint_of(spec_, operation_.input_count, target_.line).is_prefetchable();
    move.is_prefetched = can_prefetch &&
                         volume_of(spec_, operation_.reduction_indices) >= least_prefetching_terms &&
                         volume_of(spec_, ~operation_.reduction_indices) > most_unprefetched_results;
    add_output_move(move);
    move.is_prefetched = !move.is_prefetched;
    if (can_prefetch && !rules_.has(Rule::PrefetchLongOutputs)) choices_.push_back({move, form_});
    // After a user's own move to registers, the output may still have to be cut down to fit beside it.
    for (int index = 0; has_operand_in_registers(spec_) && index < spec_.index_count(); ++index) {
      const i64 unit = index == spec_.lanes_index ? spec_.lanes : 1;
      for (i64 size = unit;
           !operation_.is_reduction(index) && size < spec_.sizes[index] && size <= most_row_vectors * unit;
           size *= 2)
        add_loop({index, size});
    }
  }

  bool add_split() {
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (operation_.level_of(index) != 0 || index == spec_.lanes_index ||
          (index == tile_.window_index && !spec_.varies(index)) || spec_.sizes[index] == 1)
        continue;
      add_loop({index, 1});
      return true;
    }
    const i64 step = i64{spec_.lanes} * tile_.accumulators;
    if (!operation_.is_reduction(spec_.lanes_index)) return false;
    if (spec_.sizes[spec_.lanes_index] <= step &&
        has_fixed_vectors(spec_.extent(spec_.lanes_index), spec_.lanes))
      return false;
    add_loop({spec_.lanes_index, step});
    return true;
  }

  // An operand that every term reads alike, and whose vectors are pieced together, is held for all of them.
  void add_steady_move() {
    for (int number = 0; number < operation_.input_count; ++number) {
      const Operand& operand = spec_.operand(number);
      if (!operand.is_in_term || !operand.has_traffic() || operand.is_gathered ||
          spec_.is_in_registers(number) || (operand.indices & operation_.reduction_indices) != 0 ||
          !contains(operand.indices, spec_.lanes_index) || is_unit_stride(spec_, number, spec_.lanes_index))
        continue;
      choices_.back().is_fallback = true;
      choices_.insert(choices_.end() - 1, {move_of(number), form_});
      return;
    }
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
  const Residences& residences_;
  const Operation& operation_;
  const RegisterTile& tile_;
  const Target& target_;
  Rules rules_;
  std::vector<Choice>& choices_;
  Form form_;
};

}  // namespace

void add_register_choices(const State& state, const Target& target, Rules rules,
                          std::vector<Choice>& choices) {
  RegisterChoices(state, target, rules, choices).add();
}

}  // namespace kirsch::core
