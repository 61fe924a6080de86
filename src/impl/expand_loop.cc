#include "impl/buffer_layout.h"
#include "impl/expand.h"
#include "impl/run_time_cuts.h"
#include "impl/unrolling.h"
#include "spec/buffering.h"
#include "target/thread_speeds.h"

namespace kirsch::core {
namespace {

// Past this many bodies, compiling would take minutes.
constexpr i64 max_loop_bodies = 100000;

// The overhangs of one tile, each capped at its extent. Along a run, every entry only rises or only falls.
SmallVector<i64, 8> border_signature(const Spec& spec, int index, i64 origin, i64 size) {
  SmallVector<i64, 8> signature;
  const i64 dropped_after = spec.sizes[index] - origin - size;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    for (std::size_t d = 0; operand.fill && d < operand.accesses.size(); ++d) {
      const i64 coefficient = operand.accesses[d].coefficient_of(index);
      if (coefficient == 0) continue;
      const i64 low = std::abs(coefficient) * (coefficient < 0 ? dropped_after : origin);
      const i64 high = std::abs(coefficient) * (coefficient < 0 ? origin : dropped_after);
      const i64 extent = span_of(operand.accesses[d], spec.sizes).extent() - low - high;
      const Overhang overhang = spec.overhang_of(number, d);
      signature.push_back(std::clamp<i64>(overhang.before - low, 0, extent));
      signature.push_back(std::clamp<i64>(overhang.after - high, 0, extent));
    }
  }
  return signature;
}

// Appends `run`, cut wherever the overhang changes.
void append_run(const Spec& spec, int index, i64 origin, Run run, Loop& loop) {
  while (run.count > 0) {
    i64 same = run.count;
    if (!spec.overhangs.empty()) {
      const auto first = border_signature(spec, index, origin, run.size);
      const auto is_same = [&](i64 tile) {
        return border_signature(spec, index, origin + (tile * run.size), run.size) == first;
      };
      i64 end = run.count;
      same = 1;
      // Borders are thin, so most runs are one tile, or all but the last.
      for (const i64 guess : {same, end - 1, end - 2}) {
        if (guess < same || guess >= end) continue;
        is_same(guess) ? same = guess + 1 : end = guess;
      }
      while (same < end) {
        const i64 middle = same + ((end - same) / 2);
        is_same(middle) ? same = middle + 1 : end = middle;
      }
    }
    loop.runs.push_back({same, run.size});
    origin += same * run.size;
    run.count -= same;
    if (std::ssize(loop.runs) > max_loop_bodies) return;
  }
}

// The row's last vector is in its last tile at every run.
void add_cut_of_masked_row(const Spec& spec, IndexSize cut, Loop& loop) {
  const int first_run = static_cast<int>(loop.runs.size());
  const i64 whole = (spec.sizes[cut.index] - 1) / cut.size;
  const Size last = spec.extent(cut.index) - (whole * cut.size);
  if (whole > 0) loop.runs.push_back({whole, cut.size});
  loop.runs.push_back({.count = 1, .size = typical_extent(last), .run_time_size = last});
  loop.cuts.push_back({cut.index, first_run, static_cast<int>(loop.runs.size()) - first_run});
}

void add_cut(const Spec& spec, IndexSize cut, Loop& loop) {
  if (spec.varies(cut.index)) return add_cut_of_masked_row(spec, cut, loop);
  const i64 extent = spec.sizes[cut.index];
  Run first{extent / cut.size, cut.size};
  Run second{extent % cut.size != 0 ? 1 : 0, extent % cut.size};
  if (loop.action.is_balanced) {
    const i64 tiles = ceil_div(extent, cut.size);
    first = {extent % tiles, (extent / tiles) + 1};
    second = {tiles - first.count, extent / tiles};
  }
  const int first_run = static_cast<int>(loop.runs.size());
  append_run(spec, cut.index, 0, first, loop);
  append_run(spec, cut.index, first.count * first.size, second, loop);
  loop.cuts.push_back({cut.index, first_run, static_cast<int>(loop.runs.size()) - first_run});
}

void add_bodies(const Loop& loop, std::size_t depth, const Spec& outer, double count,
                std::vector<Child>& children) {
  const Cut& cut = loop.cuts[depth];
  i64 origin = 0;
  for (const Run& run : loop.runs_of(cut)) {
    const double runs = count * static_cast<double>(run.count);
    if (depth + 1 == loop.cuts.size()) {
      narrow_to_run(children.emplace_back(outer, runs).spec, cut, origin, run);
    } else {
      Spec inner = outer;
      narrow_to_run(inner, cut, origin, run);
      add_bodies(loop, depth + 1, inner, runs, children);
    }
    origin += run.count * run.size;
  }
}

// Keeps the alignment that every multiple of `size` along `index` has.
void keep_alignment_of_steps(Spec& spec, int index, i64 size) {
  for (int number = 0; number < spec.operand_count(); ++number) {
    std::uint8_t& alignment = spec.placements[number].alignment_bytes;
    if (!contains(spec.operand(number).indices, index) || alignment == 1) continue;
    const i64 steps = step_alignment(spec, number, index, size) |
                      step_alignment(spec, number, index, block_along(spec, number, index));
    alignment = alignment_after(alignment, (steps & 63) * bytes_of(spec.operand(number).type));
  }
}

// Some thread always starts late or runs slowly, and the others wait for a share of its last tile.
void share_among_threads(const Spec& spec, const Target& target, Loop& loop) {
  const int most = loop.action.threads == 0 ? spec.threads : std::min(loop.action.threads, spec.threads);
  loop.threads = static_cast<int>(std::min<i64>(most, tile_count(loop)));
  if (loop.threads > 1)
    loop.rounds = rounds_of_tiles(tile_count(loop), loop.threads, target) + target.core.late_share;
}

void expand_parallel_split(const Spec& spec, const Target& target, Loop& loop, Expansion& expansion) {
  const DType type = spec.operation->accumulator_type();
  const BufferLayout layout = buffer_layout(spec, spec.operation->input_count, {}, type, target);
  loop.partial_result_bytes = round_up(layout.bytes, 64);
  const BufferPlace buffer{layout.layout, {.level = static_cast<std::uint8_t>(target.last_level())}};
  Spec body = reduce_into_buffer(spec, buffer);
  body.threads = 1;
  add_bodies(loop, 0, body, 1, expansion.children);
  const PartialResults parts{loop.cuts[0].index, tile_count(loop),
                             floor_div(loop.partial_result_bytes, bytes_of(type))};
  checked_multiply(parts.count, loop.partial_result_bytes.typical());
  expansion.children.push_back({finish_from_buffer(spec, buffer, parts)});
  expansion.helper_count = 1;
}

}  // namespace

void narrow_to_run(Spec& spec, const Cut& cut, i64 origin, Run run) {
  if (cut.kind == Cut::Kind::Fixed) return narrow_to_run(spec, cut.index, origin, run);
  // A ladder's tiles start at multiples of the largest, unless a smaller one can come before them.
  const bool is_regular = cut.unit > 1 || cut.size == 1;
  keep_alignment_of_steps(spec, cut.index,
                          cut.kind != Cut::Kind::Ladder ? cut.unit
                          : is_regular                  ? cut.size
                                                        : 1);
  narrow(spec, cut.index, 0, run.extent());
}

void narrow_to_run(Spec& spec, int index, i64 origin, Run run) {
  if (run.count > 1) keep_alignment_of_steps(spec, index, run.size);
  narrow(spec, index, origin, run.extent());
}

void expand_loop(const Spec& spec, const LoopAction& action, const Target& target, Expansion& expansion) {
  Loop& loop = expansion.node.emplace<Loop>();
  loop.action = action;
  i64 bodies = 1;
  SymbolSet taken = 0;
  for (const IndexSize& cut : action.sizes) {
    kind_of_cut(spec, action, cut.index) == Cut::Kind::Fixed
        ? add_cut(spec, cut, loop)
        : add_run_time_cut(spec, cut, target, taken, loop);
    bodies *= loop.cuts.back().run_count;
    if (bodies > max_loop_bodies)
      refuse("a loop would have more than {} different border tiles", max_loop_bodies);
  }
  if (action.is_parallel) share_among_threads(spec, target, loop);
  const bool is_split = spec.operation->is_reduction(action.sizes[0].index);
  if (is_split && action.is_parallel) return expand_parallel_split(spec, target, loop, expansion);
  plan_unrolling(spec, loop);
  for (int number = 0;
       loop.threads == 1 && target.abilities().has_caches && number < std::min(spec.operand_count(), 64);
       ++number) {
    if (contains(action.prefetched, number) && contains(spec.operand(number).indices, loop.cuts.back().index))
      loop.prefetched |= u64{1} << number;
  }
  add_bodies(loop, 0, spec, 1, expansion.children);
  for (Child& body : expansion.children) {
    if (action.is_parallel) body.spec.threads = 1;
    if (is_split) body.spec.starts_sum = false;
    if (is_split && !spec.is_in_registers(spec.operation->input_count)) body.spec.is_partial = true;
  }
}

}  // namespace kirsch::core
