#include "emit/x86/allocate.h"

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

#include "base/interrupts.h"
#include "emit/x86/loop_plan.h"

// One scan through the code. A value is in a register from when it is written or needed there until it dies
// or the register is wanted, and then the value whose next use is furthest away gives way. So a value can be
// spilled in one stretch of code, such as an epilogue, and have a register in another. A loop's head fixes
// the registers by a LoopPlan, and its end puts them back so. The branches of an If are made to agree.
namespace kirsch::core::x86 {
namespace {

constexpr int arguments_register = 7;  // rdi.

class Allocator {
 public:
  explicit Allocator(MachineFunction& function)
      : function_(function),
        liveness_(find_liveness(function)),
        registers_(function),
        planner_(function),
        next_use_(function.values.size(), never),
        seen_at_(function.values.size(), -1) {}

  void run() {
    for (position_ = 0; std::cmp_less(position_, function_.code.size()); ++position_) {
      note_progress();
      Instruction instruction = function_.code[position_];
      if (instruction.opcode == Opcode::Nothing) continue;
      registers_.set_origin(instruction.origin);
      if (instruction.is_control()) {
        allocate_control(instruction);
      } else if (!allocate_copy(instruction) && !allocate_in_home(instruction)) {
        allocate_operands(instruction);
      }
    }
    assign_slots();
    function_.code = registers_.take_code();
    function_.used_registers = registers_.used();
  }

 private:
  // A region that is open, and the registers that its end must have.
  struct Scope {
    const Region* region;
    Assignment target;
    int loop;  // The innermost loop's place in `scopes_`, or -1.
  };

  [[nodiscard]] bool is_in_register(int value) const { return registers_.register_of(value) >= 0; }
  [[nodiscard]] const Liveness::NextUses& next_uses() const { return liveness_.next_uses[position_]; }

  // A value that is not needed again in this round of a loop, and that the head has no register for, goes
  // first.
  [[nodiscard]] int choose_victim(RegisterSet candidates) const {
    const Scope* loop = scopes_.empty() || scopes_.back().loop < 0 ? nullptr : &scopes_[scopes_.back().loop];
    int victim = -1;
    i64 furthest = -1;
    for_each_register(candidates, [&](int reg) {
      const int value = registers_.assignment().values[reg];
      i64 distance = next_use_[value];
      if (loop != nullptr && distance > loop->region->end && !holds(loop->target, value)) distance += never;
      if (distance > furthest) std::tie(victim, furthest) = std::pair(reg, distance);
    });
    KIRSCH_CHECK(victim >= 0);
    return victim;
  }

  static bool holds(const Assignment& assignment, int value) {
    bool is_held = false;
    for_each_register(assignment.occupied, [&](int reg) { is_held |= assignment.values[reg] == value; });
    return is_held;
  }

  // The register that saves a move later: the one that the value, or the one that it turns into, had before.
  [[nodiscard]] RegisterSet preferred_for(int value) const {
    int reg = registers_.last_register_of(value);
    if (reg < 0 && liveness_.heirs[value] >= 0) reg = registers_.last_register_of(liveness_.heirs[value]);
    return reg < 0 ? 0 : only(reg);
  }

  int free_register_for(int value, RegisterSet locked) {
    const RegisterSet bank = registers_of(function_.values[value].bank, function_.isa) & ~locked;
    RegisterSet free = bank & ~registers_.assignment().occupied;
    if (free == 0) {
      const int victim = choose_victim(bank);
      registers_.evict(victim);
      return victim;
    }
    const RegisterSet promised = scopes_.empty() ? 0 : scopes_.back().target.occupied;
    for (const RegisterSet better : {preferred_for(value), ~promised, ~callee_saved_registers}) {
      if ((free & better) != 0) free &= better;
    }
    return std::countr_zero(free);
  }

  void write_result(Instruction& instruction, int reg) {
    instruction.result.reg = static_cast<std::int16_t>(reg);
    registers_.place(instruction.result.value, reg);
    registers_.mark_dirty(only(reg));
    next_use_[instruction.result.value] = next_uses().back();
  }

  // A copy of a value that dies is a change of name, and a copy of a constant is a load.
  bool allocate_copy(Instruction& copy) {
    const int source = copy.inputs[0].value;
    if (copy.opcode != Opcode::Move || !copy.result.is_value() || source < 0) return false;
    const int reg = registers_.register_of(source);
    if (reg < 0 || next_uses()[0] != never) return false;
    const RegisterSet promised =
        scopes_.empty() ? 0 : scopes_.back().target.occupied & ~registers_.assignment().occupied;
    if ((preferred_for(copy.result.value) & promised) != 0) return false;
    registers_.release(reg);
    write_result(copy, reg);
    return true;
  }

  // A pointer with no register is advanced where it is.
  bool allocate_in_home(const Instruction& add) {
    const int value = add.result.value;
    if (add.opcode != Opcode::AddImmediate || add.inputs[0].value != value || is_in_register(value))
      return false;
    registers_.note_home_use(value);
    next_use_[value] = next_uses().back();
    registers_.append(add);
    return true;
  }

  // Of the inputs that may share the result's register, the one that costs least to overwrite.
  [[nodiscard]] int choose_tied_input(const Instruction& instruction, int candidates) const {
    const RegisterSet preferred = preferred_for(instruction.result.value);
    int best = -1;
    int best_score = -1;
    for (int i = 2; i >= 0; --i) {
      const int value = instruction.inputs[i].value;
      if ((candidates >> i & 1) == 0 || value < 0) continue;
      const int reg = registers_.register_of(value);
      int score = reg < 0 ? 1 : 0;
      if (reg >= 0 && next_uses()[i] == never) score = (preferred & only(reg)) != 0 ? 3 : 2;
      if (score > best_score) std::tie(best, best_score) = std::pair(i, score);
    }
    return best;
  }

  // Puts every value that is read, but for input `tied`, in a register or else makes its home the memory
  // operand.
  RegisterSet allocate_reads(Instruction& instruction, int memory_inputs, int tied) {
    RegisterSet locked = 0;
    for (int i = 0; i < Instruction::read_count; ++i) {
      const int value = instruction.read(i).value;
      if (value >= 0 && is_in_register(value)) locked |= only(registers_.register_of(value));
    }
    for (const int i : {5, 4, 3, 0, 1, 2}) {
      Operand& operand = instruction.read(i);
      if (!operand.is_value() || i == tied) continue;
      if (!is_in_register(operand.value) && (memory_inputs >> i & 1) != 0) {
        memory_inputs = 0;
        registers_.note_home_use(operand.value);
        continue;
      }
      if (!is_in_register(operand.value))
        registers_.load(operand.value, free_register_for(operand.value, locked));
      operand.reg = static_cast<std::int16_t>(registers_.register_of(operand.value));
      locked |= only(operand.reg);
    }
    return locked;
  }

  void allocate_operands(Instruction& instruction) {
    const Traits traits = instruction.traits();
    const int tied = traits.tied_inputs == 0 ? -1 : choose_tied_input(instruction, traits.tied_inputs);
    const RegisterSet locked =
        allocate_reads(instruction, instruction.has_memory() ? 0 : traits.memory_inputs, tied);
    int result = instruction.opcode == Opcode::Entry ? arguments_register : -1;
    if (tied >= 0) {
      const int value = instruction.inputs[tied].value;
      result = registers_.register_of(value);
      if (result < 0 || next_uses()[tied] != never) {
        result = free_register_for(instruction.result.value, locked);
        registers_.copy(value, result);
      }
      instruction.inputs[tied].reg = static_cast<std::int16_t>(result);
    }
    for (int i = 0; i < Instruction::read_count; ++i) {
      const int value = instruction.read(i).value;
      if (value < 0) continue;
      next_use_[value] = next_uses()[i];
      if (next_use_[value] == never && is_in_register(value))
        registers_.release(registers_.register_of(value));
    }
    if (instruction.result.is_value()) {
      write_result(instruction, result >= 0 ? result : free_register_for(instruction.result.value, 0));
    }
    registers_.append(instruction);
  }

  // Takes `live` as what is live here, and frees the registers of all else.
  void arrive(const LiveSet& live) {
    ++arrivals_;
    for (const auto [value, at] : live) {
      next_use_[value] = at;
      seen_at_[value] = arrivals_;
    }
    for_each_register(dead_in(registers_.assignment()), [&](int reg) { registers_.release(reg); });
  }

  // As of the last arrival.
  [[nodiscard]] RegisterSet dead_in(const Assignment& assignment) const {
    RegisterSet dead = 0;
    for_each_register(assignment.occupied, [&](int reg) {
      if (seen_at_[assignment.values[reg]] != arrivals_) dead |= only(reg);
    });
    return dead;
  }

  void begin_loop(const Region& loop) {
    arrive(loop.at_begin);
    const LoopPlan plan = planner_.plan(loop, registers_);
    RegisterSet kept = 0;
    for (const LoopPlan::Resident& resident : plan.residents) {
      if (is_in_register(resident.value)) kept |= only(registers_.register_of(resident.value));
    }
    for_each_register(registers_.assignment().occupied & ~kept, [&](int reg) { registers_.evict(reg); });
    for (const auto [value, is_written, may_be_evicted] : plan.residents) {
      if (!is_in_register(value))
        registers_.load(value, free_register_for(value, registers_.assignment().occupied));
      if (is_written) {
        registers_.mark_dirty(only(registers_.register_of(value)));
      } else if (may_be_evicted) {
        registers_.clean(registers_.register_of(value));
      }
    }
    scopes_.push_back({&loop, registers_.assignment(), static_cast<int>(scopes_.size())});
  }

  void end_loop(Instruction& instruction) {
    const Scope& scope = scopes_.back();
    arrive(scope.region->at_back_edge);
    registers_.conform(scope.target);
    const int counter = instruction.inputs[0].value;
    instruction.inputs[0].reg = static_cast<std::int16_t>(registers_.register_of(counter));
    if (!is_in_register(counter)) registers_.note_home_use(counter);
    arrive(scope.region->after);
    scopes_.pop_back();
  }

  void begin_if(const Region& branch) {
    scopes_.push_back({&branch, registers_.assignment(), scopes_.empty() ? -1 : scopes_.back().loop});
    arrive(branch.at_begin);
  }

  // The second branch starts as the first did, and must end as the first has.
  void begin_else() {
    Scope& scope = scopes_.back();
    arrive(scope.region->after);
    registers_.restore(std::exchange(scope.target, registers_.assignment()));
    arrive(scope.region->at_else);
  }

  void end_if() {
    Scope& scope = scopes_.back();
    arrive(scope.region->after);
    scope.target.occupied &= ~dead_in(scope.target);
    registers_.conform(scope.target);
    scopes_.pop_back();
  }

  void allocate_control(Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::Loop) begin_loop(liveness_.regions[regions_begun_++]);
    if (opcode == Opcode::EndLoop) end_loop(instruction);
    if (opcode == Opcode::If || opcode == Opcode::IfRarely) begin_if(liveness_.regions[regions_begun_++]);
    if (opcode == Opcode::Else) begin_else();
    if (opcode == Opcode::EndIf) end_if();
    if (opcode == Opcode::Call || opcode == Opcode::CallParallel) {
      for_each_register(registers_.assignment().occupied & ~callee_saved_registers,
                        [&](int reg) { registers_.evict(reg); });
    }
    registers_.append(instruction);
  }

  // Values of one size whose spans are apart share a slot.
  void assign_slots() {
    std::vector<int> spilled;
    for (int id = 0; std::cmp_less(id, function_.values.size()); ++id) {
      const Value& value = function_.values[id];
      if (registers_.has_left_registers(id) && value.constant < 0 && value.stack_parameter < 0)
        spilled.push_back(id);
    }
    std::ranges::sort(spilled, {}, [&](int id) {
      return std::tuple(-function_.values[id].bytes, liveness_.spans[id].first, id);
    });
    using Slot = std::pair<int, int>;  // Where its last value dies, and its offset.
    std::priority_queue<Slot, std::vector<Slot>, std::greater<>> slots;
    int slot_bytes = 0;
    for (const int id : spilled) {
      Value& value = function_.values[id];
      if (std::exchange(slot_bytes, value.bytes) != value.bytes) slots = {};
      if (!slots.empty() && slots.top().first < liveness_.spans[id].first) {
        value.slot_offset = slots.top().second;
        slots.pop();
      } else {
        value.slot_offset = static_cast<int>(round_up(function_.frame_bytes, value.bytes));
        function_.frame_bytes = value.slot_offset + value.bytes;
      }
      slots.emplace(liveness_.spans[id].last, value.slot_offset);
    }
  }

  MachineFunction& function_;
  Liveness liveness_;
  RegisterFile registers_;
  LoopPlanner planner_;
  std::vector<NextUse> next_use_;
  std::vector<int> seen_at_;  // For a value, the last arrival at which it was live.
  std::vector<Scope> scopes_;
  int position_ = 0;
  int arrivals_ = 0;
  int regions_begun_ = 0;
};

}  // namespace

MachineFunction allocate_registers(MachineFunction function) {
  Allocator(function).run();
  return function;
}

}  // namespace kirsch::core::x86
