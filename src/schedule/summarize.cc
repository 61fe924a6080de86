#include <set>

#include "cost/pricer.h"
#include "impl/build.h"
#include "impl/describe.h"
#include "impl/legality.h"
#include "schedule/machine.h"
#include "schedule/table.h"

namespace kirsch::core {
namespace {

// Finds the first reason why an Impl has no cost.
class CostChecker {
 public:
  explicit CostChecker(const Target& target) : target_(target) {}

  void check(const Impl& node, const Names& names, const Amounts& used) {
    if (!seen_[node].insert(used).second) return;
    const ImplData& impl = *node;
    if (std::holds_alternative<Hole>(impl.node))
      fail("{} is still a hole; end the schedule with complete() or search()", describe(impl.spec, target_));
    if (std::holds_alternative<Leaf>(impl.node) && !is_valid_leaf(impl.spec, target_)) {
      fail(
          "{} is no leaf of this target: a leaf's operands are in registers, one element or one row of "
          "vectors each",
          describe(impl.spec, target_));
    }
    const auto* move = std::get_if<Move>(&impl.node);
    if (move != nullptr && !target_.abilities().schedules_copies && move->action.level != register_level &&
        move->action.layout != LayoutChoice{}) {
      fail("'{}' changes its layout at level {}; a toy target does that only in registers",
           names.operands[move->action.operand], move->action.level);
    }
    std::vector<Amounts> held(impl.children.size());
    amounts_held(impl.node, held);
    const int children = target_.abilities().schedules_copies ? static_cast<int>(impl.children.size())
                                                              : scheduled_child_count(impl);
    for (int child = 0; child < children; ++child) {
      for (int level = 0; level < target_.last_level(); ++level) {
        const i64 free = target_.levels[level].capacity - used.at(level);
        if (held[child].at(level) > free) fail_overfull(impl, names, level, held[child].at(level), free);
        held[child].at(level) += used.at(level);
      }
      held[child].at(target_.last_level()) = 0;
      check(impl.children[child], child_names(impl, names, child), held[child]);
    }
  }

 private:
  template <class... Args>
  [[noreturn]] static void fail(fmt::format_string<Args...> format, Args&&... args) {
    throw UnscheduledSpecError(fmt::format(format, std::forward<Args>(args)...));
  }

  [[noreturn]] void fail_overfull(const ImplData& impl, const Names& names, int level, i64 amount,
                                  i64 free) const {
    std::string what = "pipeline: its intermediates";
    if (const auto* move = std::get_if<Move>(&impl.node)) {
      const int operand = move->action.operand;
      what = operand < 0 ? "move: an operand"
                         : fmt::format("move: '{}' ({})", names.operands[operand],
                                       describe_shape(shape_of(impl.spec, operand)));
    }
    fail("{} need{} {} {} of level {}, and {} are free; tile or split it first", what,
         std::holds_alternative<Move>(impl.node) ? "s" : "", amount, target_.unit(), level, free);
  }

  const Target& target_;
  ImplMap<std::set<Amounts>> seen_;
};

}  // namespace

Summary summarize(const Schedule& schedule) {
  const Target& target = *schedule.target;
  CostChecker(target).check(schedule.root, schedule.call->names, {});
  const auto model = make_cost_model(target);
  const Cost cost = Pricer(*model).price(schedule).cost;
  return {rounded_cost(cost.value), {cost.peak.begin(), cost.peak.begin() + std::ssize(target.levels)}};
}

}  // namespace kirsch::core
