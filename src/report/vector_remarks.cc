#include "report/remark_rules.h"

namespace kirsch::core {
namespace {

// A tile's remainder may fill few lanes. That is a statement's trouble only if it takes this much of its
// cycles.
constexpr double least_narrow_part = 0.5;

// The places that compute one statement.
class VectorRemarker {
 public:
  VectorRemarker(const Target& target, std::vector<const StageEffort*> stages, TensorsByName& tensors,
                 std::vector<Remark>& remarks)
      : target_(target),
        stages_(std::move(stages)),
        tensors_(tensors),
        name_(stages_[0]->statements[0]),
        remarks_(remarks) {
    for (const StageEffort* stage : stages_) cycles_ += stage->cycles;
  }

  void remark() {
    remark_on_scalars();
    remark_on_few_lanes();
    remark_on_wide_lanes();
    for (const auto kind :
         {AccessPlan::Kind::Picked, AccessPlan::Kind::Strided, AccessPlan::Kind::Transposed})
      remark_on_accesses(kind);
    remark_on_spills();
  }

 private:
  // Some of the tiles, and the costliest of them.
  struct Found {
    double cycles = 0;
    const StageEffort* stage = nullptr;
    const TileEffort* tile = nullptr;
  };

  // Nothing, unless they are `least_part` of the statement's cycles.
  template <class Test>
  [[nodiscard]] std::optional<Found> find_tiles(double least_part, const Test& test) const {
    Found found;
    for (const StageEffort* stage : stages_) {
      for (const TileEffort& tile : stage->tiles) {
        if (!test(*stage, tile)) continue;
        found.cycles += tile.cycles;
        if (found.tile == nullptr || tile.cycles > found.tile->cycles) found = {found.cycles, stage, &tile};
      }
    }
    return found.tile != nullptr && found.cycles >= least_part * cycles_ ? std::optional(found)
                                                                         : std::nullopt;
  }

  [[nodiscard]] int native_lanes(const TileEffort& tile) const {
    return vector_bytes_of(target_.isa) / tile.lane_bytes;
  }

  static std::vector<std::string> operands_of(const StageEffort& stage) {
    std::vector<std::string> tensors = stage.touches.reads;
    for (const Touches::Write& write : stage.touches.writes) tensors.push_back(write.tensor);
    return tensors;
  }

  void remark_on_scalars() {
    const auto found = find_tiles(
        least_narrow_part, [](const StageEffort&, const TileEffort& tile) { return tile.index.empty(); });
    if (!found) return;
    const StageEffort& stage = *found->stage;
    const Stage* written = tensors_[name_].stage;
    Remark remark{name_, found->cycles, fmt::format("'{}' runs as scalars", name_)};
    std::vector<std::string> gathered;
    for (int number = 0; number < stage.spec.operand_count(); ++number) {
      if (stage.spec.operand(number).is_gathered)
        add_name(gathered, tensor_of_operand(stage.names.operands[number]));
    }
    if (stage.is_scatter) {
      remark.text += ": it is a scatter, and each term goes to the result that its data picks";
    } else if (stage.is_step && volume_of(stage.spec) == 1 && written != nullptr &&
               !written->orders.empty()) {
      remark.text += fmt::format(": each step along {} needs an earlier one",
                                 written->indices[written->orders.back().index].name);
      if (written->orders.size() == written->indices.size())
        remark.advice = "If there are several series, give them a last index, and they share vectors";
    } else if (!gathered.empty()) {
      remark.text += fmt::format(", and gathers {}", list_quoted(gathered));
    } else {
      remark.misplaced = operands_of(stage);
    }
    remarks_.push_back(std::move(remark));
  }

  void remark_on_few_lanes() {
    const auto found = find_tiles(least_narrow_part, [&](const StageEffort&, const TileEffort& tile) {
      return !tile.index.empty() && 2 * tile.lanes < native_lanes(tile);
    });
    if (!found) return;
    const TileEffort& tile = *found->tile;
    remarks_.push_back({.statement = name_,
                        .cycles = found->cycles,
                        .text = fmt::format("'{}' fills {:.0f} of {} lanes, along {}", name_, tile.lanes,
                                            native_lanes(tile), tile.index),
                        .misplaced = operands_of(*found->stage)});
  }

  // As in NumPy, an integer of 32 bits takes a formula to f64 unasked.
  void remark_on_wide_lanes() {
    const auto found = find_tiles(least_narrow_part, [](const StageEffort& stage, const TileEffort& tile) {
      const Operation& operation = *stage.spec.operation;
      const std::vector<FormulaNode>& nodes = operation.formula.nodes;
      const auto is_promotion = [&](const FormulaNode& node) {
        return node.op == Op::Convert && node.type == DType::F64 && is_integer(nodes[node.arguments[0]].type);
      };
      return !tile.index.empty() && std::ranges::any_of(nodes, is_promotion) &&
             std::ranges::none_of(operation.operands, [](const Operand& operand) {
               return operand.is_gathered || (operand.has_traffic() && bytes_of(operand.type) == 8);
             });
    });
    if (!found) return;
    remarks_.push_back({name_, found->cycles,
                        fmt::format("'{}' converts integers to f64, which halves its lanes", name_),
                        "If f32 is exact enough, convert them with f32(...) first"});
  }

  void remark_on_accesses(AccessPlan::Kind kind) {
    std::vector<std::string> tensors;
    const ScatteredAccess* costliest = nullptr;
    double moving_cycles = 0;
    double cycles = 0;
    for (const StageEffort* stage : stages_) {
      const double before = moving_cycles;
      for (const ScatteredAccess& access : stage->accesses) {
        if (access.kind != kind) continue;
        add_name(tensors, access.tensor);
        moving_cycles += access.moving_cycles;
        if (costliest == nullptr || access.moving_cycles > costliest->moving_cycles) costliest = &access;
      }
      if (moving_cycles > before) cycles += stage->cycles;
    }
    if (costliest == nullptr || moving_cycles < least_remarked_part * cycles) return;
    Remark remark{name_, cycles};
    if (kind == AccessPlan::Kind::Picked) {
      remark.text = fmt::format("'{}' gathers {} lane by lane: the subscript changes along {}", name_,
                                list_quoted(tensors), costliest->index);
    } else if (kind == AccessPlan::Kind::Strided) {
      const TensorInfo* tensor = tensors_[costliest->tensor].info;
      const Size step = maximum(costliest->step, -costliest->step);
      remark.text =
          fmt::format("{} lane by lane: along {}, its elements are {} apart",
                      costliest->tensor == name_
                          ? fmt::format("'{}' is {}", name_, costliest->is_output ? "written" : "read")
                          : fmt::format("'{}' {} '{}'", name_, costliest->is_output ? "writes" : "reads",
                                        costliest->tensor),
                      costliest->index, tensor != nullptr && tensor->is_complex ? floor_div(step, 2) : step);
      remark.misplaced = tensors;
    } else {
      remark.text = tensors == std::vector{name_}
                        ? fmt::format("'{}' is transposed in registers", name_)
                        : fmt::format("'{}' transposes {} in registers", name_, list_quoted(tensors));
      remark.misplaced = tensors;
      remark.needs_advice = true;
    }
    remarks_.push_back(std::move(remark));
  }

  void remark_on_spills() {
    const auto found = find_tiles(least_remarked_part, [](const StageEffort&, const TileEffort& tile) {
      return tile.spill_share >= least_remarked_part;
    });
    if (!found) return;
    remarks_.push_back({name_, found->cycles,
                        fmt::format("'{}' spills to the stack: it needs more than the {} vector registers",
                                    name_, vector_registers_of(target_.isa))});
  }

  const Target& target_;
  std::vector<const StageEffort*> stages_;
  TensorsByName& tensors_;
  std::string name_;
  std::vector<Remark>& remarks_;
  double cycles_ = 0;
};

}  // namespace

void remark_on_vectors(const Schedule& schedule, const Effort& effort, std::vector<Remark>& remarks) {
  std::map<std::string_view, std::vector<const StageEffort*>> stages;
  for (const StageEffort& stage : effort.stages) stages[stage.statements[0]].push_back(&stage);
  auto tensors = tensors_by_name(*schedule.graph);
  for (auto& [name, places] : stages)
    VectorRemarker(*schedule.target, std::move(places), tensors, remarks).remark();
}

}  // namespace kirsch::core
