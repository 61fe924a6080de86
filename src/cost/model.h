#pragma once

#include <array>
#include <limits>

#include "cost/residence.h"
#include "impl/expand.h"
#include "impl/schedule.h"

namespace kirsch::core {

constexpr double infinite_cost = std::numeric_limits<double>::infinity();

// What the code below a move to registers asks of a CPU core. It becomes cycles where that code starts.
struct Work {
  double arithmetic = 0;
  double loads = 0;
  double broadcasts = 0;  // Those of the loads that take one element.
  double stores = 0;
  double shuffles = 0;
  double scalar_instructions = 0;
  double divide_cycles = 0;
  double chain_cycles = 0;   // The longest chain of dependent operations.
  double serial_cycles = 0;  // Time that overlaps with nothing else.
};

using Amounts = std::array<i64, max_levels>;

struct Cost {
  double value = 0;  // A CPU's cycles, or a toy target's units.
  i64 nodes = 1;
  Amounts peak = {};
  Work work;
};

// What a search has already settled about a Spec, which tightens the bound on its cost.
struct Commitments {
  int lanes_index = -1;
  int lanes = 0;  // 0 if the register tile is still open.
  bool is_serial = false;
  IndexSizes tile = {};  // The register tile's parallel sizes.
  int window_index = -1;
  int width = 0;  // As in MoveAction.
};

// Prices one node at a time, so that the search and the table agree to the last bit.
class CostModel {
 public:
  // It keeps a reference to the target.
  explicit CostModel(const Target& target) : target_(target) {}
  virtual ~CostModel() = default;

  [[nodiscard]] const Target& target() const { return target_; }

  // Where the operands of a schedule's root are expected.
  [[nodiscard]] virtual Residences first_residences(const Schedule& schedule) const = 0;
  // The part of a node's cost that does not depend on how its children are scheduled. It also sets `inner`,
  // which has an empty item for each child, to where their operands will be found.
  virtual double settle(const Spec& spec, const Residences& residences, const Expansion& expansion,
                        std::span<Residences> inner) = 0;
  // The cost of a settled node, from `own` and its children's.
  [[nodiscard]] Cost combine(const Spec& spec, const Residences& residences, const Expansion& expansion,
                             double own, std::span<const Cost> children);

  // No Impl of the Spec costs less. The engine checks that wherever it solves a state.
  virtual double lower_bound(const Spec& spec, const Residences& residences,
                             const Commitments& commitments) = 0;
  // Whether a node's cost is its own plus its children's, so that bounds and budgets pass through it.
  [[nodiscard]] virtual bool is_additive(const Spec& spec, const Expansion& expansion) const = 0;

 private:
  // Sets the value of a node that is not additive.
  virtual void price_work(const Spec& spec, const Residences& residences, const Expansion& expansion,
                          std::span<const Cost> children, Cost& cost) = 0;

  const Target& target_;
};

// What the children add to an additive node. A parallel loop takes as long as its slowest thread.
double children_total(const Expansion& expansion, std::span<const double> values);
// The most that one child may cost, if the others cost `values`, for children_total to stay within `budget`.
double child_budget(const Expansion& expansion, std::span<const double> values, std::size_t child,
                    double budget);

// For each child, what the node holds of each level while that child runs.
void amounts_held(const ImplNode& node, std::span<Amounts> held);

}  // namespace kirsch::core
