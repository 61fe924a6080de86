// A toy target's space: moves (inputs in order, then the output), then tiles, then splits. A Compose is
// run as a pipeline, with its intermediates at any level, or tiled first.
#include "toy/toy_space.h"

#include <cmath>

#include "impl/legality.h"

namespace kirsch::core {
namespace {

// The space grows as the product of the extents' choices, so large problems are refused at once.
constexpr double most_toy_choices = 40000;

class ToySpace final : public SearchSpace {
 public:
  ToySpace(const Target& target, SearchOptions::TileSizes sizes) : target_(target), sizes_(sizes) {}

  void choices(const State& state, std::vector<Choice>& choices) override {
    const Spec& spec = state.spec;
    check_size(spec);
    if (spec.is_compose() && has_recurrence(spec.operation->composition->graph))
      return choices.push_back({SweepAction{SweepAction::Kind::Recur}});
    if (spec.is_compose()) {
      for (int level = 0; level <= target_.last_level(); ++level)
        choices.push_back({PipelineAction{.level = level}});
    } else {
      add_moves(spec, choices);
    }
    add_loops(spec, ~spec.operation->reduction_indices, 0, {}, choices);
    add_loops(spec, spec.operation->reduction_indices, 0, {}, choices);
  }

  // More room than all the operands take is of no use.
  void normalize(State& state) const override {
    const Spec& spec = state.spec;
    for (int level = 0; level < target_.last_level() && !spec.is_compose(); ++level) {
      double needed = 0;
      for (int number = 0; number < spec.operand_count(); ++number) {
        double elements = spec.placements[number].level > level ? 1 : 0;
        for (const Access& access : spec.operand(number).accesses)
          elements *= static_cast<double>(span_of(access, spec.sizes).extent());
        needed += elements;
      }
      if (needed < static_cast<double>(state.limits.at(level)))
        state.limits.at(level) = static_cast<i64>(needed);
    }
  }

  // A leaf, the loops down to it, and a move for each kind of operand that needs one.
  [[nodiscard]] i64 least_nodes(const Spec& spec) const override {
    if (spec.is_compose()) return 1;
    i64 nodes = volume_of(spec, ~spec.operation->reduction_indices) > 1 ? 2 : 1;
    if (volume_of(spec, spec.operation->reduction_indices & ~sliding_indices(*spec.operation)) > 1) ++nodes;
    for (int number = 0; number <= spec.operation->input_count; ++number) {
      if ((spec.operand(number).is_in_term || spec.operand(number).is_output()) &&
          !spec.is_in_registers(number))
        ++nodes;
    }
    return nodes;
  }

 private:
  [[nodiscard]] bool is_every_size() const { return sizes_ == SearchOptions::TileSizes::All; }

  void check_size(const Spec& spec) const {
    double count = 1;
    for (const i64 size : spec.sizes)
      count *= is_every_size() ? static_cast<double>(size) : 65 - __builtin_clzll(size);
    // Each further level multiplies the places that operands can be in.
    const double most = most_toy_choices / std::pow(8, target_.last_level() - 1);
    if (count > most || spec.operand_count() > 12) {
      refuse(
          "this program has {:.0f} tile shapes and {} operands, and the search of this toy target takes at "
          "most {:.0f} and 12; {}",
          count, spec.operand_count(), most,
          is_every_size() ? "use power-of-two tile sizes" : "use a CPU target");
    }
  }

  static void add_moves(const Spec& spec, std::vector<Choice>& choices) {
    for (int number = 0; number < spec.operand_count(); ++number) {
      const Operand& operand = spec.operand(number);
      const bool needs_move = operand.is_output()
                                  ? number == spec.operation->input_count || !spec.has_reduction()
                                  : operand.is_in_term;
      for (int level = 0; needs_move && level < spec.placements[number].level; ++level) {
        choices.push_back({MoveAction{.operand = number, .level = level}});
      }
    }
  }

  // Every combination of sizes for `indices` from `index` on, the smallest first.
  void add_loops(const Spec& spec, IndexSet indices, int index, LoopAction loop,
                 std::vector<Choice>& choices) const {
    if (index == spec.index_count()) {
      if (!loop.sizes.empty()) choices.push_back({std::move(loop)});
      return;
    }
    for (i64 size = 1; contains(indices, index) && size < spec.sizes[index];
         size = is_every_size() ? size + 1 : size * 2) {
      LoopAction cut = loop;
      cut.sizes.push_back({index, size});
      add_loops(spec, indices, index + 1, std::move(cut), choices);
    }
    add_loops(spec, indices, index + 1, std::move(loop), choices);
  }

  const Target& target_;
  SearchOptions::TileSizes sizes_;
};

}  // namespace

std::unique_ptr<SearchSpace> make_toy_space(const Target& target, SearchOptions::TileSizes sizes) {
  return std::make_unique<ToySpace>(target, sizes);
}

}  // namespace kirsch::core
