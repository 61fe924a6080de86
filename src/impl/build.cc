#include "impl/build.h"

#include <unordered_map>

#include "base/match.h"
#include "impl/legality.h"
#include "spec/buffering.h"
#include "spec/merge.h"

namespace kirsch::core {
namespace {

// A loop down to single elements or vectors along `indices`, if it would have more than one tile.
std::optional<Action> finest_loop(const Spec& spec, IndexSet indices) {
  LoopAction loop;
  for (int index = 0; index < spec.index_count(); ++index) {
    const i64 size = index == spec.lanes_index ? spec.lanes : 1;
    if (contains(indices, index) &&
        (spec.sizes[index] > size || !has_fixed_vectors(spec.extent(index), size)))
      loop.sizes.push_back({index, size});
  }
  return loop.sizes.empty() ? std::nullopt : std::optional<Action>(loop);
}

Action naive_action(const Spec& spec) {
  if (spec.is_compose())
    return has_recurrence(spec.operation->composition->graph) ? Action(SweepAction{SweepAction::Kind::Recur})
                                                              : PipelineAction{};
  const Operation& operation = *spec.operation;
  if (auto tile = finest_loop(spec, ~operation.reduction_indices)) return *tile;
  for (int number = operation.input_count; number < spec.operand_count(); ++number) {
    if (!spec.is_in_registers(number))
      return MoveAction{.operand = number + 1 == spec.operand_count() ? number : all_outputs};
  }
  if (auto split = finest_loop(spec, operation.outer_indices())) return *split;
  if (operation.is_nested()) return MoveAction{.operand = operation.input_count};
  constexpr int most_moved_one_by_one = 4;
  for (int number = 0; number < operation.input_count; ++number) {
    if (!spec.operand(number).is_in_term || spec.is_in_registers(number)) continue;
    return MoveAction{.operand = operation.input_count > most_moved_one_by_one ? all_inputs : number};
  }
  return LeafAction{};
}

Impl fill_shared(const Impl& impl, const std::function<Impl(const Spec&)>& fill,
                 std::unordered_map<const ImplData*, Impl>& filled) {
  if (!impl->has_hole) return impl;
  if (const auto known = filled.find(impl.get()); known != filled.end()) return known->second;
  if (std::holds_alternative<Hole>(impl->node)) return filled[impl.get()] = fill(impl->spec);
  std::vector<Impl> children;
  children.reserve(impl->children.size());
  for (const Impl& child : impl->children) children.push_back(fill_shared(child, fill, filled));
  return filled[impl.get()] = make_impl(impl->spec, impl->node, std::move(children));
}

// The names of a Spec that reduces into a buffer, or of the one that then finishes.
Names buffered_reduction_names(const Spec& spec, Names names, bool is_finish) {
  const int inputs = spec.operation->input_count;
  if (!is_finish) {
    names.operands.resize(inputs + 1);
  } else {
    names.operands.insert(names.operands.begin() + inputs, names.operands[inputs] + "_partial");
  }
  return names;
}

}  // namespace

Impl open_impl(Spec spec, const Target& target) {
  const ImplNode node = is_automatic_leaf(spec, target) ? ImplNode(Leaf{}) : ImplNode(Hole{});
  return make_impl(std::move(spec), node, {});
}

Impl build_node(const Spec& spec, const Action& action, const Target& target) {
  Expansion expansion;
  expand(spec, action, target, expansion);

  const bool is_loop = std::holds_alternative<Loop>(expansion.node);
  ImplSet bodies;
  std::vector<Impl> children;
  for (Child& child : expansion.children) {
    if (expansion.is_helper(children.size())) {
      children.push_back(target.abilities().schedules_copies
                             ? make_impl(std::move(child.spec), Hole{.is_helper = true}, {})
                             : complete(child.spec, target));
      continue;
    }
    const Impl body = open_impl(std::move(child.spec), target);
    children.push_back(is_loop ? *bodies.insert(body).first : body);
  }
  return make_impl(spec, std::move(expansion.node), std::move(children));
}

Impl fill_holes(const Impl& impl, const std::function<Impl(const Spec&)>& fill) {
  std::unordered_map<const ImplData*, Impl> filled;
  return fill_shared(impl, fill, filled);
}

Impl complete(const Spec& spec, const Target& target) {
  if (is_empty(spec)) return make_impl(spec, Leaf{}, {});
  return fill_holes(build_node(spec, naive_action(spec), target),
                    [&](const Spec& hole) { return complete(hole, target); });
}

int scheduled_child_count(const ImplData& impl) {
  if (const auto* loop = std::get_if<Loop>(&impl.node)) return body_count(*loop);
  const auto* pipeline = std::get_if<Pipeline>(&impl.node);
  return std::holds_alternative<Move>(impl.node) || (pipeline != nullptr && pipeline->is_rewrite())
             ? 1
             : static_cast<int>(impl.children.size());
}

Names child_names(const ImplData& impl, const Names& names, int child) {
  const bool is_helper = child >= scheduled_child_count(impl);
  return match(
      impl.node, [&](const Hole&) { return names; }, [&](const Leaf&) { return names; },
      [&](const Loop& loop) {
        return loop.partial_result_bytes == 0 ? names : buffered_reduction_names(impl.spec, names, is_helper);
      },
      [&](const Move& move) {
        if (move.action.level == register_level) return names;
        const int operand = move.action.operand;
        if (impl.spec.operand(operand).is_output() && impl.spec.has_reduction()) {
          return buffered_reduction_names(impl.spec, names, is_helper);
        }
        if (!is_helper) return names;
        const std::string buffer = names.operands[operand] + "_buffer";
        if (!reads_all_inputs(impl.spec, move.action)) return copy_names(impl.spec, operand, names, buffer);
        Names converting = names;
        converting.operands.resize(impl.spec.operation->input_count);
        converting.operands.push_back(buffer);
        return converting;
      },
      [&](const Pipeline& pipeline) {
        return impl.spec.is_compose() ? pipeline.stages[child].names : merge_indices(impl.spec, names).names;
      });
}

}  // namespace kirsch::core
