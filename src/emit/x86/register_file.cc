#include "emit/x86/register_file.h"

namespace kirsch::core::x86 {

RegisterFile::RegisterFile(const MachineFunction& function)
    : function_(function), places_(function.values.size()) {
  code_.reserve(function.code.size() + (function.code.size() / 4) + 16);
}

void RegisterFile::place(int value, int reg) {
  now_.values[reg] = value;
  now_.occupied |= only(reg);
  used_ |= only(reg);
  places_[value].now = places_[value].last = static_cast<std::int16_t>(reg);
}

void RegisterFile::release(int reg) {
  places_[now_.values[reg]].now = -1;
  now_.occupied &= ~only(reg);
  now_.dirty &= ~only(reg);
}

void RegisterFile::restore(const Assignment& earlier) {
  for_each_register(now_.occupied, [&](int reg) { release(reg); });
  for_each_register(earlier.occupied, [&](int reg) { place(earlier.values[reg], reg); });
  now_.dirty = earlier.dirty;
}

void RegisterFile::emit_move(int value, int to, int from) {
  const auto at = [&](int reg) {
    return Operand{value, static_cast<std::uint8_t>(function_.values[value].bytes),
                   static_cast<std::int16_t>(reg)};
  };
  if (to < 0 || from < 0) note_home_use(value);
  code_.push_back({.opcode = Opcode::Move, .result = at(to), .inputs = {at(from)}, .origin = origin_});
}

void RegisterFile::copy(int value, int reg) { emit_move(value, reg, register_of(value)); }

void RegisterFile::load(int value, int reg) {
  emit_move(value, reg, -1);
  place(value, reg);
}

void RegisterFile::clean(int reg) {
  if ((now_.dirty & only(reg)) != 0) emit_move(now_.values[reg], -1, reg);
  now_.dirty &= ~only(reg);
}

void RegisterFile::evict(int reg) {
  clean(reg);
  release(reg);
}

// Returns the registers whose values are still misplaced.
RegisterSet RegisterFile::move_where_free(const Assignment& target, RegisterSet misplaced) {
  for_each_register(misplaced, [&](int from) {
    const int value = now_.values[from];
    const int to = places_[value].wanted;
    if ((now_.occupied & only(to)) != 0) return;
    const bool is_dirty = (now_.dirty & only(from)) != 0;
    copy(value, to);
    release(from);
    place(target.values[to], to);
    if (is_dirty) mark_dirty(only(to));
    misplaced &= ~only(from);
  });
  return misplaced;
}

void RegisterFile::conform(const Assignment& target) {
  for_each_register(target.occupied,
                    [&](int reg) { places_[target.values[reg]].wanted = static_cast<std::int16_t>(reg); });
  RegisterSet misplaced = 0;
  for_each_register(now_.occupied, [&](int reg) {
    const int wanted = places_[now_.values[reg]].wanted;
    if (wanted < 0) evict(reg);
    if (wanted >= 0 && wanted != reg) misplaced |= only(reg);
  });
  while (misplaced != 0) {
    const RegisterSet before = misplaced;
    misplaced = move_where_free(target, misplaced);
    if (misplaced != before) continue;
    // Only cycles are left, and one value of a cycle goes by way of its home.
    evict(std::countr_zero(misplaced));
    misplaced &= misplaced - 1;
  }
  for_each_register(target.occupied & ~now_.occupied, [&](int reg) { load(target.values[reg], reg); });
  for_each_register(target.occupied, [&](int reg) { places_[target.values[reg]].wanted = -1; });
  mark_dirty(target.dirty & target.occupied);
}

}  // namespace kirsch::core::x86
