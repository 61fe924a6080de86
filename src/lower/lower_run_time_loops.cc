// Loops over an index whose extent is known only at run time. impl/run_time_cuts.h has their tiles.
#include "impl/run_time_cuts.h"
#include "lower/lowerer.h"

namespace kirsch::core {
namespace {

using CutOp = FunctionBuilder::Kind;

Calculator calculator_of(FunctionBuilder& builder) {
  return [&builder](CutOp kind, ir::Scalar a, ir::Scalar b) { return builder.arithmetic(kind, a, b); };
}

}  // namespace

void Lowerer::lower_run_time_cut(const Impl& impl, RunPlace place, const Frame& frame) {
  const Loop& loop = std::get<Loop>(impl->node);
  const Cut& cut = loop.cuts[place.depth];
  place.run = loop.runs_of(cut)[0];
  if (cut.kind == Cut::Kind::Ladder) return lower_ladder(impl, place, frame);
  if (cut.kind == Cut::Kind::Blocks) return lower_blocks(impl, place, frame);
  FunctionBuilder& builder = *frame.builder;
  const ir::Reg number = builder.copy({});
  builder.loop({{}, place.run.count}, [&] {
    in_share(*impl, cut, {number}, frame, [&](Frame& tile) { lower_body(impl, place, tile); });
    builder.advance(number, 1);
  });
}

void Lowerer::lower_ladder(const Impl& impl, RunPlace place, const Frame& frame) {
  FunctionBuilder& builder = *frame.builder;
  const Loop& loop = std::get<Loop>(impl->node);
  const Cut& cut = loop.cuts[place.depth];
  const Run* run = loop.runs_of(cut).data();
  Frame inner = frame;
  for (const Rung& rung :
       rungs_of(loop, cut, builder.value_of(impl->spec.extent(cut.index)), calculator_of(builder))) {
    place.run = *run++;
    place.origin = rung.origin;
    place.count = rung.count;
    builder.when(rung.count, [&] {
      if (can_repeat(loop, cut, place.run)) return lower_run(impl, place, inner);
      Frame tile = inner;
      tile.seek(impl->spec, cut.index, rung.origin);
      builder.with_size(place.run.extent(), rung.size, [&] { lower_body(impl, place, tile); });
    });
    if (memory_.needs_of(impl).packed_bytes != 0)
      inner.packed.constant += memory_.packed_tile_bytes(*impl, place.depth, place.body);
    ++place.body;
  }
}

void Lowerer::lower_blocks(const Impl& impl, const RunPlace& place, const Frame& frame) {
  FunctionBuilder& builder = *frame.builder;
  const Spec& spec = impl->spec;
  const Cut& cut = std::get<Loop>(impl->node).cuts[place.depth];
  const bool is_split = spec.operation->is_reduction(cut.index);
  const ir::Scalar extent = builder.value_of(spec.extent(cut.index));
  const ir::Scalar origin{builder.copy({})};
  builder.loop(builder.value_of(maximum(ceil_div(spec.extent(cut.index), cut.size), is_split ? 1 : 0)), [&] {
    const ir::Scalar rest = builder.arithmetic(CutOp::Subtract, extent, origin);
    const ir::Scalar size = next_block(cut, rest, calculator_of(builder));
    Frame tile = frame;
    tile.seek(spec, cut.index, origin);
    if (is_split)
      tile.is_first =
          builder.arithmetic(CutOp::And, frame.is_first, builder.arithmetic(CutOp::Equal, origin, 0));
    if (is_split && spec.operation->has_epilogue())
      tile.is_last =
          builder.arithmetic(CutOp::And, frame.is_last, builder.arithmetic(CutOp::Equal, size, rest));
    builder.with_size(place.run.extent(), size, [&] { lower_body(impl, place, tile); });
    note_origin(impl, frame);
    builder.emit(ir::Arithmetic{origin.reg, CutOp::Add, origin, size});
  });
}

void Lowerer::in_share(const ImplData& impl, const Cut& cut, ir::Scalar number, const Frame& frame,
                       const FrameUser& body) {
  FunctionBuilder& builder = *frame.builder;
  const Loop& loop = std::get<Loop>(impl.node);
  const Size extent = impl.spec.extent(cut.index);
  const ir::Scalar share = builder.value_of(full_share(loop, cut, extent));
  const ir::Scalar origin = builder.arithmetic(
      CutOp::Minimum, builder.arithmetic(CutOp::Multiply, number, share), builder.value_of(extent));
  const ir::Scalar size = builder.arithmetic(
      CutOp::Minimum, share, builder.arithmetic(CutOp::Subtract, builder.value_of(extent), origin));
  const bool is_split = impl.spec.operation->is_reduction(cut.index);
  builder.when(is_split ? ir::Scalar{{}, 1} : builder.arithmetic(CutOp::Less, {}, size), [&] {
    Frame tile = frame;
    tile.seek(impl.spec, cut.index, origin);
    builder.with_size(loop.runs_of(cut)[0].extent(), size, [&] { body(tile); });
  });
}

}  // namespace kirsch::core
