#include <bit>

#include "impl/buffer_layout.h"
#include "impl/expand.h"
#include "impl/legality.h"
#include "spec/buffering.h"
#include "spec/conversion.h"

namespace kirsch::core {
namespace {

i64 register_amount(const Spec& spec, int operand, const MoveAction& action, const Target& target) {
  // Only the innermost sums need registers all the time. The others wait on the stack if there are too few.
  if (spec.operand(operand).is_output() && spec.operation->is_nested()) return 0;
  double amount = 1;
  if (!target.abilities().has_vectors) {
    for (const i64 extent : shape_of(spec, operand)) amount *= static_cast<double>(extent);
  } else {
    // A vector is loaded when a window first reaches it, and dropped when the last has passed.
    IndexSet held = spec.operand(operand).indices;
    if (distinct_vector_count(spec, operand) < vector_count(spec, held))
      held &= spec.operation->reduction_indices | ~sliding_indices(*spec.operation) |
              (spec.lanes_index < 0 ? 0 : index_bit(spec.lanes_index));
    amount = vector_count(spec, held) * action.accumulators * vector_bytes_of(target.isa);
  }
  return static_cast<i64>(std::min(amount, 1e18));
}

void expand_inner_sum(const Spec& spec, const Target& target, Move& move, Expansion& expansion) {
  Spec& body = expansion.children.emplace_back(spec).spec;
  body.operation = spec.operation->inner();
  body.accumulators = spec.accumulators == 0 ? 0 : move.action.accumulators;
  body.starts_sum = true;
  move.amount = register_amount(body, body.operation->input_count, move.action, target);
}

void expand_register_move(const Spec& spec, const Target& target, Move& move, Expansion& expansion) {
  const MoveAction& action = move.action;
  if (opens_inner_sum(spec, action)) return expand_inner_sum(spec, target, move, expansion);
  Spec& body = expansion.children.emplace_back(spec).spec;
  if (action.lanes_index >= 0 && spec.lanes_index < 0) {
    body.lanes_index = action.lanes_index;
    body.lanes = lanes_along(spec, action.lanes_index, target, action.width);
  }
  IndexSet unrolled = held_indices(spec);
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (!moves_operand(spec, action, number)) continue;
    const Operand& operand = spec.operand(number);
    // A CPU loads each of several operands when it is first needed, so they are not all held at once.
    const i64 amount = register_amount(body, number, action, target);
    move.amount = !target.abilities().has_vectors && !operand.is_output() ? move.amount + amount
                                                                          : std::max(move.amount, amount);
    const bool is_held = operand.role != Role::Counter && !operand.is_gathered &&
                         vector_count(body, unrolled | operand.indices) <= most_unrolled_vectors;
    if (is_held) unrolled |= operand.indices;
    body.placements[number] = {.is_held = is_held, .is_outside = spec.placements[number].is_outside};
    if (operand.is_output()) body.is_partial = false;
    if (operand.is_output() && is_held && spec.has_reduction()) {
      body.accumulators = action.accumulators;
      body.starts_sum = true;
    }
    // Registers have no layout; one that is asked for only shows in the table.
    if (action.layout.kind == LayoutChoice::Kind::RowMajor ||
        action.layout.kind == LayoutChoice::Kind::ColumnMajor) {
      body.placements[number].is_column_major = action.layout.kind == LayoutChoice::Kind::ColumnMajor;
      body.placements[number].is_reordered = true;
    }
  }
}

void expand_buffer_move(const Spec& spec, const Target& target, Move& move, Expansion& expansion) {
  const int operand = move.action.operand;
  const Operand& info = spec.operand(operand);
  const bool is_accumulator = info.is_output() && spec.has_reduction();
  const Conversion* conversion =
      move.action.is_converting ? conversion_of(*spec.operation, operand) : nullptr;
  const std::optional<Spec> converted =
      conversion != nullptr ? std::optional(with_factor_read(spec, *conversion)) : std::nullopt;
  const Spec& body = converted ? *converted : spec;
  const DType type = is_accumulator ? spec.operation->accumulator_type() : body.operand(operand).type;
  const int shaped_like = is_accumulator ? spec.operation->input_count : operand;
  const BufferLayout layout = buffer_layout(body, shaped_like, move.action.layout, type, target);
  move.buffer_bytes = layout.bytes;
  move.amount =
      used_bytes(layout.bytes, extents_of(body, shaped_like), type) / target.unit_bytes(bytes_of(type));
  move.padded_row = layout.padded_row;
  const BufferPlace buffer{layout.layout, {.level = static_cast<std::uint8_t>(move.action.level)}};
  if (is_accumulator) {
    expansion.children.push_back({reduce_into_buffer(spec, buffer)});
    expansion.children.push_back({finish_from_buffer(spec, buffer, {})});
  } else {
    expansion.children.push_back({with_buffer(body, operand, buffer)});
    move.origin_bytes = -first_element_offset(expansion.children[0].spec, operand) * bytes_of(type);
    expansion.children.push_back(
        {converted ? conversion_spec(spec, *conversion, buffer) : copy_spec(spec, operand, buffer)});
  }
  expansion.helper_count = 1;
}

}  // namespace

bool moves_operand(const Spec& spec, const MoveAction& action, int operand) {
  const Operand& info = spec.operand(operand);
  if (action.operand == all_inputs) return info.is_in_term && !spec.is_in_registers(operand);
  if (action.operand == all_outputs)
    return info.is_output() && (!spec.is_in_registers(operand) || opens_inner_sum(spec, action));
  return action.operand == operand ||
         (spec.has_reduction() && info.is_output() && spec.operand(action.operand).is_output());
}

int lanes_along(const Spec& spec, int index, const Target& target, int width) {
  const int lane_bytes = spec.operation->default_lane_bytes();
  const i64 widest = width != 0 ? width : vector_bytes_of(target.isa) / lane_bytes;
  int lanes = std::max(static_cast<int>(std::bit_ceil<u64>(std::min(spec.extent(index).most(), widest))),
                       least_vector_bytes / lane_bytes);
  for (int number = 0; number < spec.operand_count(); ++number) {
    while (block_along(spec, number, index) % lanes != 0) lanes /= 2;
  }
  return lanes;
}

double vector_count(const Spec& spec, IndexSet indices) {
  if (!contains(indices, spec.lanes_index)) return volume_of(spec, indices);
  return volume_of(spec, indices & ~index_bit(spec.lanes_index)) *
         static_cast<double>(ceil_div(spec.sizes[spec.lanes_index], spec.lanes));
}

double distinct_vector_count(const Spec& spec, int operand) {
  const Operand& info = spec.operand(operand);
  const double vectors = vector_count(spec, info.indices);
  if (info.is_gathered || info.role == Role::Counter) return vectors;
  double positions = 1;
  IndexSet sliding = 0;
  for (const Access& access : info.accesses) {
    if (access.terms.size() < 2 || access.coefficient_of(spec.lanes_index) != 0) continue;
    IndexSet indices = 0;
    for (const Term& term : access.terms) indices |= index_bit(term.index);
    positions *=
        std::min(volume_of(spec, indices), static_cast<double>(span_of(access, spec.sizes).extent()));
    sliding |= indices;
  }
  return std::min(vectors, positions * vector_count(spec, info.indices & ~sliding));
}

void expand_move(const Spec& spec, const MoveAction& action, const Target& target, Expansion& expansion) {
  Move& move = expansion.node.emplace<Move>();
  move.action = action;
  // A step does not repeat the lanes that an earlier one named, and its replay must give an equal node.
  if (action.lanes_index == spec.lanes_index) move.action.lanes_index = -1;
  if (action.level == register_level) {
    expand_register_move(spec, target, move, expansion);
  } else {
    expand_buffer_move(spec, target, move, expansion);
  }
}

}  // namespace kirsch::core
