#include "emit/x86/join_loads.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/interrupts.h"

namespace kirsch::core::x86 {
namespace {

constexpr int whole_bytes = 64;
constexpr int shuffled_bytes = 4;
// Two ports take the arithmetic and the shuffles. So many of those hide one crossing load.
constexpr int operations_per_crossing = 8;

bool is_whole_load(const Instruction& instruction) {
  return instruction.opcode == Opcode::Move && instruction.inputs[0].value == Operand::memory &&
         instruction.result.bytes == whole_bytes && !instruction.mask.is_value() &&
         instruction.memory.base.is_value() && !instruction.memory.index.is_value();
}

// Loads from one register that overlap or touch, and so cover the bytes from `first` to `last + whole_bytes`.
struct Cover {
  int first = 0;
  int last = 0;
  std::set<int> phases = {};  // From `first`.

  // The middle one of a window's taps is the most likely to start a line.
  [[nodiscard]] int origin() const {
    const int middle = *phases.rbegin() / 2 / shuffled_bytes * shuffled_bytes;
    return first + (phases.size() == 2 && *phases.rbegin() > 2 * shuffled_bytes
                        ? middle
                        : *std::next(phases.begin(), std::ssize(phases) / 2));
  }
};

class LoadJoiner {
 public:
  explicit LoadJoiner(MachineFunction& function) : function_(function), writes_(function.values.size()) {}

  void run() {
    const std::vector<Instruction> code = std::exchange(function_.code, {});
    for (const Instruction& instruction : code) {
      if (instruction.result.is_value()) ++writes_[instruction.result.value];
    }
    std::set<int> bases;
    auto start = code.begin();
    for (auto next = code.begin(); next != code.end(); ++next) {
      note_progress();
      if (is_whole_load(*next)) bases.insert(next->memory.base.value);
      if (!next->is_control() && next->result.value != Operand::memory && !bases.contains(next->result.value))
        continue;
      add_stretch({std::exchange(start, next + 1), next + 1});
      bases.clear();
    }
    add_stretch({start, code.end()});
  }

 private:
  using Place = std::pair<int, int>;  // A base register and a displacement.
  static Place place_of(const Instruction& load) {
    return {load.memory.base.value, load.memory.displacement};
  }

  // For each load that two others can cover, where the first of those is.
  static std::map<Place, Place> find_covered(const std::set<Place>& loads, int& crossing) {
    std::map<Place, Place> covered;
    for (auto next = loads.begin(); next != loads.end();) {
      const auto start = next;
      Cover cover{start->second, start->second};
      for (; next != loads.end() && next->first == start->first && next->second - whole_bytes <= cover.last;
           ++next) {
        cover.last = next->second;
        cover.phases.insert((next->second - cover.first) % whole_bytes);
      }
      for (auto load = start; load != next && cover.phases.size() > 1; ++load) {
        const int past = (load->second - cover.origin() + whole_bytes) % whole_bytes;
        const int low = load->second - past;
        crossing += past != 0 ? 1 : 0;
        if (past != 0 && past % shuffled_bytes == 0 && low >= cover.first && low <= cover.last - whole_bytes)
          covered[*load] = {load->first, low};
      }
    }
    return covered;
  }

  // It has no store and no branch before its end, and no base changes once it has been loaded from.
  void add_stretch(std::span<const Instruction> stretch) {
    std::set<Place> loads;
    int operations = 0;
    for (const Instruction& instruction : stretch) {
      if (is_whole_load(instruction)) loads.insert(place_of(instruction));
      if (instruction.result.bytes == whole_bytes && instruction.inputs[0].value != Operand::memory &&
          instruction.opcode != Opcode::Move)
        ++operations;
    }
    // Channels that are shuffled apart anyway keep their loads.
    if (std::ranges::count(stretch, Opcode::PermuteTwo, &Instruction::opcode) != 0) loads.clear();
    int crossing = 0;
    const std::map<Place, Place> covered = find_covered(loads, crossing);
    std::map<Place, Operand> held;
    for (const Instruction& instruction : stretch) {
      const bool is_load = !covered.empty() && is_whole_load(instruction);
      const auto low = is_load ? covered.find(place_of(instruction)) : covered.end();
      if (low != covered.end() && operations_per_crossing * crossing > operations) {
        --crossing;
        ++operations;
        const auto [base, displacement] = low->second;
        const Operand first = load_once({base, displacement}, instruction, held);
        const Operand second = load_once({base, displacement + whole_bytes}, instruction, held);
        function_.code.push_back(
            {.opcode = Opcode::valignd,
             .result = instruction.result,
             .inputs = {second, first},
             .origin = instruction.origin,
             .immediate = (instruction.memory.displacement - displacement) / shuffled_bytes});
      } else if (is_load && held.contains(place_of(instruction))) {
        function_.code.push_back({.opcode = Opcode::Move,
                                  .result = instruction.result,
                                  .inputs = {held.at(place_of(instruction))},
                                  .origin = instruction.origin});
      } else {
        function_.code.push_back(instruction);
        if (is_load && writes_[instruction.result.value] == 1)
          held[place_of(instruction)] = instruction.result;
      }
    }
  }

  Operand load_once(Place place, Instruction like, std::map<Place, Operand>& held) {
    const auto [entry, is_new] = held.try_emplace(place);
    if (!is_new) return entry->second;
    like.result.value = static_cast<int>(function_.values.size());
    like.memory.displacement = place.second;
    function_.values.push_back({Bank::Vector, whole_bytes});
    function_.code.push_back(like);
    return entry->second = like.result;
  }

  MachineFunction& function_;
  std::vector<int> writes_;
};

}  // namespace

MachineFunction join_loads(MachineFunction function) {
  if (function.isa == Isa::Avx512) LoadJoiner(function).run();
  return function;
}

}  // namespace kirsch::core::x86
