#include "emit/x86/holdings.h"

#include "base/interrupts.h"
#include "base/match.h"
#include "ir/fields.h"

namespace kirsch::core::x86 {
namespace {

Holding wanted_by(const ir::Compute& node) {
  return node.op == Op::WidenBytes ? Holding::Widened : Holding::Lanes;
}
Holding wanted_by(const auto& /*node*/) { return Holding::Lanes; }

void note_wishes(const ir::Block& block, std::vector<std::optional<Holding>>& wishes) {
  const auto note_node = [&](const auto& node) {
    const Holding wanted = wanted_by(node);
    ir::for_each_field(
        node, Overloaded{[&](ir::Vec vector) {
                           if (vector.id < 0) return;
                           std::optional<Holding>& wish = wishes[vector.id];
                           wish = wish.value_or(wanted) == wanted ? wanted : Holding::Lanes;
                         },
                         [&](const ir::Block& inner) { note_wishes(inner, wishes); }, [](const auto&) {}});
  };
  for (const ir::Statement& statement : block) {
    note_progress();
    std::visit(note_node, statement.node);
  }
}

}  // namespace

std::vector<Holding> choose_holdings(const ir::Function& function) {
  std::vector<std::optional<Holding>> wishes(function.vectors.size());
  note_wishes(function.body, wishes);
  std::vector<Holding> holdings(wishes.size(), Holding::Lanes);
  for (std::size_t id = 0; id < wishes.size(); ++id) {
    if (wishes[id] && !function.vectors[id].constant) holdings[id] = *wishes[id];
  }
  return holdings;
}

}  // namespace kirsch::core::x86
