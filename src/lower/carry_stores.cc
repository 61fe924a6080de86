#include "lower/carry_stores.h"

#include <algorithm>
#include <map>

#include "base/match.h"
#include "ir/fields.h"

namespace kirsch::core {
namespace {

// The memory that a load or a store touches, and how it lies in a vector.
struct Cell {
  int base = -1;
  i64 displacement = 0;
  i64 stride_bytes = 0;  // 0 for one element in lane 0.
  i64 count = 1;
  DType type = DType::F32;
  int lanes = 0;

  auto operator<=>(const Cell&) const = default;
  [[nodiscard]] bool overlaps(const Cell& other) const {
    for (i64 lane = 0; base == other.base && lane < count; ++lane) {
      for (i64 other_lane = 0; other_lane < other.count; ++other_lane) {
        const i64 gap =
            other.displacement + (other_lane * other.stride_bytes) - displacement - (lane * stride_bytes);
        if (gap < bytes_of(type) && -gap < bytes_of(other.type)) return true;
      }
    }
    return false;
  }
};

class StoreCarrier {
 public:
  explicit StoreCarrier(ir::Function& function) : function_(function) {}

  ir::Block run(ir::Block& body) {
    if (!std::ranges::all_of(body, [&](const ir::Statement& statement) { return survey(statement); }))
      return {};
    const std::map<Cell, const ir::Statement*> at_end = std::exchange(stored_, {});
    written_.clear();
    for (const ir::Statement& statement : body) {
      if (const std::optional<Cell> cell = cell_of(statement); cell && is_store(statement)) {
        note_store(*cell, statement);
      } else if (cell) {
        find_source(*cell, statement, at_end);
      }
    }
    rewrite(body);
    return std::move(before_);
  }

 private:
  static bool is_store(const ir::Statement& statement) {
    return std::holds_alternative<ir::Store>(statement.node) ||
           std::holds_alternative<ir::ScalarStore>(statement.node);
  }
  static ir::Vec vector_of(const ir::Statement& statement) {
    return match(
        statement.node, [](const ir::Load& node) { return node.result; },
        [](const ir::ScalarLoad& node) { return node.result; },
        [](const ir::Store& node) { return node.value; },
        [](const ir::ScalarStore& node) { return node.value; }, [](const auto&) { return ir::Vec{}; });
  }

  [[nodiscard]] std::optional<Cell> cell_of(const ir::Statement& statement) const {
    const auto cell = [&](const ir::Address& address, i64 stride_bytes,
                          const ir::Lanes& lanes) -> std::optional<Cell> {
      const ir::VectorInfo info = function_.vectors[vector_of(statement).id];
      if (lanes.first != 0 || lanes.end.reg.id >= 0) return std::nullopt;
      return Cell{address.base.id, address.displacement, stride_bytes, lanes.end.constant, info.type,
                  info.lanes};
    };
    return match(
        statement.node,
        [&](const ir::Load& node) { return cell(node.address, node.stride_bytes, node.lanes); },
        [&](const ir::Store& node) { return cell(node.address, node.stride_bytes, node.lanes); },
        [&](const ir::ScalarLoad& node) { return cell(node.address, 0, {0, {{}, 1}}); },
        [&](const ir::ScalarStore& node) { return cell(node.address, 0, {0, {{}, 1}}); },
        [](const auto&) { return std::optional<Cell>(); });
  }

  // Notes how registers move, and what the body leaves in memory. False if it is not straight.
  bool survey(const ir::Statement& statement) {
    if (is_store(statement)) {
      const std::optional<Cell> cell = cell_of(statement);
      if (cell) note_store(*cell, statement);
      return cell.has_value();
    }
    return match(
        statement.node,
        [&](const ir::Arithmetic& node) {
          const bool is_step = node.kind == ir::Arithmetic::Kind::Add && node.a.reg == node.result &&
                               node.b.reg.id < 0 && !steps_.contains(node.result.id);
          steps_[node.result.id] = is_step ? std::optional(node.a.constant + node.b.constant) : std::nullopt;
          return true;
        },
        [&](const ir::LoadInteger& node) { return steps_[node.result.id].reset(), true; },
        [&](const ir::FirstLane& node) { return steps_[node.result.id].reset(), true; },
        [](const ir::Loop&) { return false; }, [](const ir::If&) { return false; },
        [](const ir::Call&) { return false; }, [](const ir::Parallel&) { return false; },
        [](const ir::StoreInterleaved&) { return false; }, [](const auto&) { return true; });
  }

  void note_store(const Cell& cell, const ir::Statement& statement) {
    std::erase_if(stored_, [&](const auto& entry) { return entry.first.overlaps(cell); });
    stored_[cell] = &statement;
    written_.push_back(cell);
  }

  void find_source(const Cell& cell, const ir::Statement& load,
                   const std::map<Cell, const ir::Statement*>& at_end) {
    if (const auto store = stored_.find(cell); store != stored_.end()) {
      replacements_[&load] = held_for(*store->second);
      return;
    }
    if (std::ranges::any_of(written_, [&](const Cell& other) { return other.overlaps(cell); })) return;
    const auto step = steps_.find(cell.base);
    if (step != steps_.end() && !step->second) return;
    Cell earlier = cell;
    earlier.displacement += step == steps_.end() ? 0 : *step->second;
    const auto store = at_end.find(earlier);
    if (store == at_end.end()) return;
    const auto [carried, is_new] = carried_.try_emplace(store->second);
    if (is_new) {
      held_for(*store->second);
      carried->second = like(vector_of(load));
      before_.push_back(load);
      before_.push_back({ir::Compute{carried->second, Op::Convert, {vector_of(load)}}});
    }
    replacements_[&load] = carried->second;
  }

  ir::Vec like(ir::Vec vector) {
    function_.vectors.push_back({function_.vectors[vector.id].type, function_.vectors[vector.id].lanes});
    return {static_cast<int>(function_.vectors.size()) - 1};
  }

  // The stored vector itself may be assigned again.
  ir::Vec held_for(const ir::Statement& store) {
    const auto [held, is_new] = held_.try_emplace(&store);
    if (is_new) held->second = like(vector_of(store));
    return held->second;
  }

  void rewrite(ir::Block& body) {
    ir::Block rewritten;
    ir::Block handovers;
    for (const ir::Statement& statement : body) {
      const auto replacement = replacements_.find(&statement);
      rewritten.push_back(
          replacement == replacements_.end()
              ? statement
              : ir::Statement{ir::Compute{vector_of(statement), Op::Convert, {replacement->second}}});
      if (const auto held = held_.find(&statement); held != held_.end())
        rewritten.push_back({ir::Compute{held->second, Op::Convert, {vector_of(statement)}}});
      if (const auto carried = carried_.find(&statement); carried != carried_.end())
        handovers.push_back({ir::Compute{carried->second, Op::Convert, {held_.at(&statement)}}});
    }
    rewritten.insert(rewritten.end(), handovers.begin(), handovers.end());
    body = std::move(rewritten);
  }

  ir::Function& function_;
  std::map<int, std::optional<i64>>
      steps_;  // For each register that is assigned: what is added, if it is known.
  std::map<Cell, const ir::Statement*> stored_;
  std::vector<Cell> written_;
  std::map<const ir::Statement*, ir::Vec> replacements_;
  std::map<const ir::Statement*, ir::Vec> held_;
  std::map<const ir::Statement*, ir::Vec> carried_;
  ir::Block before_;
};

}  // namespace

ir::Block carry_stores(ir::Block& body, ir::Function& function) { return StoreCarrier(function).run(body); }

}  // namespace kirsch::core
