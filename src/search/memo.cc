#include "search/memo.h"

#include <algorithm>

namespace kirsch::core {

Memo::Entry& Memo::open(const State& state, Slot& slot) {
  if (slot.entry == nullptr)
    slot.entry = &entries_.emplace_back(Entry{state.spec.operation, slot.first_bound});
  return *slot.entry;
}

void Memo::grow() {
  constexpr std::size_t first_slots = 256;
  std::vector<Slot> grown(std::max(first_slots, 4 * slots_.size()));
  // Of two slots with one key, an unopened one must stay after an opened one, or it would hide that.
  for (const bool is_opened : {true, false}) {
    for (const Slot& slot : slots_) {
      if (slot.first_bound < 0 || (slot.entry != nullptr) != is_opened) continue;
      std::size_t place = slot.key;
      while (grown[place & (grown.size() - 1)].first_bound >= 0) ++place;
      grown[place & (grown.size() - 1)] = slot;
    }
  }
  slots_ = std::move(grown);
}

}  // namespace kirsch::core
