#include "steps/apply.h"

#include "impl/legality.h"
#include "steps/explain_obstacle.h"
#include "steps/resolve.h"

namespace kirsch::core {
namespace {

// Deeper trees than any schedule needs would overflow the stack of those who walk them.
constexpr int max_impl_depth = 256;

bool is_joint_loop(const ImplData& impl) {
  const auto* loop = std::get_if<Loop>(&impl.node);
  return loop != nullptr && !loop->is_apart;
}

// Which child the next step goes to, at each node that takes its children one after another.
std::vector<int> position_of_next_hole(const ImplData& impl) {
  std::optional<std::vector<int>> first;
  for (int child = 0; child < std::ssize(impl.children); ++child) {
    if (!impl.children[child]->has_hole) continue;
    std::vector<int> position = position_of_next_hole(*impl.children[child]);
    if (!is_joint_loop(impl)) {
      if (scheduled_child_count(impl) > 1) position.insert(position.begin(), child);
      return position;
    }
    if (!first || position < *first) first = std::move(position);
    if (first->empty()) break;
  }
  return first.value_or(std::vector<int>{});
}

// `old` with another action at its top, which leaves its children the same Specs. The helpers below are open
// again, since the model may now expect their operands elsewhere.
Impl rebuild(const Impl& old, const Action& action, const Target& target) {
  const Impl node = build_node(old->spec, action, target);
  std::vector<Impl> children = node->children;
  for (int child = 0; child < scheduled_child_count(*node); ++child) {
    const Impl& was = old->children[child];
    children[child] =
        std::holds_alternative<Hole>(was->node) ? was : rebuild(was, action_of(was->node), target);
  }
  ImplNode kept = node->node;
  if (auto* loop = std::get_if<Loop>(&kept)) loop->is_apart = std::get<Loop>(old->node).is_apart;
  return make_impl(old->spec, std::move(kept), std::move(children));
}

class StepApplier {
 public:
  StepApplier(const Step& step, const Target& target) : step_(step), target_(target) {}

  Impl visit(const Impl& impl, const Names& names, int depth) {
    if (depth >= max_impl_depth)
      refuse("{}: a schedule may nest at most {} steps", step_.name, max_impl_depth);
    if (std::holds_alternative<Hole>(impl->node)) return fill(impl, names);
    const bool is_loop = std::holds_alternative<Loop>(impl->node);
    const std::vector<int> next = is_joint_loop(*impl) ? position_of_next_hole(*impl) : std::vector<int>{};
    std::vector<Impl> children = impl->children;
    ImplMap<Impl> replaced;
    for (int child = 0; child < std::ssize(children); ++child) {
      const Impl& old = impl->children[child];
      if (!old->has_hole) continue;
      if (const auto known = replaced.find(old); is_loop && known != replaced.end()) {
        children[child] = known->second;
      } else if (is_joint_loop(*impl) ? position_of_next_hole(*old) == next : replaced.empty()) {
        children[child] = replaced[old] = visit_once(old, child_names(*impl, names, child), depth + 1);
      }
    }
    return take_up_prefetch(make_impl(impl->spec, impl->node, std::move(children)));
  }

 private:
  struct Visited {
    Impl impl;
    int prefetched = -1;
  };

  // Nested loops with remainders reach the same few bodies by very many paths.
  Impl visit_once(const Impl& impl, const Names& names, int depth) {
    if (impl->spec.is_compose()) return visit(impl, names, depth);
    Visited& visited = visited_[impl];
    if (!visited.impl) visited = {visit(impl, names, depth), prefetched_};
    prefetched_ = visited.prefetched;
    return visited.impl;
  }

  Impl fill(const Impl& hole, const Names& names) {
    const Resolved resolved = resolve(step_, hole->spec, names, target_, sizing_);
    sizing_ = Sizing::Clamped;
    if (!resolved.action) return hole;
    if (const auto obstacle = obstacle_to(hole->spec, *resolved.action, target_)) {
      refuse("{}: {}", step_.name, explain(*obstacle, hole->spec, names, target_));
    }
    prefetched_ = resolved.prefetched_input;
    Impl impl = build_node(hole->spec, *resolved.action, target_);
    if (!resolved.is_apart) return impl;
    Loop loop = std::get<Loop>(impl->node);
    loop.is_apart = true;
    return make_impl(impl->spec, loop, impl->children);
  }

  // A move's prefetch belongs to the nearest loop, outside the registers, that steps through the operand.
  Impl take_up_prefetch(const Impl& impl) {
    if (std::holds_alternative<Pipeline>(impl->node)) prefetched_ = -1;
    const auto* loop = std::get_if<Loop>(&impl->node);
    if (prefetched_ < 0 || loop == nullptr || has_operand_in_registers(impl->spec) ||
        !contains(impl->spec.operand(prefetched_).indices, loop->cuts.back().index)) {
      return impl;
    }
    LoopAction action = loop->action;
    action.prefetched |= u64{1} << std::exchange(prefetched_, -1);
    return rebuild(impl, action, target_);
  }

  const Step& step_;
  const Target& target_;
  Sizing sizing_ = Sizing::Exact;
  int prefetched_ = -1;
  ImplMap<Visited> visited_;
};

// Takes steps off the front of `steps` until `impl` has no hole. A pipeline is rebuilt once, and not for each
// step, which would take time quadratic in its stages.
Impl take_steps_for(Impl impl, const Names& names, std::span<const Step>& steps, const Target& target,
                    int depth) {
  for (; impl->has_hole && !steps.empty(); steps = steps.subspan(1)) {
    if (std::holds_alternative<Pipeline>(impl->node)) {
      std::vector<Impl> stages = impl->children;
      for (int stage = 0; stage < std::ssize(stages) && !steps.empty(); ++stage) {
        if (!stages[stage]->has_hole) continue;
        stages[stage] =
            take_steps_for(stages[stage], child_names(*impl, names, stage), steps, target, depth + 1);
      }
      return make_impl(impl->spec, impl->node, std::move(stages));
    }
    impl = StepApplier(steps.front(), target).visit(impl, names, depth);
  }
  return impl;
}

}  // namespace

Impl apply_to_holes(const Impl& root, const Names& names, std::span<const Step> steps, const Target& target) {
  Impl result = take_steps_for(root, names, steps, target, 0);
  for (const Step& step : steps) {
    // A row of one vector is a leaf by itself, so a chain that suits wider rows has nothing left to do.
    if (step.name != "leaf" || !step.arguments.empty())
      refuse("{}: the schedule is complete, and has no hole left for this step", step.name);
  }
  return result;
}

}  // namespace kirsch::core
