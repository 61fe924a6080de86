#include "impl/runnable.h"

#include <algorithm>

#include "impl/build.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

// A wider row would make the masked vectors after it a long loop.
constexpr i64 most_flat_row_vectors = 8;

Impl without_oversized_nodes(const Impl& impl, const Target& target, ImplMap<Impl>& known) {
  if (!impl->has_oversized_node) return impl;
  if (const auto found = known.find(impl); found != known.end() && !impl->spec.is_compose())
    return found->second;
  if (is_oversized(*impl) && !impl->has_hole) {
    const bool is_window = std::holds_alternative<Leaf>(impl->node) && is_valid_leaf(impl->spec, target);
    return known[impl] = is_window ? impl : complete(impl->spec, target);
  }
  std::vector<Impl> children;
  for (const Impl& child : impl->children) children.push_back(without_oversized_nodes(child, target, known));
  return known[impl] = make_impl(impl->spec, impl->node, std::move(children));
}

// The leaf, if an Impl only moves operands to registers and computes vectors along index 0; else null.
const ImplData* leaf_of_row(const ImplData& impl) {
  if (const auto* move = std::get_if<Move>(&impl.node))
    return move->action.level == register_level ? leaf_of_row(*impl.children[0]) : nullptr;
  const bool is_vectors = std::holds_alternative<Leaf>(impl.node) && impl.spec.lanes_index == 0 &&
                          impl.spec.sizes[0] <= most_flat_row_vectors * impl.spec.lanes;
  return is_vectors ? &impl : nullptr;
}

bool is_flat_loop(const ImplData& impl) {
  const auto* loop = std::get_if<Loop>(&impl.node);
  return loop != nullptr && loop->action == LoopAction{loop->action.sizes} &&
         std::ranges::all_of(impl.children, [](const Impl& body) { return leaf_of_row(*body) != nullptr; }) &&
         loop->runs[0].size % leaf_of_row(*impl.children[0])->spec.lanes == 0;
}

// The moves of `row`, for one masked vector.
Impl masked_like(const ImplData& row, const Spec& vector, const Target& target) {
  const auto* move = std::get_if<Move>(&row.node);
  if (move == nullptr) return make_impl(vector, Leaf{}, {});
  MoveAction action = move->action;
  action.is_streaming = action.is_prefetched = false;
  const Impl node = build_node(vector, action, target);
  return make_impl(vector, node->node, {masked_like(*row.children[0], node->children[0]->spec, target)});
}

Impl with_masked_tail(const ImplData& impl, const Target& target) {
  const Impl& row = impl.children[0];
  const int lanes = leaf_of_row(*row)->spec.lanes;
  Loop loop = std::get<Loop>(impl.node);
  const Run whole = loop.runs[0];
  loop.runs = {whole, {ceil_div(impl.spec.sizes[0] % whole.size, lanes), lanes}};
  loop.cuts[0].run_count = 2;
  loop.has_run_time_length = true;
  Spec vector = row->spec;
  narrow_to_run(vector, 0, 0, {2, lanes});
  return make_impl(impl.spec, loop, {row, masked_like(*row, vector, target)});
}

Impl with_run_time_length(const Impl& impl, const Target& target) {
  const Spec& spec = impl->spec;
  if (const auto* rewrite = std::get_if<Pipeline>(&impl->node);
      rewrite != nullptr && rewrite->stages.size() == 1 && rewrite->buffers.empty()) {
    const Impl stage = with_run_time_length(impl->children[0], target);
    return stage == impl->children[0] ? impl : make_impl(spec, *rewrite, {stage});
  }
  const auto* loop = std::get_if<Loop>(&impl->node);
  if (loop == nullptr || spec.is_compose() || spec.has_reduction() || spec.index_count() != 1 ||
      !spec.overhangs.empty() ||
      std::ranges::any_of(spec.axes, [](const Axis& axis) { return axis.block != 0; })) {
    return impl;
  }
  if (is_flat_loop(*impl)) return with_masked_tail(*impl, target);
  const bool are_shares_alike = std::ranges::all_of(impl->children, [&](const Impl& share) {
    return is_flat_loop(*share) && SameImpl()(share->children[0], impl->children[0]->children[0]);
  });
  if (loop->tasks != tile_count(*loop) || loop->action.is_balanced || !are_shares_alike) return impl;
  Loop parallel = *loop;
  parallel.has_run_time_length = true;
  std::vector<Impl> shares;
  for (const Impl& share : impl->children) shares.push_back(with_masked_tail(*share, target));
  return make_impl(spec, parallel, std::move(shares));
}

}  // namespace

Impl runnable(const Schedule& schedule) {
  ImplMap<Impl> known;
  return with_run_time_length(without_oversized_nodes(schedule.root, *schedule.target, known),
                              *schedule.target);
}

}  // namespace kirsch::core
