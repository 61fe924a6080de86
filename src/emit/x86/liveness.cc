#include "emit/x86/liveness.h"

#include <algorithm>
#include <utility>

// The code is structured, so two backward sweeps are exact. The first ignores back edges, and finds what each
// loop reads before writing it. The second takes those values as live at the loop's end.
#include "base/interrupts.h"

namespace kirsch::core::x86 {
namespace {

// The values that are live at a point, with constant-time changes.
class LiveValues {
 public:
  explicit LiveValues(const std::vector<Value>& values) : values_(values), places_(values.size(), -1) {}

  [[nodiscard]] const LiveSet& all() const { return set_; }
  [[nodiscard]] const std::array<int, bank_count>& counts() const { return counts_; }
  [[nodiscard]] NextUse next_use(int value) const {
    return places_[value] < 0 ? never : set_[places_[value]].next_use;
  }

  void use(int value, NextUse at) {
    if (places_[value] >= 0) {
      set_[places_[value]].next_use = std::min(set_[places_[value]].next_use, at);
      return;
    }
    places_[value] = static_cast<int>(set_.size());
    set_.push_back({value, at});
    count(value, 1);
  }

  void kill(int value) {
    const int place = places_[value];
    if (place < 0) return;
    set_[place] = set_.back();
    places_[set_[place].value] = place;
    set_.pop_back();
    places_[value] = -1;
    count(value, -1);
  }

  void merge(const LiveSet& other) {
    for (const auto [value, at] : other) use(value, at);
  }
  void clear() {
    while (!set_.empty()) kill(set_.back().value);
  }
  void postpone(int distance) {
    for (LiveValue& live : set_)
      live.next_use = static_cast<int>(std::min<i64>(i64{live.next_use} + distance, never - 1));
  }

 private:
  void count(int value, int change) {
    if (values_[value].constant < 0) counts_[static_cast<int>(values_[value].bank)] += change;
  }

  const std::vector<Value>& values_;
  std::vector<int> places_;
  LiveSet set_;
  std::array<int, bank_count> counts_{};
};

class LivenessFinder {
 public:
  explicit LivenessFinder(MachineFunction& function) : function_(function), live_(function.values) {
    result_.next_uses.resize(function.code.size());
    result_.spans.resize(function.values.size());
    result_.heirs.resize(function.values.size(), -1);
  }

  Liveness run() {
    match_regions();
    if (!closing_order_.empty()) sweep();
    is_final_ = true;
    sweep();
    return std::move(result_);
  }

 private:
  void match_regions() {
    std::vector<int> open;
    for (int position = 0; std::cmp_less(position, function_.code.size()); ++position) {
      note_progress();
      const Opcode opcode = function_.code[position].opcode;
      if (opcode == Opcode::If || opcode == Opcode::IfRarely || opcode == Opcode::Loop) {
        open.push_back(static_cast<int>(result_.regions.size()));
        result_.regions.push_back({position});
      } else if (opcode == Opcode::Else) {
        result_.regions[open.back()].has_else = true;
      } else if (opcode == Opcode::EndIf || opcode == Opcode::EndLoop) {
        result_.regions[open.back()].end = position;
        closing_order_.push_back(open.back());
        open.pop_back();
      }
    }
  }

  void sweep() {
    live_.clear();
    auto next_closed = closing_order_.rbegin();
    for (int position = static_cast<int>(function_.code.size()) - 1; position >= 0; --position) {
      note_progress();
      const Opcode opcode = function_.code[position].opcode;
      if (opcode == Opcode::EndIf || opcode == Opcode::EndLoop) {
        open_.push_back(&result_.regions[*next_closed++]);
        record(open_.back()->after, position);
      }
      if (opcode == Opcode::EndLoop) pass_back_edge(*open_.back());
      if (opcode == Opcode::Else) pass_else(*open_.back(), position);
      if (opcode == Opcode::If || opcode == Opcode::IfRarely || opcode == Opcode::Loop) pass_begin(opcode);
      pass_instruction(position);
    }
  }

  void record(LiveSet& set, int position) {
    set = live_.all();
    if (!is_final_) return;
    for (const LiveValue& live : set) touch(live.value, position);
  }

  void touch(int value, int position) {
    Liveness::Span& span = result_.spans[value];
    span = {std::min(span.first, position), std::max(span.last, position)};
  }

  void pass_back_edge(Region& loop) {
    if (!is_final_) return;
    live_.postpone(loop.end - loop.begin);
    for (const auto [value, at] : loop.at_begin) {
      if (at <= loop.end) live_.use(value, at + (loop.end - loop.begin));
    }
    record(loop.at_back_edge, loop.end);
  }

  void pass_else(Region& branch, int position) {
    record(branch.at_else, position);
    live_.clear();
    live_.merge(branch.after);
  }

  void pass_begin(Opcode opcode) {
    Region& region = *open_.back();
    open_.pop_back();
    record(region.at_begin, region.begin);
    if (opcode != Opcode::Loop) live_.merge(region.has_else ? region.at_else : region.after);
    note_pressure(region.pressure);
  }

  void note_pressure(const std::array<int, bank_count>& counts) {
    if (!is_final_ || open_.empty()) return;
    std::array<int, bank_count>& pressure = open_.back()->pressure;
    for (int bank = 0; bank < bank_count; ++bank) pressure[bank] = std::max(pressure[bank], counts[bank]);
  }

  void pass_instruction(int position) {
    Instruction& instruction = function_.code[position];
    Liveness::NextUses& next_uses = result_.next_uses[position];
    if (const int result = instruction.result.value; result >= 0) {
      next_uses.back() = live_.next_use(result);
      if (is_final_ && next_uses.back() == never) {
        instruction = {};
        return;
      }
      live_.kill(result);
      if (is_final_) note_result(instruction, position);
    }
    if (is_final_) {
      for (int i = 0; i < Instruction::read_count; ++i) {
        if (!instruction.read(i).is_value()) continue;
        next_uses[i] = live_.next_use(instruction.read(i).value);
        touch(instruction.read(i).value, position);
      }
    }
    for (int i = 0; i < Instruction::read_count; ++i) {
      if (instruction.read(i).is_value()) live_.use(instruction.read(i).value, position);
    }
    note_pressure(live_.counts());
  }

  void note_result(const Instruction& instruction, int position) {
    const int result = instruction.result.value;
    touch(result, position);
    const int in_place = instruction.opcode == Opcode::Move ? 1 : instruction.traits().tied_inputs;
    for (int i = 2; i >= 0; --i) {
      const int input = instruction.inputs[i].value;
      if ((in_place >> i & 1) == 0 || input < 0 || live_.next_use(input) != never) continue;
      if (input != result) result_.heirs[input] = result_.heirs[result] >= 0 ? result_.heirs[result] : result;
      break;
    }
  }

  MachineFunction& function_;
  Liveness result_;
  LiveValues live_;
  std::vector<int> closing_order_;
  std::vector<Region*> open_;
  bool is_final_ = false;
};

}  // namespace

Liveness find_liveness(MachineFunction& function) { return LivenessFinder(function).run(); }

}  // namespace kirsch::core::x86
