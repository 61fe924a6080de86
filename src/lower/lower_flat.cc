// A flat elementwise Impl is one loop over one index, perhaps shared among threads first. Its length, and
// a task's share of it, are parameters: whole tiles run first, then the remainder as masked vectors.
#include "lower/lowerer.h"

namespace kirsch::core {
namespace {

// Whether an Impl only moves operands to registers, and computes vectors along index 0.
bool is_one_row(const ImplData& impl) {
  if (const auto* move = std::get_if<Move>(&impl.node))
    return move->action.level == register_level && is_one_row(*impl.children[0]);
  return std::holds_alternative<Leaf>(impl.node) && impl.spec.lanes_index == 0 &&
         impl.spec.sizes[0] <= 8 * i64{impl.spec.lanes};
}

int lanes_below(const ImplData& impl) {
  return impl.children.empty() ? impl.spec.lanes : lanes_below(*impl.children[0]);
}

bool is_flat_loop(const ImplData& impl) {
  const auto* loop = std::get_if<Loop>(&impl.node);
  return loop != nullptr && !loop->action.is_parallel && !loop->action.is_balanced &&
         loop->action.prefetched == 0 &&
         std::ranges::all_of(impl.children, [](const Impl& body) { return is_one_row(*body); }) &&
         loop->runs[0].size % lanes_below(*impl.children[0]) == 0;
}

bool is_rewrite(const ImplData& impl) {
  const auto* pipeline = std::get_if<Pipeline>(&impl.node);
  return pipeline != nullptr && pipeline->stages.size() == 1 && pipeline->buffers.empty();
}

}  // namespace

std::vector<i64> Lowerer::work_amounts_of(const Impl& root) {
  if (is_rewrite(*root)) return work_amounts_of(root->children[0]);
  const Spec& spec = root->spec;
  const auto* loop = std::get_if<Loop>(&root->node);
  if (loop == nullptr || spec.is_compose() || spec.has_reduction() || spec.index_count() != 1 ||
      !spec.overhangs.empty() ||
      std::ranges::any_of(spec.axes, [](const Axis& axis) { return axis.block != 0; })) {
    return {};
  }
  if (is_flat_loop(*root)) return {spec.sizes[0]};
  const bool are_shares_alike = std::ranges::all_of(root->children, [&](const Impl& share) {
    return is_flat_loop(*share) && share->children[0]->hash == root->children[0]->children[0]->hash;
  });
  if (loop->tasks != tile_count(*loop) || loop->action.is_balanced || !are_shares_alike) return {};
  return {spec.sizes[0], loop->runs[0].size};
}

void Lowerer::lower_flat(const Impl& impl, const Frame& frame, std::span<const ir::Scalar> amounts) {
  using Kind = FunctionBuilder::Kind;
  note_origin(*impl, frame);
  if (is_rewrite(*impl)) return lower_flat(impl->children[0], stage_frame(impl, 0, frame), amounts);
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
  const Impl& body = impl->children[0];
  Frame tile = frame;
  for (Cursor& cursor : tile.cursors) cursor = {builder.copy(cursor)};
  const auto lower_and_advance = [&](i64 positions) {
    lower_inline(body, tile);
    note_origin(*impl, frame);
    for (int number = 0; number < spec.operand_count(); ++number) {
      const i64 step = offset_along(spec, number, 0, positions) * cursor_unit(spec.operand(number));
      if (step != 0) builder.advance(tile.cursors[number].reg, step);
    }
  };
  const i64 size = loop.runs[0].size;
  builder.loop(builder.arithmetic(Kind::Divide, amounts[0], size), [&] { lower_and_advance(size); });
  const int lanes = lanes_below(*body);
  tile.length = builder.copy(builder.arithmetic(Kind::Remainder, amounts[0], size));
  builder.loop(builder.arithmetic(Kind::Divide, {tile.length, lanes - 1}, lanes), [&] {
    lower_and_advance(lanes);
    builder.advance(tile.length, -lanes);
  });
}

}  // namespace kirsch::core
