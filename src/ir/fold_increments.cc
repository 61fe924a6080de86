#include "ir/fold_increments.h"

#include <utility>

#include "base/interrupts.h"
#include "base/match.h"
#include "ir/fields.h"

namespace kirsch::core::ir {
namespace {

// The constant that a statement adds to its own result, if that is all it does.
std::optional<i64> increment_by(const Arithmetic& node) {
  using Kind = Arithmetic::Kind;
  if (node.a.reg != node.result) return std::nullopt;
  if (node.kind == Kind::Copy) return node.a.constant;
  if (node.b.reg.id >= 0 || (node.kind != Kind::Add && node.kind != Kind::Subtract)) return std::nullopt;
  return wrapping_add(node.a.constant, wrapping_multiply(node.b.constant, node.kind == Kind::Add ? 1 : -1));
}

class IncrementFolder {
 public:
  explicit IncrementFolder(int register_count) : owed_(register_count) {}

  void fold(Block& block) {
    Block folded;
    folded.reserve(block.size() + 4);
    for (Statement& statement : block) {
      note_progress();
      if (const auto* node = std::get_if<Arithmetic>(&statement.node)) {
        if (const std::optional<i64> increment = increment_by(*node)) {
          owe(node->result, *increment);
          continue;
        }
      }
      if (std::holds_alternative<Loop>(statement.node) || std::holds_alternative<If>(statement.node)) {
        settle(folded);
      }
      std::visit([this](auto& node) { adjust(node); }, statement.node);
      folded.push_back(std::move(statement));
    }
    settle(folded);
    block = std::move(folded);
  }

 private:
  void adjust(auto& node) {
    const auto adjust_scalar = [this](Scalar& scalar) {
      if (scalar.reg.id >= 0) scalar.constant = wrapping_add(scalar.constant, owed_[scalar.reg.id]);
    };
    for_each_field(node, Overloaded{adjust_scalar,
                                    [&](Lanes& lanes) {
                                      adjust_scalar(lanes.end);
                                      adjust_scalar(lanes.start);
                                    },
                                    [this](Address& address) {
                                      address.displacement =
                                          wrapping_add(address.displacement, owed_[address.base.id]);
                                      owe(address.base, std::exchange(address.post_increment, 0));
                                    },
                                    [this](const Assigned<Reg>& result) { owed_[result.target.id] = 0; },
                                    [this](Block& block) { fold(block); }, [](const auto&) {}});
  }

  void owe(Reg reg, i64 increment) {
    if (increment == 0) return;
    if (owed_[reg.id] == 0) debtors_.push_back(reg);
    owed_[reg.id] = wrapping_add(owed_[reg.id], increment);
  }

  void settle(Block& block) {
    for (const Reg reg : debtors_) {
      const i64 sum = std::exchange(owed_[reg.id], 0);
      if (sum != 0) block.push_back({Arithmetic{reg, Arithmetic::Kind::Add, {reg, 0}, {{}, sum}}});
    }
    debtors_.clear();
  }

  std::vector<i64> owed_;  // By register: what has yet to be added to it.
  std::vector<Reg> debtors_;
};

}  // namespace

Function fold_increments(Function function) {
  IncrementFolder(function.register_count).fold(function.body);
  return function;
}

}  // namespace kirsch::core::ir
