#pragma once

#include <bit>

#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// A set of registers, as bits.
using RegisterSet = u64;
constexpr RegisterSet only(int reg) { return RegisterSet{1} << reg; }

template <class Visitor>
void for_each_register(RegisterSet set, Visitor visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

// All but rsp and k0, which cannot mask.
constexpr RegisterSet registers_of(Bank bank, Isa isa) {
  if (bank == Bank::General) return 0xffef;
  if (bank == Bank::Mask) return RegisterSet{0xfe} << first_mask_register;
  return RegisterSet{isa == Isa::Avx512 ? 0xffffffff : 0xffff} << first_vector_register;
}

// Which value each register holds. A live value that is in none is in its home.
struct Assignment {
  std::array<int, register_total> values{};
  RegisterSet occupied = 0;
  RegisterSet dirty = 0;  // Those whose values' homes may be out of date.
};

// The registers at the point that allocation has reached, and the code so far.
class RegisterFile {
 public:
  explicit RegisterFile(const MachineFunction& function);

  [[nodiscard]] const Assignment& assignment() const { return now_; }
  // -1 for none.
  [[nodiscard]] int register_of(int value) const { return places_[value].now; }
  [[nodiscard]] int last_register_of(int value) const { return places_[value].last; }
  [[nodiscard]] bool has_left_registers(int value) const { return places_[value].has_been_home; }
  [[nodiscard]] RegisterSet used() const { return used_; }

  // These emit nothing.
  void place(int value, int reg);
  void release(int reg);
  void mark_dirty(RegisterSet set) { now_.dirty |= set; }
  void note_home_use(int value) { places_[value].has_been_home = true; }
  void restore(const Assignment& earlier);

  // Copies a value from wherever it is to a free register, and does not place it there.
  void copy(int value, int reg);
  void load(int value, int reg);
  void clean(int reg);
  void evict(int reg);
  // Moves, stores and loads until the registers hold what `target` says.
  void conform(const Assignment& target);

  void append(const Instruction& instruction) { code_.push_back(instruction); }
  void set_origin(int line) { origin_ = line; }
  std::vector<Instruction> take_code() { return std::move(code_); }

 private:
  struct Place {
    std::int16_t now = -1;
    std::int16_t last = -1;
    std::int16_t wanted = -1;  // During `conform`.
    bool has_been_home = false;
  };

  void emit_move(int value, int to, int from);
  RegisterSet move_where_free(const Assignment& target, RegisterSet misplaced);

  const MachineFunction& function_;
  Assignment now_;
  std::vector<Place> places_;
  std::vector<Instruction> code_;
  RegisterSet used_ = 0;
  int origin_ = -1;
};

}  // namespace kirsch::core::x86
