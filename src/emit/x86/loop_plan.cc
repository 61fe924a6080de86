#include "emit/x86/loop_plan.h"

#include <algorithm>
#include <tuple>

namespace kirsch::core::x86 {

bool LoopPlanner::weigh_uses(const Region& loop) {
  constexpr float rounds_per_loop = 8;
  for (const LiveValue& live : loop.at_begin) usage_[live.value] = {};
  std::vector<float> weights = {1};
  bool has_call = false;
  for (int position = loop.begin + 1; position <= loop.end; ++position) {
    const Instruction& instruction = function_.code[position];
    // A copy of a constant is a load of it, and gains nothing from its being in a register.
    const bool is_load_of_constant = instruction.opcode == Opcode::Move && instruction.result.is_value() &&
                                     instruction.inputs[0].is_value() &&
                                     function_.values[instruction.inputs[0].value].constant >= 0;
    for (const Operand& read : {instruction.inputs[0], instruction.inputs[1], instruction.inputs[2],
                                instruction.mask, instruction.memory.base, instruction.memory.index}) {
      if (read.is_value() && !is_load_of_constant) usage_[read.value].weight += weights.back();
    }
    if (instruction.result.is_value()) {
      usage_[instruction.result.value].weight += weights.back();
      usage_[instruction.result.value].is_written = true;
    }
    const Opcode opcode = instruction.opcode;
    has_call |= opcode == Opcode::Call || opcode == Opcode::CallParallel;
    if (opcode == Opcode::Loop) weights.push_back(std::min(weights.back() * rounds_per_loop, 1e24F));
    if (opcode == Opcode::If) weights.push_back(weights.back());
    if (opcode == Opcode::IfRarely) weights.push_back(0);
    if (opcode == Opcode::EndLoop || opcode == Opcode::EndIf) weights.pop_back();
  }
  return has_call;
}

void LoopPlanner::plan_bank(Bank bank, const Region& loop, const RegisterFile& registers,
                            LoopPlan& plan) const {
  LiveSet used;
  LiveSet constants;
  LiveSet passing;
  int room = std::popcount(registers_of(bank, function_.isa)) - loop.pressure[static_cast<int>(bank)];
  for (const LiveValue& live : loop.at_begin) {
    const Value& value = function_.values[live.value];
    if (value.bank != bank) continue;
    if (usage_[live.value].weight > 0) {
      (value.constant >= 0 ? constants : used).push_back(live);
      continue;
    }
    if (value.constant < 0) ++room;
    if (value.constant < 0 && registers.register_of(live.value) >= 0) passing.push_back(live);
  }

  // A value that stays in memory may have to pass through a register, so one is left over for that.
  const bool is_crowded = room < 0;
  for (LiveSet* group : {&used, &constants, &passing}) {
    const int size = static_cast<int>(group->size());
    if (group == &used) room += size;
    int count = size;
    if (room < size) {
      count = std::max(room - (group == &passing ? 0 : 1), 0);
      std::ranges::sort(*group, {}, [&](const LiveValue& live) {
        return std::tuple(-usage_[live.value].weight, live.next_use, live.value);
      });
    }
    room = count == size ? room - size : 0;
    for (int i = 0; i < count; ++i) {
      const int value = (*group)[i].value;
      plan.residents.push_back({value, usage_[value].is_written, is_crowded});
    }
  }
}

LoopPlan LoopPlanner::plan(const Region& loop, const RegisterFile& registers) {
  LoopPlan result;
  if (weigh_uses(loop)) return result;
  for (const Bank bank : {Bank::General, Bank::Vector, Bank::Mask}) plan_bank(bank, loop, registers, result);
  return result;
}

}  // namespace kirsch::core::x86
