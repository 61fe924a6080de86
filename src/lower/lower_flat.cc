// Loops whose length, or a task's share of it, is a parameter. impl/runnable.h makes them.

#include "lower/lowerer.h"

namespace kirsch::core {

std::vector<i64> Lowerer::work_amounts_of(const Impl& root) {
  if (std::holds_alternative<Pipeline>(root->node) && root->children.size() == 1)
    return work_amounts_of(root->children[0]);
  const auto* loop = std::get_if<Loop>(&root->node);
  if (loop == nullptr || !loop->has_run_time_length) return {};
  if (loop->action.is_parallel) return {root->spec.sizes[0], loop->runs[0].size};
  return {root->spec.sizes[0]};
}

void Lowerer::lower_flat(const Impl& impl, const Frame& frame, std::span<const ir::Scalar> amounts) {
  using Kind = FunctionBuilder::Kind;
  note_origin(impl, frame);
  if (std::holds_alternative<Pipeline>(impl->node))
    return lower_flat(impl->children[0], stage_frame(impl, 0, frame), amounts);
  const Spec& spec = impl->spec;
  const Loop& loop = std::get<Loop>(impl->node);
  if (amounts.size() == 2) {
    const int function = add_function(spec, {"task", "work_amount", "task_work_amount"}, [&](Frame& task) {
      const ir::Scalar share{ir::Reg{2}};
      const ir::Scalar start = task.builder->arithmetic(Kind::Multiply, {ir::Reg{0}}, share);
      const ir::Scalar amount = task.builder->arithmetic(
          Kind::Minimum, share, task.builder->arithmetic(Kind::Subtract, {ir::Reg{1}}, start));
      task.seek(spec, 0, start);
      lower_flat(impl->children[0], task, {&amount, 1});
    });
    std::vector<ir::Scalar> arguments = arguments_of(spec, frame);
    arguments.insert(arguments.begin(), amounts.begin(), amounts.end());
    return frame.builder->emit(ir::Parallel{function, loop.tasks, std::move(arguments)});
  }

  FunctionBuilder& builder = *frame.builder;

  Frame tile = frame;
  for (Cursor& cursor : tile.cursors) cursor = {builder.copy(cursor)};
  const auto lower_and_advance = [&](int run) {
    lower_inline(impl->children[run], tile);
    note_origin(impl, frame);
    for (int number = 0; number < spec.operand_count(); ++number) {
      const i64 step = offset_along(spec, number, 0, loop.runs[run].size) * cursor_unit(spec.operand(number));
      if (step != 0) builder.advance(tile.cursors[number].reg, step);
    }
  };
  const i64 size = loop.runs[0].size;
  builder.loop(builder.arithmetic(Kind::Divide, amounts[0], size), [&] { lower_and_advance(0); });
  const i64 lanes = loop.runs[1].size;
  tile.length = builder.copy(builder.arithmetic(Kind::Remainder, amounts[0], size));
  builder.loop(builder.arithmetic(Kind::Divide, {tile.length, lanes - 1}, lanes), [&] {
    lower_and_advance(1);
    builder.advance(tile.length, -lanes);
  });
}

}  // namespace kirsch::core
