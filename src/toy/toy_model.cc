// Only moves cost: 10 * c * major * ceil(minor / line), with the source level's c.
#include "toy/toy_model.h"

namespace kirsch::core {
namespace {

class ToyModel final : public CostModel {
 public:
  using CostModel::CostModel;

  [[nodiscard]] Residences first_residences(const Schedule& /*schedule*/) const override { return {}; }

  double settle(const Spec& spec, const Residences& /*residences*/, const Expansion& expansion,
                std::span<Residences> /*inner*/) override {
    const auto* move = std::get_if<Move>(&expansion.node);
    double cost = 0;
    for (int number = 0; move != nullptr && number < spec.operand_count(); ++number) {
      if (moves_operand(spec, move->action, number))
        cost += move_cost(spec, number, spec.placements[number].level);
    }
    return cost;
  }

  // Every operand that is not in registers must still leave its level, whole or in tiles. Tiles can pass
  // over the gaps of a strided window, so those operands are left out.
  double lower_bound(const Spec& spec, const Residences& /*residences*/,
                     const Commitments& /*commitments*/) override {
    double bound = 0;
    for (int number = 0; !spec.is_compose() && number < spec.operand_count(); ++number) {
      const Operand& operand = spec.operand(number);
      IndexSet seen = 0;
      bool is_dense = operand.is_in_term || (operand.is_output() && number == spec.operation->input_count);
      for (const Access& access : operand.accesses) {
        for (const Term& term : access.terms) {
          is_dense &= term.coefficient == 1 && !contains(seen, term.index);
          seen |= index_bit(term.index);
        }
      }
      if (is_dense && !spec.is_in_registers(number))
        bound += move_cost(spec, number, spec.placements[number].level);
    }
    return bound;
  }

  [[nodiscard]] bool is_additive(const Spec& /*spec*/, const Expansion& /*expansion*/) const override {
    return true;
  }

 private:
  void price_work(const Spec& /*spec*/, const Residences& /*residences*/, const Expansion& /*expansion*/,
                  std::span<const Cost> /*children*/, Cost& /*cost*/) override {
    KIRSCH_UNREACHABLE();
  }

  [[nodiscard]] double move_cost(const Spec& spec, int operand, int level) const {
    if (spec.operand(operand).role == Role::Counter) return 0;
    const Sizes shape = shape_of(spec, operand);
    const std::span<const Axis> axes = spec.axes_of(operand);
    std::size_t minor = 0;
    for (std::size_t d = 0; d < axes.size(); ++d) {
      if (std::abs(axes[d].stride.typical()) <= std::abs(axes[minor].stride.typical())) minor = d;
    }
    double lines = 1;
    for (std::size_t d = 0; d < shape.size(); ++d)
      lines *= static_cast<double>(d == minor ? ceil_div(shape[d], target().line) : shape[d]);
    return 10 * target().levels[level].line_cost * lines;
  }
};

}  // namespace

std::unique_ptr<CostModel> make_toy_model(const Target& target) { return std::make_unique<ToyModel>(target); }

}  // namespace kirsch::core
