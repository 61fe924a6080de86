#include "cpu/cost/cpu_model.h"

#include "cpu/cost/bound.h"
#include "cpu/cost/leg_costs.h"
#include "cpu/cost/loop_traffic.h"
#include "cpu/cost/residences.h"
#include "cpu/cost/tile_traffic.h"

namespace kirsch::core {
namespace {

// Setting up the pointers and counters of a register tile, or of a call to a stage or a copy.
constexpr double tile_instructions = 4;
constexpr double call_cycles = 12;

class CpuModel final : public CostModel {
 public:
  using CostModel::CostModel;

  [[nodiscard]] Residences first_residences(const Schedule& schedule) const override {
    return residences_at_root(schedule, target());
  }

  double settle(const Spec& spec, const Residences& residences, const Expansion& expansion,
                std::span<Residences> inner) override {
    // A register tile's traffic is priced where it starts, so residences would only tell its parts apart.
    if (!is_additive(spec, expansion)) {
      for (std::size_t child = 0; child < inner.size(); ++child)
        inner[child].resize(expansion.children[child].spec.operand_count());
      return 0;
    }
    if (std::holds_alternative<Loop>(expansion.node))
      return settle_loop(spec, residences, expansion, formula_works_.of(spec.operation), target(), inner);
    if (const auto* pipeline = std::get_if<Pipeline>(&expansion.node); pipeline != nullptr && pipeline->legs)
      return settle_legs(residences, expansion, target(), inner);
    pass_on_residences(spec, residences, expansion, target(), inner);
    return expansion.children.size() > 1 && expansion.children.back().count > 0
               ? call_cycles * static_cast<double>(expansion.children.size())
               : 0;
  }

  double lower_bound(const Spec& spec, const Residences& residences,
                     const Commitments& commitments) override {
    if (spec.is_compose() || has_operand_in_registers(spec)) return 0;
    // Such an extent is priced as 2, and as less once it is merged with another.
    if (std::ranges::any_of(spec.run_time_sizes,
                            [](Size size) { return size.typical() != typical_extent(size); }))
      return 0;
    const double compute =
        least_arithmetic_cycles(spec, formula_works_.of(spec.operation), target(), commitments) +
        least_finishing_cycles(spec, target());
    return least_with_traffic(spec, residences, compute, target()) /
           (commitments.is_serial ? 1 : spec.threads);
  }

  [[nodiscard]] bool is_additive(const Spec& spec, const Expansion& expansion) const override {
    if (spec.is_compose()) return true;
    const auto* move = std::get_if<Move>(&expansion.node);
    return !has_operand_in_registers(spec) && (move == nullptr || move->action.level != register_level);
  }

 private:
  void price_work(const Spec& spec, const Residences& residences, const Expansion& expansion,
                  std::span<const Cost> children, Cost& cost) override {
    const FormulaWork& formula_work = formula_works_.of(spec.operation);
    const auto* move = std::get_if<Move>(&expansion.node);
    if (std::holds_alternative<Loop>(expansion.node)) {
      cost.work = loop_work(spec, expansion, children, target());
    } else if (move == nullptr) {
      cost.work = leaf_work(spec, formula_work, target());
    } else if (move->action.level == register_level) {
      cost.work = register_move_work(spec, move->action, expansion.children[0].spec, children[0].work,
                                     formula_work, target());
    } else {
      cost.work = children[0].work;
      cost.work.serial_cycles += expansion.children[1].count * children[1].value;
    }
    const bool starts_tile = move != nullptr && !has_operand_in_registers(spec);
    if (starts_tile) cost.work.scalar_instructions += tile_instructions;
    cost.value = cycles_of(cost.work, move != nullptr ? expansion.children[0].spec : spec, target());
    if (starts_tile)
      cost.value = with_traffic(spec, residences, move->action, vector_shape_of(expansion.children[0].spec),
                                cost.value, target());
  }

  FormulaWorks formula_works_;
};

}  // namespace

std::unique_ptr<CostModel> make_cpu_model(const Target& target) { return std::make_unique<CpuModel>(target); }

}  // namespace kirsch::core
