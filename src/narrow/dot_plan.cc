#include "narrow/dot_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/passes/align.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// In vector instructions: for a product without dots; to write and read back an element of a factor; to add
// an element to a factor's own sum; and to correct one result by such a sum.
constexpr double plain_instructions = 3;
constexpr double staging_instructions = 2;
constexpr double summing_instructions = 1;
constexpr double correcting_instructions = 1.5;
// A constant's sums are read with it, at each call.
constexpr double derived_sum_instructions = 1;
// To fetch a vector, for words that take more memory than the constant that they come from.
constexpr double fetching_instructions = 8;
// Bytes that are used this often are widened beforehand, and not each time that they are loaded.
constexpr double least_widened_reuse = 4;
// Fewer results are widened within their term, since a level of sums has to be stored and loaded.
constexpr i64 least_level_results = 4;

Range shifted(const WordPlan& side) {
  const auto shift = static_cast<Number>(side.shift);
  return {side.factor->range.low - shift, side.factor->range.high - shift};
}

// How many results of a dot add up within 16 bits. Each is two products.
i64 run_of(Range left, Range right) {
  const Range product =
      hull(range_of_integers(Op::Multiply, hull(left, {0, 0}), hull(right, {0, 0})), {-1, 1});
  return static_cast<i64>(std::min(INT16_MAX / (2 * product.high), INT16_MIN / (2 * product.low)));
}

// A constant stays as small as its source has it: four fields of 2 bits or two of 4 to a byte, or four of 6
// to three.
int field_bits_for(const Multiplicand& factor) {
  if (!factor.is_known || factor.source_bytes >= factor.elements * 0.9) return 8;
  const auto bits = static_cast<int>(std::bit_width(static_cast<u64>(factor.range.high - factor.range.low)));
  return std::clamp(bits + (bits % 2), 2, 8);
}

class DotPlanner {
 public:
  DotPlanner(const Stage& stage, const Tensors& tensors)
      : stage_(stage), tensors_(tensors), summed_(indices_of_level(stage, stage.formula.level_count() - 1)) {}

  void consider(const DotInstruction& instruction, const Multiplicands& left, const Multiplicands& right) {
    const DotInfo& dot = info_of(instruction.dot);
    for (const WordPlan& a : ways_into(left, dot.left)) {
      for (const WordPlan& b : ways_into(right, dot.right)) {
        DotPlan plan{instruction.dot, {a, b}};
        if (!complete(plan)) continue;
        const double cost = cost_of(plan, instruction);
        if (cost < least_cost_) std::tie(best_, least_cost_) = std::pair(std::move(plan), cost);
      }
    }
  }

  [[nodiscard]] const std::optional<DotPlan>& best() const { return best_; }

 private:
  [[nodiscard]] double reuse_of(const Multiplicand& factor) const {
    return point_count(stage_, ~u64{0}) / factor.elements;
  }

  [[nodiscard]] std::vector<WordPlan> ways_into(const Multiplicands& factors, DType type) const {
    std::vector<WordPlan> ways;
    for (const Multiplicand& factor : factors) {
      const auto low = static_cast<i64>(factor.range.low);
      const auto high = static_cast<i64>(factor.range.high);
      const int field_bits = bytes_of(type) == 1 ? field_bits_for(factor) : 8;
      // As it is; from zero, as fields must be; or around zero.
      for (const i64 shift : {i64{0}, low, low + ((high - low + 1) / 2)}) {
        WordPlan way{&factor, shift, type, WordPlan::Source::Direct, field_bits};
        const Range range = shifted(way);
        if (!range.fits(type) ||
            (field_bits < 8 && !range.is_within({0, std::ldexp(Number{1}, field_bits) - 1})))
          continue;
        const bool stays_bytes =
            factor.is_known || (factor.is_read && reuse_of(factor) < least_widened_reuse);
        if (bytes_of(type) == 2 && stays_bytes) way.element = integer_type_for(range, 1).value_or(type);
        if (bytes_of(way.element) == 2) way.field_bits = 16;
        ways.push_back(way);
      }
    }
    return ways;
  }

  // The summed indices that both factors have outside their windows, in the order of the memory that cannot
  // be chosen.
  [[nodiscard]] std::vector<int> groupable_indices(const DotPlan& plan) const {
    const Multiplicand& a = *plan.sides[0].factor;
    const Multiplicand& b = *plan.sides[1].factor;
    u64 set = summed_ & a.indices & b.indices;
    for (const Multiplicand* factor : {&a, &b}) {
      for (const Window& window : factor->windows) set &= ~indices_of(window);
    }
    const auto rank = [](const Multiplicand& factor) {
      return std::tuple(!factor.is_known, factor.is_read, factor.elements);
    };
    const Multiplicand& lead = rank(a) >= rank(b) ? a : b;
    std::vector<int> indices = indices_in(set);
    std::ranges::reverse(indices);
    std::ranges::stable_sort(indices, {}, [&](int index) {
      return std::abs(stride_along(lead.value.inputs[lead.largest_read], index, tensors_));
    });
    return indices;
  }

  [[nodiscard]] std::optional<Grouping> grouping_for(const DotPlan& plan) const {
    const std::vector<int> indices = groupable_indices(plan);
    if (indices.empty()) return std::nullopt;
    Grouping grouping{.part = i64{plan.words} * info_of(plan.dot).group()};
    for (const int index : indices) {
      const Size size = stage_.indices[index].size;
      grouping.top = index;
      if (index == indices.back() || !size.is_fixed() || size.fixed() >= grouping.part ||
          grouping.part % size.fixed() != 0)
        break;
      grouping.low.push_back(index);
      grouping.part /= size.fixed();
    }
    const Size size = stage_.indices[grouping.top].size;
    grouping.terms = ceil_div(size, grouping.part);
    grouping.is_ragged = size.divisor() % grouping.part != 0;
    return grouping;
  }

  // A blocked dimension needs its index whole.
  [[nodiscard]] bool is_blocked_along(const Multiplicand& factor, u64 indices) const {
    return std::ranges::any_of(factor.value.inputs, [&](const Use& use) {
      for (std::size_t d = 0; d < use.accesses.size(); ++d) {
        if (tensors_[use.tensor].layout[d].block != 0 && (indices_of(use.accesses[d].terms) & indices) != 0)
          return true;
      }
      return false;
    });
  }

  bool choose_source(const DotPlan& plan, WordPlan& side) const {
    const Multiplicand& factor = *side.factor;
    const Grouping& grouping = plan.grouping;
    const Use& read = factor.value.inputs[factor.largest_read];
    const int lowest = grouping.low.empty() ? grouping.top : grouping.low[0];
    const bool is_as_stored =
        factor.is_read && side.shift == 0 && bytes_of(tensors_[read.tensor].type) == bytes_of(side.element);
    const DType word = bytes_of(side.element) * info_of(plan.dot).group() == 4 ? DType::I32 : DType::I16;
    const auto is_unit = [&](int index) { return std::abs(stride_along(read, index, tensors_)) == 1; };
    if (factor.is_known) {
      side.source = WordPlan::Source::Assembled;
    } else if (is_as_stored && !grouping.is_ragged && in_words(read, stage_, grouping, word, 0, tensors_)) {
      side.source = WordPlan::Source::Direct;
    } else {
      const bool runs_across =
          !is_unit(lowest) && std::ranges::any_of(indices_in(factor.indices & ~grouping.indices()), is_unit);
      side.source = runs_across ? WordPlan::Source::Assembled : WordPlan::Source::Staged;
    }
    return !is_blocked_along(factor, grouping.indices()) ||
           (side.source == WordPlan::Source::Staged && !grouping.is_ragged);
  }

  [[nodiscard]] i64 results_in_run(const DotPlan& plan) const {
    return plan.narrow_terms * plan.words * static_cast<i64>(point_count(stage_, plan.run_indices));
  }

  void plan_runs(DotPlan& plan) const {
    const Size terms = plan.grouping.terms;
    plan.narrow_terms = std::min(plan.run / plan.words, std::abs(terms.divisor()));
    while (plan.narrow_terms > 1 && terms.divisor() % plan.narrow_terms != 0) --plan.narrow_terms;
    const std::vector<int> others = indices_in(summed_ & ~plan.grouping.indices());
    for (auto index = others.rbegin(); terms == plan.narrow_terms && index != others.rend(); ++index) {
      const Size size = stage_.indices[*index].size;
      if (!size.is_fixed() || size.fixed() > plan.run / results_in_run(plan)) break;
      plan.run_indices |= u64{1} << *index;
    }
    if (results_in_run(plan) < std::max<i64>(least_level_results, 2 * plan.words))
      plan.run_indices = plan.narrow_terms = 0;
  }

  // Returns whether the plan can be carried out.
  bool complete(DotPlan& plan) const {
    for (const WordPlan& side : plan.sides)
      plan.words = std::max(plan.words, side.field_bits >= 8 ? 1 : side.field_bits == 4 ? 2 : 4);
    if (info_of(plan.dot).sum == DType::I16) {
      plan.run = run_of(shifted(plan.sides[0]), shifted(plan.sides[1]));
      if (plan.run == 0) return false;
      if (plan.run >= 2 && plan.run < least_level_results) plan.words = std::max(plan.words, 2);
    }
    const std::optional<Grouping> grouping = grouping_for(plan);
    if (!grouping) return false;
    plan.grouping = *grouping;
    plan_runs(plan);
    return choose_source(plan, plan.sides[0]) && choose_source(plan, plan.sides[1]);
  }

  // For each product.
  [[nodiscard]] double cost_of(const DotPlan& plan, const DotInstruction& instruction) const {
    const Grouping& grouping = plan.grouping;
    const double filled = static_cast<double>(typical_extent(stage_.indices[grouping.top].size)) /
                          static_cast<double>(std::max<i64>(grouping.terms.typical(), 1) * grouping.part);
    const i64 unwidened =
        plan.narrow_terms > 0 ? results_in_run(plan) : std::clamp<i64>(plan.run, 1, plan.words);
    double cost = (instruction.instructions - 1 + (1 / static_cast<double>(unwidened))) /
                  info_of(plan.dot).group() / std::min(filled, 1.0);
    for (const int number : {0, 1}) {
      const WordPlan& side = plan.sides.at(number);
      const Multiplicand& factor = *side.factor;
      if (side.source != WordPlan::Source::Direct && !factor.is_known)
        cost += (staging_instructions + (grouping.is_ragged ? 1 : 0)) / reuse_of(factor);
      const double added_bytes = (side.field_bits / 8.0) - (factor.source_bytes / factor.elements);
      if (factor.is_known) cost += fetching_instructions * std::max(added_bytes, 0.0) / 4 / reuse_of(factor);
      if (!plan.sides.at(1 - number).has_offset()) continue;
      cost += (correcting_instructions + (factor.is_known ? derived_sum_instructions : 0)) /
              point_count(stage_, summed_);
      if (!factor.is_known)
        cost += summing_instructions * point_count(stage_, factor.indices | summed_) /
                point_count(stage_, ~u64{0});
    }
    return cost;
  }

  const Stage& stage_;
  const Tensors& tensors_;
  u64 summed_;
  std::optional<DotPlan> best_;
  double least_cost_ = plain_instructions;
};

}  // namespace

u64 Grouping::indices() const {
  u64 set = u64{1} << top;
  for (const int index : low) set |= u64{1} << index;
  return set;
}

std::optional<DotPlan> plan_dots(const Stage& stage, const std::array<Multiplicands, 2>& factors,
                                 std::span<const DotInstruction> instructions, const Tensors& tensors) {
  DotPlanner planner(stage, tensors);
  for (const DotInstruction& instruction : instructions) {
    planner.consider(instruction, factors[0], factors[1]);
    planner.consider(instruction, factors[1], factors[0]);
  }
  return planner.best();
}

std::optional<Use> in_words(Use use, const Stage& stage, const Grouping& grouping, DType type, int word,
                            const Tensors& tensors) {
  const TensorInfo& tensor = tensors[use.tensor];
  const int group = bytes_of(type) / bytes_of(tensor.type);
  const auto is_grouped = [&](const Access& access) {
    return (indices_of(access.terms) & grouping.indices()) != 0;
  };
  const auto d = static_cast<int>(std::ranges::find_if(use.accesses, is_grouped) - use.accesses.begin());
  if (std::ranges::count_if(use.accesses, is_grouped) != 1 || tensor.layout[d] != Axis{.stride = 1})
    return std::nullopt;
  for (int other = 0; other < std::ssize(use.accesses); ++other) {
    const Axis& axis = tensor.layout[other];
    // Even one position has a stride that counts, if a tile can start in the padding before it.
    const bool stays = tensor.shape[other] == 1 &&
                       (!use.fill || ends_of(use.accesses[other], extents_of(stage.indices)).are_within(1));
    const bool is_whole = other == d ? tensor.shape[d].divisor() % group == 0
                                     : stays || (axis.stride.divisor() % group == 0 &&
                                                 axis.block_stride.divisor() % group == 0);
    if (!is_whole) return std::nullopt;
  }
  Access& access = use.accesses[d];
  i64 weight = 1;
  for (const int index : grouping.low) {
    if (access.coefficient_of(index) != weight) return std::nullopt;
    weight *= stage.indices[index].size.fixed();
  }
  const Ends ends = ends_of(access, extents_of(stage.indices));
  const Size padding = ((grouping.terms * grouping.part) - stage.indices[grouping.top].size) * weight;
  const bool is_inside = Ends{ends.first, ends.last + padding}.are_within(tensor.shape[d]);
  if (access.coefficient_of(grouping.top) != weight || access.offset.divisor() % group != 0 ||
      ((use.fill || grouping.is_ragged) && !is_inside))
    return std::nullopt;
  Access counted{{}, floor_div(access.offset, group) + word};
  for (const Term& term : access.terms) {
    if (std::ranges::count(grouping.low, term.index) != 0 ||
        (stage.indices[term.index].size == 1 && term.index != grouping.top))
      continue;
    const i64 step = term.index == grouping.top ? term.coefficient * grouping.part : term.coefficient;
    if (step % group != 0 || !stage.indices[term.index].is_reduction) return std::nullopt;
    counted.terms.push_back({term.index, step / group});
  }
  access = counted;
  use.words = {d, type};
  for (int bits = 8 * bytes_of(tensor.type); use.fill && bits < 8 * bytes_of(type); bits *= 2)
    *use.fill |= *use.fill << bits;
  return use;
}

}  // namespace kirsch::core
