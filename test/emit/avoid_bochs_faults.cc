#include "emit/avoid_bochs_faults.h"

#include <cmath>
#include <map>
#include <utility>

#include "emit/x86.h"
#include "support/bochs.h"

namespace kirsch::core {
namespace {

// Puts an Origin before each statement, which is its place in `statements`.
void number_statements(ir::Block& block, std::vector<ir::Statement*>& statements) {
  ir::Block plain = std::exchange(block, {});
  block.reserve(2 * plain.size());
  for (ir::Statement& original : plain) {
    block.push_back({ir::Origin{static_cast<int>(statements.size())}});
    ir::Statement& statement = block.emplace_back(std::move(original));
    statements.push_back(&statement);
    if (auto* loop = std::get_if<ir::Loop>(&statement.node)) number_statements(loop->body, statements);
    if (auto* branch = std::get_if<ir::If>(&statement.node)) {
      number_statements(branch->then, statements);
      number_statements(branch->otherwise, statements);
    }
  }
}

ir::Statement stand_in_for(const ir::Statement& statement, Trial& trial) {
  const auto zero = [&](ir::Vec result) -> ir::Statement {
    const ir::VectorInfo shape = trial.info(result);
    return {ir::Compute{result, Op::Convert, {trial.vec(shape.type, shape.lanes, 0)}}};
  };
  if (const auto* load = std::get_if<ir::Load>(&statement.node)) return zero(load->result);
  if (const auto* load = std::get_if<ir::ScalarLoad>(&statement.node)) return zero(load->result);
  if (const auto* gather = std::get_if<ir::Gather>(&statement.node)) return zero(gather->result);
  if (const auto* compute = std::get_if<ir::Compute>(&statement.node)) {
    KIRSCH_CHECK(compute->op == Op::ShiftRight);
    return zero(compute->result);
  }
  KIRSCH_CHECK(std::holds_alternative<ir::Store>(statement.node) ||
               std::holds_alternative<ir::ScalarStore>(statement.node) ||
               std::holds_alternative<ir::StoreInterleaved>(statement.node));
  return {ir::Origin{}};
}

}  // namespace

void drop_statements_that_bochs_fails(Trial& trial, Isa isa) {
  if (!is_in_bochs()) return;
  std::vector<ir::Statement*> statements;
  number_statements(trial.function.body, statements);
  // The faults depend on the registers, and dropping a statement can change those of others.
  for (;;) {
    std::map<int, BochsFault> faults;
    for (const ListingLine& line : list_x86(trial.module(), isa)) {
      if (const std::optional<BochsFault> fault = bochs_fault_of(line.text))
        faults.emplace(line.origin, *fault);
    }
    if (faults.empty()) return;
    for (const auto& [number, fault] : faults) {
      ir::Statement& statement = *statements.at(number);
      statement = stand_in_for(statement, trial);
      count_skip(fault);
    }
  }
}

u64 shift_count_for_bochs(u64 count, DType type) {
  if (!is_in_bochs() || type != DType::I64 || count != 64) return count;
  count_skip(BochsFault::ShiftRightBy64);
  return count + 1;
}

u64 conversion_source_for_bochs(u64 bits, DType from, DType to) {
  if (!is_in_bochs()) return bits;
  const double value = to_double(bits, from);
  const double further = std::nextafter(value, std::copysign(HUGE_VAL, value));
  if (to == DType::F16 && !std::isnan(value) && bits_of(value, to) != bits_of(further, to)) {
    count_skip(BochsFault::HalfTie);
  } else if (to == DType::U64 && is_float(from) && value >= 0x1p63 && value < 0x1p64) {
    count_skip(BochsFault::LargeDoubleToU64);
  } else {
    return bits;
  }
  return 0;
}

}  // namespace kirsch::core
