#include "lower/loop_invariants.h"

#include <bit>
#include <map>
#include <unordered_map>

#include "ir/fields.h"

namespace kirsch::core {
namespace {

class InvariantFinder {
 public:
  InvariantFinder(ir::Function& function, Invariants which) : function_(function), which_(which) {}

  ir::Block take_from(ir::Block& body) && {
    count_assignments(body);
    for (const ir::Statement& statement : body) note_step(statement);
    for (ir::Statement& statement : std::exchange(body, {})) {
      if (auto* compute = std::get_if<ir::Compute>(&statement.node)) fix_periodic_ramp(*compute);
      if (const auto* ramp = std::get_if<ir::Ramp>(&statement.node)) ramps_[ramp->result.id] = *ramp;
      const bool is_taken = std::visit([&](const auto& node) { return take(node); }, statement.node);
      (is_taken ? taken_ : body).push_back(std::move(statement));
    }
    return std::move(taken_);
  }

 private:
  int& assignments(ir::Vec vector) { return vector_assignments_[vector.id]; }
  int& assignments(ir::Reg reg) { return register_assignments_[reg.id]; }

  void count_assignments(const ir::Block& block) {
    const auto count = [&]<class Field>(const Field& field) {
      if constexpr (std::is_same_v<Field, ir::Block>) {
        count_assignments(field);
      } else if constexpr (requires { field.target; }) {
        ++assignments(field.target);
      }
    };
    for (const ir::Statement& statement : block)
      std::visit([&](const auto& node) { ir::for_each_field(node, count); }, statement.node);
  }

  void note_step(const ir::Statement& statement) {
    const auto* sum = std::get_if<ir::Arithmetic>(&statement.node);
    if (sum != nullptr && sum->kind == ir::Arithmetic::Kind::Add && sum->a.reg == sum->result &&
        sum->b.reg.id < 0 && assignments(sum->result) == 1)
      steps_[sum->result.id] = sum->a.constant + sum->b.constant;
  }

  // `i & 1` is the same on each pass if `i` moves by an even step, as in a mosaic or a dither.
  void fix_periodic_ramp(ir::Compute& node) {
    if (node.op != Op::And || !ramps_.contains(node.arguments[0].id)) return;
    ir::Ramp ramp = ramps_.at(node.arguments[0].id);
    const std::optional<u64> mask = function_.vectors[node.arguments[1].id].constant;
    const auto step = steps_.find(ramp.first.reg.id);
    if (!mask || step == steps_.end() ||
        std::countr_zero<u64>(step->second) < static_cast<int>(std::bit_width(*mask)))
      return;
    function_.vectors.push_back(ir::VectorInfo(function_.vectors[ramp.result.id]));
    node.arguments[0] = ramp.result = {static_cast<int>(function_.vectors.size()) - 1};
    taken_.push_back({ramp});
  }

  template <class Node>
  bool take(const Node& node) {
    if constexpr (std::is_same_v<Node, ir::Compute> || std::is_same_v<Node, ir::BroadcastLoad> ||
                  std::is_same_v<Node, ir::ScalarLoad> || std::is_same_v<Node, ir::Ramp> ||
                  std::is_same_v<Node, ir::FirstLane> || std::is_same_v<Node, ir::Arithmetic>) {
      bool is_invariant =
          assignments(node.result) == 1 &&
          (which_ == Invariants::All || std::is_same_v<Node, ir::Compute> || std::is_same_v<Node, ir::Ramp>);
      ir::for_each_field(node, [&]<class Field>(const Field& field) {
        if constexpr (std::is_same_v<Field, ir::Vec>) is_invariant &= assignments(field) == 0;
        if constexpr (std::is_same_v<Field, ir::Scalar>) is_invariant &= assignments(field.reg) == 0;
        if constexpr (std::is_same_v<Field, ir::Address>) is_invariant &= assignments(field.base) == 0;
      });
      if (is_invariant) assignments(node.result) = 0;
      return is_invariant;
    }
    return false;
  }

  ir::Function& function_;
  Invariants which_;
  ir::Block taken_;
  std::unordered_map<int, int> vector_assignments_;  // Within the loop.
  std::unordered_map<int, int> register_assignments_;
  std::map<int, i64> steps_;  // What each pass adds to a register.
  std::map<int, ir::Ramp> ramps_;
};

}  // namespace

ir::Block take_invariants(ir::Block& body, ir::Function& function, Invariants which) {
  return InvariantFinder(function, which).take_from(body);
}

}  // namespace kirsch::core
