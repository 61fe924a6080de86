#include "emit/x86/fold_inputs.h"

#include <utility>

#include "base/interrupts.h"

namespace kirsch::core::x86 {
namespace {

bool is_blend(Opcode opcode) { return opcode == Opcode::vblendmps || opcode == Opcode::vblendmpd; }

bool is_comparison_to_mask(Opcode opcode) {
  return opcode == Opcode::CompareSingles || opcode == Opcode::CompareDoubles ||
         (opcode >= Opcode::vpcmpd && opcode <= Opcode::vpcmpuq);
}

// Whether a mask has one bit for each of its lanes, of the size of its broadcast.
bool is_maskable(Opcode opcode) { return opcode >= Opcode::vaddps && opcode <= Opcode::vpsravq; }

bool is_bitwise(Opcode opcode) { return opcode >= Opcode::vandps && opcode <= Opcode::vxorpd; }

int apply_bitwise(Opcode opcode, int a, int b) {
  if (opcode == Opcode::vandps || opcode == Opcode::vandpd) return a & b;
  return opcode == Opcode::vorps || opcode == Opcode::vorpd ? a | b : a ^ b;
}

class InputFolder {
 public:
  explicit InputFolder(MachineFunction& function) : function_(function), facts_(function.values.size()) {}

  void run() {
    for (Instruction& instruction : function_.code) count_uses(instruction);
    for (int position = 0; std::cmp_less(position, function_.code.size()); ++position) {
      note_progress();
      Instruction& instruction = function_.code[position];
      if (instruction.opcode == Opcode::FusedSingle || instruction.opcode == Opcode::FusedDouble) {
        for (const int i : {0, 1, 2}) fold_negation(instruction, i);
      }
      if (instruction.opcode == Opcode::Compare) fold_condition(instruction, function_.code[position + 1]);
      if (instruction.opcode == Opcode::ToGeneral) fold_scalar_load(instruction);
      fold_address(instruction);
      if (function_.isa == Isa::Avx512) {
        invert_mask_if_cheaper(instruction);
        for (const int i : {0, 1}) fold_bitwise(instruction, i);
        fold_into_selection(instruction);
      }
      for (const int i : {1, 0, 2}) fold_load(instruction, i);
      if (instruction.result.is_value()) facts_[instruction.result.value].written_at = position;
      if (instruction.is_control()) block_start_ = position;
      if (instruction.is_control() && instruction.opcode != Opcode::If) path_start_ = position;
      if (instruction.result.value == Operand::memory) last_store_ = position;
    }
  }

 private:
  struct Facts {
    int reads = 0;
    int writes = 0;
    int written_at = -1;
    // For a mask:
    int reads_by_blends = 0;
    bool selects_zero = false;
    bool is_inverted = false;
  };

  [[nodiscard]] bool is_zero(Operand operand) const {
    const int constant = operand.is_value() ? function_.values[operand.value].constant : -1;
    return constant >= 0 && function_.constants[constant] == Pattern{};
  }

  void count_uses(Instruction& instruction) {
    for (int i = 0; i < Instruction::read_count; ++i) {
      if (instruction.read(i).is_value()) ++facts_[instruction.read(i).value].reads;
    }
    if (instruction.result.is_value()) ++facts_[instruction.result.value].writes;
    if (!is_blend(instruction.opcode)) return;
    Facts& mask = facts_[instruction.mask.value];
    ++mask.reads_by_blends;
    mask.selects_zero |= is_zero(instruction.inputs[1]);
  }

  // The unmasked instruction of this block that gave the operand its value, if it would give the same here.
  Instruction* unchanged_source_of(Operand operand) { return source_after(block_start_, operand); }
  // The same, from as far back as there is only one way here.
  Instruction* source_ignoring_branches(Operand operand) { return source_after(path_start_, operand); }

  Instruction* source_after(int start, Operand operand) {
    if (!operand.is_value()) return nullptr;
    const int position = facts_[operand.value].written_at;
    if (position <= start) return nullptr;
    Instruction& source = function_.code[position];
    if (source.mask.is_value() || source.result.bytes != operand.bytes) return nullptr;
    if (position < last_store_ && source.has_memory()) return nullptr;
    for (int i = 0; i < Instruction::read_count; ++i) {
      if (source.read(i).is_value() && facts_[source.read(i).value].written_at >= position) return nullptr;
    }
    return &source;
  }

  Instruction* source_read_only_by(Operand operand) {
    return operand.is_value() && facts_[operand.value].reads == 1 ? unchanged_source_of(operand) : nullptr;
  }

  void fold_negation(Instruction& fused, int input) {
    const Instruction* source = unchanged_source_of(fused.inputs[input]);
    const Opcode negation = fused.opcode == Opcode::FusedSingle ? Opcode::vxorps : Opcode::vxorpd;
    if (source == nullptr || source->opcode != negation || source->immediate == 0 || source->has_memory())
      return;
    fused.inputs[input] = source->inputs[0];
    ++facts_[source->inputs[0].value].reads;
    fused.immediate ^= input == 2 ? NegatedAddend : NegatedProduct;
  }

  void fold_scalar_load(Instruction& move) {
    const Instruction* source = unchanged_source_of(move.inputs[0]);
    if (source == nullptr || source->opcode != Opcode::vmovsd || source->inputs[0].value != Operand::memory ||
        move.immediate != 0)
      return;
    move.opcode = Opcode::Move;
    move.inputs[0] = source->inputs[0];
    move.memory = source->memory;
  }

  void fold_condition(Instruction& test, Instruction& branch) {
    const Instruction* source = source_ignoring_branches(test.inputs[0]);
    if (source != nullptr && facts_[test.inputs[0].value].reads != 1) return;
    if (source == nullptr || source->opcode < Opcode::IsEqual || source->opcode > Opcode::IsBelow) return;
    if (static_cast<Condition>(branch.immediate) != Condition::NotZero) return;
    test.opcode = Opcode::CompareTwo;
    test.inputs = source->inputs;
    const Condition order = source->opcode == Opcode::IsLess ? Condition::Less : Condition::Below;
    branch.immediate = static_cast<i64>(source->opcode == Opcode::IsEqual ? Condition::Zero : order);
  }

  // `base + position * size` is one address. Where loads wait for every earlier store's, a scatter gains
  // most.
  void fold_address(Instruction& access) {
    Memory& memory = access.memory;
    if (!access.has_memory() || access.is_control() || memory.index.is_value() || !memory.base.is_value() ||
        facts_[memory.base.value].writes != 1 || facts_[memory.base.value].reads > 2)
      return;
    const Instruction* sum = source_ignoring_branches(memory.base);
    i64 displacement = memory.displacement;
    if (sum != nullptr && sum->opcode == Opcode::AddImmediate && fits_int32(displacement + sum->immediate)) {
      displacement += sum->immediate;
      sum = source_ignoring_branches(sum->inputs[0]);
    }
    if (sum == nullptr || sum->opcode != Opcode::Add || sum->has_memory()) return;
    for (const int side : {0, 1}) {
      const Instruction* product = source_ignoring_branches(sum->inputs[side]);
      if (product == nullptr || product->opcode != Opcode::MultiplyImmediate || product->has_memory() ||
          (product->immediate != 2 && product->immediate != 4 && product->immediate != 8))
        continue;
      memory.displacement = static_cast<std::int32_t>(displacement);
      memory.base = sum->inputs[1 - side];
      memory.index = product->inputs[0];
      memory.scale = static_cast<std::uint8_t>(product->immediate);
      for (const Operand operand : {memory.base, memory.index}) ++facts_[operand.value].reads;
      return;
    }
  }

  // A mask can zero its false lanes for free, but not its true ones. So a comparison that only blends read,
  // one of them with a zero for true, is turned around, and so are they.
  void invert_mask_if_cheaper(Instruction& instruction) {
    constexpr int opposite_predicate = 4;
    if (is_comparison_to_mask(instruction.opcode)) {
      Facts& mask = facts_[instruction.result.value];
      mask.is_inverted = mask.selects_zero && mask.writes == 1 && mask.reads == mask.reads_by_blends;
      if (mask.is_inverted) instruction.immediate ^= opposite_predicate;
    }
    if (is_blend(instruction.opcode) && facts_[instruction.mask.value].is_inverted) {
      std::swap(instruction.inputs[0], instruction.inputs[1]);
    }
  }

  void fold_into_selection(Instruction& selection) {
    const Opcode opcode = selection.opcode;
    const bool is_zeroing =
        (opcode == Opcode::vmovups || opcode == Opcode::vmovupd) && selection.mask.is_value();
    if (!is_zeroing && !is_blend(opcode)) return;
    const Operand if_true = selection.inputs[is_zeroing ? 0 : 1];
    const Operand if_false = is_zeroing || is_zero(selection.inputs[0]) ? Operand{} : selection.inputs[0];
    const int lane_bytes = opcode == Opcode::vmovups || opcode == Opcode::vblendmps ? 4 : 8;
    const Instruction* source = source_read_only_by(if_true);
    if (source != nullptr && is_maskable(source->opcode) &&
        traits_of(source->opcode).broadcast_bytes == lane_bytes) {
      selection = {source->opcode,   selection.result, {source->inputs[0], source->inputs[1], if_false},
                   selection.mask,   source->memory,   selection.origin,
                   source->immediate};
    } else if (!if_false.is_value()) {
      selection.opcode = lane_bytes == 4 ? Opcode::vmovups : Opcode::vmovupd;
      selection.inputs = {if_true};
    }
  }

  void fold_bitwise(Instruction& outer, int input) {
    if (!is_bitwise(outer.opcode) || outer.immediate != 0) return;
    const Instruction* inner = source_read_only_by(outer.inputs[input]);
    const int lane_bytes = traits_of(outer.opcode).broadcast_bytes;
    if (inner == nullptr || !is_bitwise(inner->opcode) ||
        traits_of(inner->opcode).broadcast_bytes != lane_bytes)
      return;
    const auto [a, b, c] = truth_columns;
    outer.immediate = apply_bitwise(outer.opcode, apply_bitwise(inner->opcode, a, b), c);
    outer.opcode = lane_bytes == 4 ? Opcode::TernarySingles : Opcode::TernaryDoubles;
    outer.inputs = {inner->inputs[0], inner->inputs[1], outer.inputs[1 - input]};
    outer.memory = inner->memory;
  }

  void fold_load(Instruction& user, int input) {
    Operand& operand = user.inputs[input];
    const Instruction* source = source_read_only_by(operand);
    if (source == nullptr || source->inputs[0].value != Operand::memory ||
        function_.values[operand.value].bank != Bank::Vector)
      return;
    const Traits traits = user.traits();
    if ((traits.memory_inputs >> input & 1) == 0 || user.has_memory()) return;
    const Opcode broadcast = traits.broadcast_bytes == 4 ? Opcode::vbroadcastss : Opcode::vpbroadcastq;
    const bool is_broadcast =
        source->opcode == broadcast && traits.broadcast_bytes != 0 && function_.isa == Isa::Avx512;
    if (source->opcode != Opcode::Move && !is_broadcast) return;
    operand.value = Operand::memory;
    user.memory = source->memory;
    user.memory.is_broadcast = is_broadcast;
  }

  MachineFunction& function_;
  std::vector<Facts> facts_;
  int block_start_ = -1;
  int path_start_ = -1;
  int last_store_ = -1;
};

}  // namespace

MachineFunction fold_inputs(MachineFunction function) {
  InputFolder(function).run();
  return function;
}

}  // namespace kirsch::core::x86
