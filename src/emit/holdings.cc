#include "emit/holdings.h"

#include "base/interrupts.h"
#include "base/match.h"
#include "ir/fields.h"

namespace kirsch::core {
namespace {

Holding wanted_by(const ir::Statement& statement) {
  if (std::holds_alternative<ir::Store>(statement.node)) return Holding::Dense;
  const auto* compute = std::get_if<ir::Compute>(&statement.node);
  return compute != nullptr && compute->op == Op::WidenBytes ? Holding::Widened : Holding::Lanes;
}

}  // namespace

Holdings::Holdings(const ir::Function& function) : function_(function), facts_(function.vectors.size()) {
  walk(function.body);
}

void Holdings::walk(const ir::Block& block) {
  for (const ir::Statement& statement : block) {
    note_progress();
    const Holding wanted = wanted_by(statement);
    const Overloaded note{[&](ir::Vec read) {
                            if (read.id < 0) return;
                            Facts& facts = facts_[read.id];
                            facts.wanted = facts.wanted.value_or(wanted) == wanted ? wanted : Holding::Lanes;
                          },
                          [&](const ir::Assigned<ir::Vec>& result) {
                            ++facts_[result.target.id].assignments;
                            facts_[result.target.id].assigned_in = &block;
                          },
                          [&](const ir::Block& inner) { walk(inner); }, [](const auto&) {}};
    std::visit([&](const auto& node) { ir::for_each_field(node, note); }, statement.node);
  }
}

Holding Holdings::of(ir::Vec vector) const {
  const Facts& facts = facts_[vector.id];
  const ir::VectorInfo& info = function_.vectors[vector.id];
  if (info.constant || !facts.wanted) return Holding::Lanes;
  const bool gains_by_packing = is_integer(info.type) && bytes_of(info.type) < 4 && facts.assignments == 1;
  return facts.wanted == Holding::Dense && !gains_by_packing ? Holding::Lanes : *facts.wanted;
}

// Nothing between the two assignments can read the copy, since a vector is assigned before it is read.
bool Holdings::may_share(ir::Vec copy, ir::Vec source) const {
  const Facts& first = facts_[source.id];
  const Facts& second = facts_[copy.id];
  return first.assignments == 1 && second.assignments == 1 && first.assigned_in == second.assigned_in;
}

}  // namespace kirsch::core
