#include "lower/lowerer.h"

namespace kirsch::core {
namespace {

using ScalarOp = FunctionBuilder::Kind;

bool cuts_within_blocks(const Spec& spec, int index, i64 size) {
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (block_along(spec, number, index) > size) return true;
  }
  return false;
}

// The registers that a loop moves along. Cursors that move alike share one.
class SteppedCursors {
 public:
  explicit SteppedCursors(FunctionBuilder& builder) : builder_(builder) {}

  void step(Cursor& cursor, Size amount) {
    if (amount == 0) return;
    const ir::Scalar start = builder_.value_of(cursor);
    const auto [entry, is_new] = copies_.try_emplace({start.reg.id, {amount}});
    if (is_new) entry->second = {builder_.copy(start), start.constant};
    cursor = {entry->second.reg, start.constant - entry->second.constant};
    steps_.emplace_back(&cursor, amount);
  }

  // Moves the cursors by whole tiles, in their displacements alone.
  void displace(i64 tiles) const {
    for (const auto& [cursor, amount] : steps_) cursor->offset += amount * tiles;
  }

  void emit_advance(i64 tiles) const {
    for (const auto& [key, copy] : copies_) builder_.advance(copy.reg, key.second.offset * tiles);
  }

 private:
  FunctionBuilder& builder_;
  std::map<std::pair<int, OffsetKey>, ir::Scalar> copies_;
  std::vector<std::pair<Cursor*, Size>> steps_;
};

// If it has no scratch either, such a loop writes nothing but its outputs.
bool is_over_elementwise_tiles(const ImplData& loop) {
  return !loop.spec.is_compose() && !loop.spec.has_reduction() &&
         std::ranges::all_of(loop.children, [](const Impl& body) {
           const auto* move = std::get_if<Move>(&body->node);
           return move != nullptr && move->action.level == register_level;
         });
}

}  // namespace

// Cursors that share a register and move alike go on sharing one, so that their loads can be shared too.
void Frame::seek(const Spec& spec, int index, ir::Scalar to) {
  std::map<std::tuple<int, int, OffsetKey>, ir::Scalar> moved_registers;
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (!contains(spec.operand(number).indices, index)) continue;
    const auto add = [&](ir::Scalar count, i64 positions) {
      const Size step = step_along(spec, number, index, positions) * cursor_unit(spec.operand(number));
      Cursor& cursor = cursors[number];
      if (count.reg.id < 0) {
        cursor.offset += step * count.constant;
        return;
      }
      const ir::Scalar start = builder->value_of(cursor);
      const auto [entry, is_new] = moved_registers.try_emplace({start.reg.id, count.reg.id, {step}});
      if (is_new) entry->second = builder->moved({start.reg}, step, count);
      cursor = {entry->second.reg, entry->second.constant + start.constant};
    };
    const i64 block = block_along(spec, number, index);
    add(block == 0 ? to : builder->arithmetic(ScalarOp::Remainder, to, block), 1);
    if (block != 0) add(builder->arithmetic(ScalarOp::Divide, to, block), block);
  }
  if (to.reg.id < 0) position[index] += to.constant;
}

void Lowerer::lower_loop(const Impl& impl, const Frame& frame) {
  const Loop& loop = std::get<Loop>(impl->node);
  if (loop.partial_result_bytes == 0 && (loop.threads == 1 || phase_ == Phase::Pack))
    return lower_cut(impl, 0, 0, frame);
  if (loop.partial_result_bytes == 0) return lower_parallel(impl, frame);

  const Spec& body = impl->children[0]->spec;
  std::vector<Cursor> cursors = frame.cursors;
  cursors.insert(cursors.begin() + body.operation->input_count, frame.scratch);
  Frame parts = frame.rebound({cursors.begin(), cursors.begin() + body.operand_count()}, body);
  parts.scratch = frame.builder->moved(frame.scratch, memory_.needs_of(impl).own_scratch_bytes);
  parts.is_first = parts.is_last = {{}, 1};
  if (phase_ == Phase::Pack) return lower_cut(impl, 0, 0, parts);
  lower_parallel(impl, parts);
  Frame finish = frame.rebound(std::move(cursors), impl->children.back()->spec);
  finish.scratch = parts.scratch;
  lower(impl->children.back(), finish);
}

void Lowerer::lower_cut(const Impl& impl, std::size_t depth, int outer_body, const Frame& frame) {
  const Loop& loop = std::get<Loop>(impl->node);
  const Cut& cut = loop.cuts[depth];
  const bool steps_packed = steps_through_constant(impl->spec, cut.index);
  Frame inner = frame;
  RunPlace place{depth, cut.index, outer_body * cut.run_count};
  if (cut.kind != Cut::Kind::Fixed && phase_ == Phase::Call) return lower_run_time_cut(impl, place, frame);
  for (const Run& run : loop.runs_of(cut)) {
    const i64 packed_bytes =
        memory_.needs_of(impl).packed_bytes == 0 ? 0 : memory_.packed_tile_bytes(*impl, depth, place.body);
    place.run = phase_ == Phase::Call ? run : Run{steps_packed ? run.count : 1, run.size};
    place.count = {{}, place.run.count};
    place.is_final = &run == &loop.runs_of(cut).back();
    place.packed_step_bytes = steps_packed ? packed_bytes : 0;
    lower_run(impl, place, inner);
    inner.packed.constant += packed_bytes * (steps_packed ? run.count : 1);
    if (cut.kind == Cut::Kind::Fixed) place.origin.constant += run.count * run.size;
    ++place.body;
  }
}

void Lowerer::lower_run(const Impl& impl, const RunPlace& place, const Frame& frame) {
  FunctionBuilder& builder = *frame.builder;
  const Spec& spec = impl->spec;
  const Run& run = place.run;
  const auto lower_at = [&](ir::Scalar number) {
    Frame tile = frame;
    tile.seek(
        spec, place.index,
        builder.arithmetic(ScalarOp::Add, builder.arithmetic(ScalarOp::Multiply, number, place.run.size),
                           place.origin));
    tile.packed = builder.arithmetic(ScalarOp::Add, tile.packed,
                                     builder.arithmetic(ScalarOp::Multiply, number, place.packed_step_bytes));
    lower_tile(impl, place, number, std::move(tile));
  };
  const bool is_looped = place.count.reg.id >= 0 || run.passes() > 0;
  const i64 first = !is_looped ? run.count : run.is_peeled ? 1 : 0;
  for (i64 number = 0; number < first; ++number) lower_at({{}, number});
  if (!is_looped) return;

  // Tiles within a block are not evenly spaced, so each is found from its number.
  const bool is_irregular = cuts_within_blocks(spec, place.index, run.size);
  const bool is_counted =
      is_irregular || (spec.operation->is_reduction(place.index) && frame.accumulators == nullptr);
  const ir::Reg counter = is_counted ? builder.copy({{}, first}) : ir::Reg{};
  Frame tile = frame;
  Cursor packed(ir::Scalar{tile.packed.reg, tile.packed.constant + (first * place.packed_step_bytes)});
  SteppedCursors cursors(builder);
  if (!is_irregular) {
    tile.seek(spec, place.index, builder.arithmetic(ScalarOp::Add, place.origin, first * run.size));
    for (int number = 0; number < static_cast<int>(tile.cursors.size()); ++number) {
      cursors.step(tile.cursors[number],
                   step_along(spec, number, place.index, run.size) * cursor_unit(spec.operand(number)));
    }
    cursors.step(packed, place.packed_step_bytes);
  }
  const auto lower_tiles = [&](i64 tiles) {
    for (i64 done = 0; done < tiles; ++done, cursors.displace(1)) {
      tile.packed = builder.value_of(packed);
      is_irregular ? lower_at({counter, done}) : lower_tile(impl, place, {counter, done}, tile);
    }
  };
  const auto lower_passes = [&](ir::Scalar passes, i64 tiles) {
    const auto lower_pass = [&] {
      lower_tiles(tiles);
      note_origin(impl, frame);
      if (frame.is_in_registers && tiles == run.unroll) tick(builder, frame.prefetches);
      cursors.emit_advance(tiles);
      cursors.displace(-tiles);
      if (is_counted) builder.advance(counter, tiles);
    };
    const bool can_hoist = is_over_elementwise_tiles(*impl) && memory_.needs_of(impl).scratch_bytes == 0;
    can_hoist ? builder.hoisting_loop(passes, lower_pass) : builder.loop(passes, lower_pass);
  };
  const ir::Scalar looped = builder.arithmetic(ScalarOp::Subtract, place.count, first);
  lower_passes(builder.arithmetic(ScalarOp::Divide, looped, run.unroll), run.unroll);
  if (run.unroll == 1) return;
  const ir::Scalar left = builder.arithmetic(ScalarOp::Remainder, looped, run.unroll);
  left.reg.id < 0 ? lower_tiles(left.constant) : lower_passes(left, 1);
}

// `number` counts from the start of the run, and `frame` is at that tile.
void Lowerer::lower_tile(const Impl& impl, const RunPlace& place, ir::Scalar number, Frame frame) {
  FunctionBuilder& builder = *frame.builder;
  const Spec& spec = impl->spec;
  if (spec.operation->is_reduction(place.index) && frame.accumulators == nullptr && phase_ == Phase::Call) {
    const auto require = [&](ir::Scalar& condition, bool is_in_run, i64 wanted) {
      ir::Scalar is_wanted{{}, is_in_run && number.constant == wanted ? 1 : 0};
      if (is_in_run && number.reg.id >= 0) is_wanted = builder.arithmetic(ScalarOp::Equal, number, wanted);
      condition = builder.arithmetic(ScalarOp::And, condition, is_wanted);
    };
    require(frame.is_first, place.origin == ir::Scalar{}, 0);
    if (spec.operation->has_epilogue()) require(frame.is_last, place.is_final, place.run.count - 1);
  }
  lower_body(impl, place, std::move(frame));
}

// The cuts within this one, or the tile itself.
void Lowerer::lower_body(const Impl& impl, const RunPlace& place, Frame frame) {
  FunctionBuilder& builder = *frame.builder;
  const Spec& spec = impl->spec;
  const Loop& loop = std::get<Loop>(impl->node);
  // A symbol may mean something else further in.
  for (Cursor& cursor : frame.is_in_registers ? std::span<Cursor>() : frame.cursors)
    cursor = builder.value_of(cursor);
  if (place.depth + 1 < loop.cuts.size()) return lower_cut(impl, place.depth + 1, place.body, frame);

  const Impl& body = impl->children[place.body];
  const bool has_next = phase_ == Phase::Call && !(place.is_final && place.run.count == 1);
  for (int operand = 0; has_next && operand < std::min(spec.operand_count(), 64); ++operand) {
    if (!contains(loop.prefetched, operand)) continue;
    const Size size = loop.cuts.back().kind == Cut::Kind::Fixed ? place.run.size : place.run.extent();
    const bool is_known = size.is_fixed() || block_along(spec, operand, place.index) == 0;
    const Cursor next =
        frame.moved(frame.cursors[operand], spec.operand(operand),
                    step_along(spec, operand, place.index, is_known ? size : loop.cuts.back().size));
    if (auto walk = start_prefetch(builder, *body, operand, builder.value_of(next), target_))
      frame.prefetches.push_back(std::move(*walk));
  }
  lower(body, frame);
}

// Finds the run and the place of tile `number`, counted over this cut and those within it.
void Lowerer::lower_task_tile(const Impl& impl, std::size_t depth, int outer_body, ir::Scalar number,
                              const Frame& frame) {
  FunctionBuilder& builder = *frame.builder;
  const Loop& loop = std::get<Loop>(impl->node);
  if (depth == loop.cuts.size()) return lower(impl->children[outer_body], frame);
  const Cut& cut = loop.cuts[depth];
  i64 inner_tiles = 1;
  for (std::size_t inner = depth + 1; inner < loop.cuts.size(); ++inner)
    inner_tiles *= tile_count(loop, loop.cuts[inner]);
  const ir::Scalar along = builder.arithmetic(ScalarOp::Divide, number, inner_tiles);
  const ir::Scalar within =
      inner_tiles == 1 ? ir::Scalar{} : builder.arithmetic(ScalarOp::Remainder, number, inner_tiles);
  if (cut.kind == Cut::Kind::Shares) {
    return in_share(*impl, cut, along, frame,
                    [&](Frame& tile) { lower_task_tile(impl, depth + 1, outer_body, within, tile); });
  }
  const bool steps_packed = steps_through_constant(impl->spec, cut.index);
  ir::Scalar packed = frame.packed;
  i64 first_tile = 0;
  i64 origin = 0;
  int body = outer_body * cut.run_count;
  for (const Run& run : loop.runs_of(cut)) {
    const i64 packed_bytes = memory_.packed_tile_bytes(*impl, depth, body);
    const ir::Scalar in_run = builder.arithmetic(ScalarOp::Add, along, -first_tile);
    ir::Scalar is_here{{}, 1};
    if (first_tile > 0) is_here = builder.arithmetic(ScalarOp::Less, {{}, -1}, in_run);
    if (&run != &loop.runs_of(cut).back())
      is_here =
          builder.arithmetic(ScalarOp::And, is_here, builder.arithmetic(ScalarOp::Less, in_run, run.count));
    const auto lower_here = [&] {
      const ir::Scalar tile_number = run.count == 1 ? ir::Scalar{} : in_run;
      Frame tile = frame;
      tile.seek(impl->spec, cut.index,
                builder.arithmetic(ScalarOp::Add,
                                   builder.arithmetic(ScalarOp::Multiply, tile_number, run.size), origin));
      tile.packed = builder.arithmetic(
          ScalarOp::Add, packed,
          builder.arithmetic(ScalarOp::Multiply, tile_number, steps_packed ? packed_bytes : 0));
      for (Cursor& cursor : tile.cursors) cursor = builder.value_of(cursor);
      lower_task_tile(impl, depth + 1, body, within, tile);
    };
    builder.when(is_here, lower_here);
    packed.constant += packed_bytes * (steps_packed ? run.count : 1);
    first_tile += run.count;
    origin += run.count * run.size;
    ++body;
  }
}

// Each task takes a run of the tiles, in the scratch of the thread that runs it.
void Lowerer::lower_parallel(const Impl& impl, const Frame& frame) {
  const Loop& loop = std::get<Loop>(impl->node);
  const Spec& body = impl->children[0]->spec;
  const i64 tiles = tile_count(loop);
  const int tasks = task_count(loop);
  const bool are_shared = tasks > loop.threads;
  const int function = add_function(
      body, symbols_of(impl->spec), {"task"}, known_cursors(body, frame), [&](Frame& task_frame) {
        FunctionBuilder& builder = *task_frame.builder;
        const ir::Scalar given{ir::Reg{0}};
        const ir::Scalar task = are_shared ? builder.arithmetic(ScalarOp::Remainder, given, tasks) : given;
        const ir::Scalar seat = are_shared ? builder.arithmetic(ScalarOp::Divide, given, tasks) : given;
        const auto lower_numbered = [&](ir::Scalar number) {
          Frame tile = task_frame;
          // The Spec's own output is not indexed by a split, so a partial result stays where this puts it.
          tile.cursors.back() =
              builder.moved(builder.value_of(tile.cursors.back()), loop.partial_result_bytes, number);
          lower_task_tile(impl, 0, 0, number, tile);
        };
        note_origin(impl, task_frame);
        task_frame.scratch = builder.moved(task_frame.scratch, memory_.task_scratch_bytes(*impl), seat);
        if (tiles == tasks) return lower_numbered(task);
        const i64 longer_shares = tiles % tasks;
        const ir::Reg number = builder.copy(
            builder.moved(builder.arithmetic(ScalarOp::Minimum, task, longer_shares), tiles / tasks, task));
        builder.loop(
            builder.arithmetic(ScalarOp::Add, builder.arithmetic(ScalarOp::Less, task, longer_shares),
                               tiles / tasks),
            [&] {
              lower_numbered({number});
              builder.advance(number, 1);
            });
      });
  frame.builder->emit(ir::Parallel{function, tasks, arguments_of(body, symbols_of(impl->spec), frame),
                                   are_shared ? loop.threads : 0});
}

}  // namespace kirsch::core
