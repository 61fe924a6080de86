#include "lower/prefetch.h"

#include <cmath>

#include "impl/build.h"
#include "spec/footprint.h"

namespace kirsch::core {
namespace {

double leaf_vectors(const ImplData& impl) {
  if (impl.children.empty()) return vector_count(impl.spec, ~IndexSet{0});
  return leaf_vectors(*impl.children[0]) * volume_of(impl.spec) /
         std::max(volume_of(impl.children[0]->spec), 1.0);
}

double ticks_of(const ImplData& impl) {
  const auto* move = std::get_if<Move>(&impl.node);
  if (move != nullptr && move->action.level == register_level) {
    return impl.spec.has_reduction() ? std::max(1.0, std::floor(leaf_vectors(impl) / operations_per_tick))
                                     : 1;
  }
  const auto* loop = std::get_if<Loop>(&impl.node);
  double ticks = 0;
  for (int child = 0; child < scheduled_child_count(impl); ++child) {
    ticks += ticks_of(*impl.children[child]) * (loop != nullptr ? runs_of_child(*loop, child) : 1);
  }
  return ticks;
}

}  // namespace

std::optional<PrefetchStream> start_prefetch(FunctionBuilder& builder, const ImplData& work, int operand,
                                             Cursor start, const Target& target) {
  constexpr i64 most_lines_per_tick = 48;
  const Footprint tile = footprint_of(work.spec, operand, target.line);
  if (target.is_toy() || !tile.is_prefetchable()) return std::nullopt;
  // The pointer walks the longer side of the tile, and each step covers the shorter.
  struct Side {
    i64 count;
    i64 stride_bytes;
  };
  Side walked{static_cast<i64>(std::ceil(tile.lines / tile.runs)), target.line};
  Side covered{static_cast<i64>(tile.runs), tile.run_stride_bytes};
  if (covered.count > walked.count) std::swap(walked, covered);
  const auto needed =
      static_cast<i64>(std::ceil(static_cast<double>(walked.count) / std::max(ticks_of(work), 1.0)));
  const i64 steps_per_tick = std::clamp<i64>(needed, 1, most_lines_per_tick / covered.count);

  PrefetchStream stream{builder.copy(start),
                        builder.copy({start.reg, start.constant + (walked.count * walked.stride_bytes)}),
                        steps_per_tick * walked.stride_bytes,
                        {}};
  for (i64 step = 0; step < steps_per_tick; ++step) {
    for (i64 line = 0; line < covered.count; ++line)
      stream.offsets.push_back((step * walked.stride_bytes) + (line * covered.stride_bytes));
  }
  return stream;
}

void tick(FunctionBuilder& builder, const std::vector<PrefetchStream>& streams) {
  for (const PrefetchStream& stream : streams) {
    builder.branch(
        builder.arithmetic(FunctionBuilder::Kind::Less, {stream.next}, {stream.end}),
        [&] {
          for (const i64 offset : stream.offsets) builder.emit(ir::Prefetch{{stream.next, offset}, 2});
          builder.advance(stream.next, stream.step_bytes);
        },
        [] {});
  }
}

}  // namespace kirsch::core
