#include "lower/prefetch.h"

#include <cmath>

#include "impl/build.h"
#include "spec/footprint.h"

namespace kirsch::core {
namespace {

// The requests end this far into the work, so that the last of them has time to arrive.
constexpr double requesting_share = 0.875;
// Memory gives one core a third more along a few streams than along one, if each is some pages long. So a
// long run that is wanted quickly is requested in parts, side by side.
constexpr i64 most_streams = 4;
constexpr i64 least_stream_bytes = 8192;

double ticks_of(const ImplData& impl) {
  const auto* move = std::get_if<Move>(&impl.node);
  const auto* loop = std::get_if<Loop>(&impl.node);
  const bool is_in_tile = has_operand_in_registers(impl.spec);
  double ticks = !is_in_tile && move != nullptr && move->action.level == register_level ? 1 : 0;
  if (is_in_tile && loop != nullptr) ticks += passes_of(*loop);
  for (int child = 0; child < scheduled_child_count(impl); ++child) {
    ticks += ticks_of(*impl.children[child]) * (loop != nullptr ? runs_of_child(*loop, child) : 1);
  }
  return ticks;
}

}  // namespace

std::optional<PrefetchWalk> start_prefetch(FunctionBuilder& builder, const ImplData& work, int operand,
                                           ir::Scalar start, const Target& target) {
  constexpr i64 most_lines_per_tick = 48;
  constexpr double most_revisited_runs = 32;  // More would miss the TLB again in every pass.
  const Footprint tile = footprint_of(work.spec, operand, target.line);
  if (!target.abilities().has_caches || !tile.is_prefetchable()) return std::nullopt;
  struct Side {
    i64 count;
    i64 stride_bytes;
  };
  Side walked{static_cast<i64>(std::ceil(tile.lines / tile.runs)), target.line};
  Side across{static_cast<i64>(tile.runs), tile.run_stride_bytes};
  if (across.count > walked.count) std::swap(walked, across);
  double ticks = std::ceil(std::max(requesting_share * ticks_of(work), 1.0));
  const auto lines_per_tick = std::max<i64>(std::llround(tile.lines / std::max(ticks_of(work), 1.0)), 1);
  i64 streams = std::min(most_streams, walked.count * target.line / least_stream_bytes);
  while (streams > 1 && lines_per_tick % streams != 0) --streams;
  if (across.count == 1 && streams > 1) {
    walked.count = ceil_div(walked.count, streams);
    across = {streams, walked.count * target.line};
    // Memory is the limit here, and must not rest at the end. It is better that a few lines are left out.
    ticks = std::ceil(static_cast<double>(walked.count * streams) / static_cast<double>(lines_per_tick));
  }
  // A burst of requests would fill the core's miss buffers and stall its own loads. So where there are
  // ticks enough, the pointer walks the longer side once for each line of the shorter.
  const bool has_passes =
      across.count > 1 && tile.runs <= most_revisited_runs && static_cast<double>(2 * walked.count) <= ticks;
  const i64 width = has_passes ? 1 : across.count;
  const double steps = static_cast<double>(walked.count) * static_cast<double>(has_passes ? across.count : 1);
  const i64 steps_per_tick =
      std::clamp<i64>(static_cast<i64>(std::ceil(steps / ticks)), 1, most_lines_per_tick / width);

  const i64 pass_bytes = walked.count * walked.stride_bytes;
  PrefetchWalk walk{.next = builder.copy(start),
                    .end = builder.copy({start.reg, start.constant + pass_bytes}),
                    .step_bytes = steps_per_tick * walked.stride_bytes};
  if (has_passes) {
    walk.last_end = builder.copy({walk.end, (across.count - 1) * across.stride_bytes});
    walk.pass_bytes = pass_bytes;
    walk.pass_stride_bytes = across.stride_bytes;
  }
  for (i64 step = 0; step < steps_per_tick; ++step) {
    for (i64 line = 0; line < width; ++line)
      walk.offsets.push_back((step * walked.stride_bytes) + (line * across.stride_bytes));
  }
  return walk;
}

void tick(FunctionBuilder& builder, const std::vector<PrefetchWalk>& prefetches) {
  using Kind = FunctionBuilder::Kind;
  for (const PrefetchWalk& walk : prefetches) {
    const auto start_next_pass = [&] {
      builder.advance(walk.end, walk.pass_stride_bytes);
      builder.emit(ir::Arithmetic{walk.next, Kind::Copy, {walk.end, -walk.pass_bytes}, {}});
    };
    // The walk is over in most rounds of the loop.
    builder.rarely(builder.in_register(builder.arithmetic(Kind::Less, {walk.next}, {walk.end})), [&] {
      for (const i64 offset : walk.offsets) builder.emit(ir::Prefetch{{walk.next, offset}, 2});
      builder.advance(walk.next, walk.step_bytes);
      if (walk.last_end.id < 0) return;
      builder.branch(
          builder.arithmetic(Kind::Less, {walk.next}, {walk.end}), [] {},
          [&] {
            builder.branch(builder.arithmetic(Kind::Less, {walk.end}, {walk.last_end}), start_next_pass,
                           [] {});
          });
    });
  }
}

}  // namespace kirsch::core
