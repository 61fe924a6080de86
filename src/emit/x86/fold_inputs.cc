#include "emit/x86/fold_inputs.h"

#include <utility>

namespace kirsch::core::x86 {
namespace {

class InputFolder {
 public:
  explicit InputFolder(MachineFunction& function) : function_(function), facts_(function.values.size()) {}

  void run() {
    for (Instruction& instruction : function_.code) {
      for (int i = 0; i < Instruction::read_count; ++i) {
        if (instruction.read(i).is_value()) ++facts_[instruction.read(i).value].reads;
      }
    }
    for (int position = 0; std::cmp_less(position, function_.code.size()); ++position) {
      Instruction& instruction = function_.code[position];
      const bool is_fused =
          instruction.opcode == Opcode::FusedSingle || instruction.opcode == Opcode::FusedDouble;
      for (int i = 0; is_fused && i < 3; ++i) fold_negation(instruction, i);
      for (const int i : {1, 0, 2}) fold_load(instruction, i);
      if (instruction.result.is_value()) facts_[instruction.result.value].written_at = position;
      if (instruction.is_control()) block_start_ = position;
      if (instruction.result.value == Operand::memory) last_store_ = position;
    }
  }

 private:
  struct Facts {
    int reads = 0;
    int written_at = -1;
  };

  // The instruction of this block that gave the operand its value, if none of its own inputs has changed.
  Instruction* unchanged_source_of(Operand operand) {
    if (!operand.is_value()) return nullptr;
    const int position = facts_[operand.value].written_at;
    if (position <= block_start_) return nullptr;
    Instruction& source = function_.code[position];
    if (source.mask.is_value() || source.result.bytes != operand.bytes) return nullptr;
    for (const Operand& input : {source.inputs[0], source.memory.base, source.memory.index}) {
      if (input.is_value() && facts_[input.value].written_at >= position) return nullptr;
    }
    return &source;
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

  void fold_load(Instruction& user, int input) {
    Operand& operand = user.inputs[input];
    if (!operand.is_value() || facts_[operand.value].reads != 1 ||
        function_.values[operand.value].bank != Bank::Vector)
      return;
    const Traits traits = user.traits();
    if ((traits.memory_inputs >> input & 1) == 0 || user.has_memory()) return;
    const Instruction* source = unchanged_source_of(operand);
    if (source == nullptr || source->inputs[0].value != Operand::memory ||
        facts_[operand.value].written_at < last_store_)
      return;
    const bool is_broadcast =
        source->opcode == (traits.broadcast_bytes == 4 ? Opcode::vbroadcastss : Opcode::vpbroadcastq) &&
        traits.broadcast_bytes != 0 && function_.isa == Isa::Avx512;
    if (source->opcode != Opcode::Move && !is_broadcast) return;
    // The load is left with no reader, and is dropped with the other dead instructions.
    operand.value = Operand::memory;
    user.memory = source->memory;
    user.memory.is_broadcast = is_broadcast;
  }

  MachineFunction& function_;
  std::vector<Facts> facts_;
  int block_start_ = -1;
  int last_store_ = -1;
};

}  // namespace

MachineFunction fold_inputs(MachineFunction function) {
  InputFolder(function).run();
  return function;
}

}  // namespace kirsch::core::x86
