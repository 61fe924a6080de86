#pragma once

#include <deque>
#include <vector>

#include "search/space.h"

namespace kirsch::core {

// What a search knows of each state that it has met. Most are dropped unopened, and have only a bound. A
// state's hash stands for it, with its Operation once it is opened: states are large, and keeping them would
// take a third of the time. That cannot give wrong code, since an Impl is built and checked from real states.
class Memo {
 public:
  struct Entry {
    Shared<Operation> operation;
    double bound;
    int choice = -1;  // Until it is solved, it has only its bound.
    Cost cost = {};

    [[nodiscard]] bool is_solved() const { return choice >= 0; }
    [[nodiscard]] double least_cost() const { return is_solved() ? cost.value : bound; }
  };
  struct Slot {
    u64 key = 0;
    double first_bound = -1;  // Below 0 in a free slot.
    Entry* entry = nullptr;   // Set when its state is opened.

    [[nodiscard]] double least_cost() const { return entry != nullptr ? entry->least_cost() : first_bound; }
  };

  // The state's slot, which lasts until the next call. A new one gets `first_bound()`.
  template <class Bound>
  Slot& find(const State& state, u64 key, Bound first_bound) {
    if (2 * used_ >= slots_.size()) grow();
    for (std::size_t place = key;; ++place) {
      Slot& slot = slots_[place & (slots_.size() - 1)];
      if (slot.first_bound < 0) {
        ++used_;
        return slot = {key, first_bound()};
      }
      if (slot.key == key && (slot.entry == nullptr || slot.entry->operation == state.spec.operation))
        return slot;
    }
  }
  // The entry lasts as long as the memo.
  Entry& open(const State& state, Slot& slot);

 private:
  void grow();

  std::vector<Slot> slots_;  // Open addressing, and a power of two of them.
  std::size_t used_ = 0;
  std::deque<Entry> entries_;
};

}  // namespace kirsch::core
