#include "impl/run_time_cuts.h"

#include <bit>
#include <numeric>

#include "ir/arithmetic.h"

namespace kirsch::core {
namespace {

using ScalarKind = ir::Arithmetic::Kind;

ir::Scalar number(i64 value) { return {{}, value}; }

ir::Scalar calculate_numbers(ScalarKind kind, ir::Scalar a, ir::Scalar b) {
  return number(ir::calculate(kind, a.constant, b.constant));
}

bool is_balanced(const Loop& loop, const Cut& cut) {
  return loop.action.is_balanced && cut.unit == 1 && cut.size <= most_balanced_size;
}

// Blocks and shares keep to whole lines, vectors and panels, as far as the size that was asked for does.
i64 unit_of(const Spec& spec, IndexSize cut, const Target& target) {
  i64 unit = cut.index == spec.lanes_index ? spec.lanes : 1;
  for (int operand = 0; operand < spec.operand_count(); ++operand) {
    const Operand& info = spec.operand(operand);
    if (info.role != Role::Counter && offset_along(spec, operand, cut.index, 1) == 1)
      unit = std::lcm<i64>(unit, std::max(target.line / bytes_of(info.type), 1));
  }
  return std::gcd(unit, cut.size);
}

i64 common_panel(const Spec& spec, int index) {
  i64 panel = 1;
  for (int operand = 0; operand < spec.operand_count(); ++operand)
    panel = std::lcm(panel, std::max<i64>(block_along(spec, operand, index), 1));
  return panel;
}

class CutMaker {
 public:
  CutMaker(const Spec& spec, const Cut& cut, int symbol, Loop& loop)
      : extent_(spec.extent(cut.index)),
        typical_(spec.sizes[cut.index]),
        least_part_(spec.operation->is_reduction(cut.index) ? 0 : 1),
        least_(std::max(extent_.least(), least_part_)),
        cut_(cut),
        symbol_(symbol),
        loop_(loop) {}

  void add_blocks() {
    const i64 count = ceil_div(typical_, cut_.size);
    const i64 least_of_two = std::max<i64>(((cut_.size + 1) / 2) - cut_.unit + 1, 1);
    add(count, round_up(ceil_div(typical_, count), cut_.unit), std::min(least_, least_of_two), cut_.size);
  }

  void add_shares() {
    const i64 count = ceil_div(typical_, cut_.size);
    const auto share = [&](i64 extent) { return round_up(ceil_div(extent, count), cut_.unit); };
    const i64 least = std::max((least_ / count) - ((count - 1) * cut_.unit), least_part_);
    // Most extents do not share out evenly, though a typical one may.
    add(count, share(typical_ + 1), least, extent_.most() > no_bound / 2 ? no_bound : share(extent_.most()));
  }

  void add_ladder() {
    const i64 most = extent_.most();
    if (cut_.unit > 1) {
      if (cut_.size <= most) loop_.runs.push_back({0, cut_.size});
      for (i64 end = cut_.size; end > 0; end -= cut_.unit) {
        const i64 first = end - cut_.unit + 1;
        const i64 last = std::min({end, cut_.size - 1, most});
        const bool is_reached = first <= last && (most >= cut_.size || last >= least_);
        const i64 rest = typical_ % cut_.size;
        if (is_reached) add(0, first <= rest && rest <= last ? rest : last, first, last);
      }
    } else {
      const i64 smallest = is_balanced(loop_, cut_) ? smallest_balanced(extent_, cut_.size) : 1;
      for (i64 size = cut_.size; size >= smallest; size = next_rung(size)) {
        if (size <= most) loop_.runs.push_back({0, size});
      }
    }
  }

 private:
  void add(i64 count, i64 typical, i64 least, i64 most) {
    most = std::min(most, extent_.most());
    least = std::min(least, most);
    const Size size = Size::of({symbol_, std::clamp(std::min(typical, typical_), least, most), least, most});
    loop_.runs.push_back(
        {.count = count, .size = typical_extent(size), .run_time_size = size.is_fixed() ? 0 : size});
  }

  [[nodiscard]] i64 next_rung(i64 size) const {
    return cut_.size <= most_even_rungs || is_balanced(loop_, cut_)
               ? size - 1
               : static_cast<i64>(std::bit_floor<u64>(size - 1));
  }

  Size extent_;
  i64 typical_;
  i64 least_part_;  // An empty tile is skipped, but for a reduction's, which must still be finished.
  i64 least_;
  Cut cut_;
  int symbol_;
  Loop& loop_;
};

}  // namespace

// Tiles are smallest at the least extent, or where that has just grown by a tile.
i64 smallest_balanced(Size extent, i64 size) {
  const i64 least = std::max<i64>(extent.least(), 1);
  const i64 tiles = ceil_div(least, size);
  return std::min(least / tiles, ((tiles * size) + 1) / (tiles + 1));
}

Cut::Kind kind_of_cut(const Spec& spec, const LoopAction& action, int index) {
  const Size extent = spec.extent(index);
  if (extent.is_fixed() || (index == spec.lanes_index && has_fixed_vectors(extent, spec.lanes)))
    return Cut::Kind::Fixed;
  if (action.is_parallel) return Cut::Kind::Shares;
  // Outside its accumulators, a reduction's first and last parts are special, and it may have no terms.
  if (spec.operation->is_reduction(index))
    return spec.accumulators > 0 ? Cut::Kind::Ladder : Cut::Kind::Blocks;
  const bool is_single = std::ranges::count(action.sizes, IndexSize{index, 1}) != 0;
  return action.is_ladder || is_single || has_operand_in_registers(spec) ? Cut::Kind::Ladder
                                                                         : Cut::Kind::Blocks;
}

void add_run_time_cut(const Spec& spec, IndexSize wanted, const Target& target, SymbolSet& taken,
                      Loop& loop) {
  const int index = wanted.index;
  // The index's own symbol can serve again, which makes more sub-problems equal.
  Spec others = spec;
  others.set_extent(index, 1);
  const int symbol =
      std::countr_one(taken | symbols_of(others) | ((SymbolSet{1} << max_program_symbols) - 1));
  if (symbol == max_symbols)
    refuse("loops over run-time sizes may nest at most {} deep", max_symbols - max_program_symbols);
  taken |= SymbolSet{1} << symbol;

  Cut cut{index, static_cast<int>(loop.runs.size()), 0, kind_of_cut(spec, loop.action, index), wanted.size};
  if (cut.kind == Cut::Kind::Ladder) {
    cut.unit = index == spec.lanes_index           ? spec.lanes
               : index == loop.action.masked.index ? loop.action.masked.size
                                                   : 1;
    CutMaker(spec, cut, symbol, loop).add_ladder();
  } else if (cut.kind == Cut::Kind::Blocks) {
    cut.unit = std::lcm(unit_of(spec, wanted, target), std::gcd(common_panel(spec, index), cut.size));
    CutMaker(spec, cut, symbol, loop).add_blocks();
  } else {
    cut.unit = std::lcm(unit_of(spec, wanted, target), common_panel(spec, index));
    CutMaker(spec, cut, symbol, loop).add_shares();
  }
  cut.run_count = static_cast<int>(loop.runs.size()) - cut.first_run;
  loop.cuts.push_back(cut);
  if (cut.kind != Cut::Kind::Ladder) return;
  Run* run = &loop.runs[cut.first_run];
  for (const Rung& rung : rungs_of(loop, cut, number(spec.sizes[index]), calculate_numbers))
    (run++)->count = rung.count.constant;
}

SmallVector<Rung, 8> rungs_of(const Loop& loop, const Cut& cut, ir::Scalar extent,
                              const Calculator& calculate) {
  const auto times = [&](ir::Scalar count, i64 size) {
    return calculate(ScalarKind::Multiply, count, number(size));
  };
  const auto units_in = [&](ir::Scalar length, i64 size) {
    return calculate(ScalarKind::Divide, calculate(ScalarKind::Add, length, number(size - 1)), number(size));
  };
  SmallVector<Rung, 8> rungs;
  ir::Scalar rest = extent;
  ir::Scalar origin;
  ir::Scalar tiles = is_balanced(loop, cut) ? units_in(extent, cut.size) : ir::Scalar{};
  for (const Run& run : loop.runs_of(cut)) {
    if (cut.unit > 1 && run.extent() != cut.size) {
      rungs.push_back({calculate(ScalarKind::Equal, units_in(rest, cut.unit),
                                 number(ceil_div(run.extent().most(), cut.unit))),
                       origin, rest});
      continue;
    }
    if (!is_balanced(loop, cut) && !can_repeat(loop, cut, run) && cut.size <= most_even_rungs) {
      rungs.push_back({calculate(ScalarKind::Equal, rest, number(run.size)), origin, number(run.size)});
      continue;
    }
    ir::Scalar count;
    if (is_balanced(loop, cut)) {
      // As few of this size as leave no more than the smaller ones can take.
      const ir::Scalar excess = calculate(ScalarKind::Subtract, rest, times(tiles, run.size - 1));
      count = calculate(ScalarKind::Subtract, excess, calculate(ScalarKind::Minimum, excess, number(0)));
      tiles = calculate(ScalarKind::Subtract, tiles, count);
    } else {
      count = calculate(ScalarKind::Divide, rest, number(run.size));
    }
    rungs.push_back({count, origin, number(run.size)});
    if (&run == &loop.runs_of(cut).back()) break;
    origin = calculate(ScalarKind::Add, origin, times(count, run.size));
    rest = calculate(ScalarKind::Subtract, extent, origin);
  }
  return rungs;
}

bool can_repeat(const Loop& loop, const Cut& cut, const Run& run) {
  return run.extent() == cut.size || (is_balanced(loop, cut) && 2 * run.size >= cut.size);
}

ir::Scalar next_block(const Cut& cut, ir::Scalar rest, const Calculator& calculate) {
  if (cut.unit == cut.size) return calculate(ScalarKind::Minimum, rest, number(cut.size));
  const ir::Scalar pairs = calculate(
      ScalarKind::Divide, calculate(ScalarKind::Add, rest, number((2 * cut.unit) - 1)), number(2 * cut.unit));
  const ir::Scalar half = calculate(
      ScalarKind::Minimum, calculate(ScalarKind::Multiply, pairs, number(cut.unit)), number(cut.size));
  const ir::Scalar is_last = calculate(ScalarKind::Less, rest, number(cut.size + 1));
  return calculate(ScalarKind::Add, half,
                   calculate(ScalarKind::Multiply, is_last, calculate(ScalarKind::Subtract, rest, half)));
}

Size full_share(const Loop& loop, const Cut& cut, Size extent) {
  return round_up(ceil_div(extent, loop.runs_of(cut)[0].count), cut.unit);
}

}  // namespace kirsch::core
