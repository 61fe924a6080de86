#include "impl/impl.h"

#include <set>

#include "base/match.h"
#include "impl/legality.h"
#include "spec/conversion.h"

namespace kirsch::core {
namespace {

u64 hash_sizes(u64 hash, const IndexSizes& sizes) {
  for (const IndexSize& entry : sizes) hash = mix_hash(mix_hash(hash, entry.index), entry.size);
  return mix_hash(hash, sizes.size());
}

// The children's Specs tell apart most of what two nodes on one Spec can differ in; this is the rest.
u64 hash_node(u64 hash, const ImplNode& node) {
  hash = mix_hash(hash, node.index());
  return match(
      node, [&](const Hole&) { return hash; }, [&](const Leaf&) { return hash; },
      [&](const Loop& loop) {
        const LoopAction& action = loop.action;
        hash = mix_hash(mix_hash(hash_sizes(hash, action.sizes), action.prefetched), action.unroll);
        return mix_hash(hash, (action.is_parallel ? 1 : 0) + (action.is_balanced ? 2 : 0) +
                                  (action.is_ladder ? 4 : 0) + (8 * action.threads));
      },
      [&](const Move& move) {
        const MoveAction& action = move.action;
        return mix_hash(
            hash, (4 * action.accumulators) + (action.is_prefetched ? 1 : 0) + (action.is_streaming ? 2 : 0));
      },
      [&](const Pipeline& pipeline) {
        for (const StageCall& stage : pipeline.stages) {
          for (const Binding& binding : stage.bindings)
            hash = mix_hash(mix_hash(hash, binding.source), binding.offset.hash());
        }
        return hash;
      });
}

using ImplPairs = std::set<std::pair<const ImplData*, const ImplData*>>;

// Shared subtrees are reached by very many paths, so pairs that branch are compared once.
bool are_same(const ImplData& a, const ImplData& b, ImplPairs& compared) {
  if (&a == &b) return true;
  if (a.hash != b.hash || a.node.index() != b.node.index() || a.children.size() != b.children.size())
    return false;
  if (a.children.size() > 1 && !compared.emplace(&a, &b).second) return true;
  const bool are_nodes_same = std::holds_alternative<Hole>(a.node) ? a.has_hole == b.has_hole
                                                                   : action_of(a.node) == action_of(b.node);
  return are_nodes_same && a.spec == b.spec &&
         std::ranges::equal(a.children, b.children,
                            [&](const Impl& x, const Impl& y) { return are_same(*x, *y, compared); });
}

}  // namespace

bool SameImpl::operator()(const Impl& a, const Impl& b) const {
  ImplPairs compared;
  return are_same(*a, *b, compared);
}

Impl make_impl(Spec spec, ImplNode node, std::vector<Impl> children) {
  ImplData data{std::move(spec), std::move(node), std::move(children)};
  if (const auto* hole = std::get_if<Hole>(&data.node))
    (hole->is_helper ? data.has_open_helper : data.has_hole) = true;
  data.has_oversized_node = is_oversized(data);
  data.hash = hash_node(hash_of(data.spec), data.node);
  for (const Impl& child : data.children) {
    data.has_hole |= child->has_hole;
    data.has_open_helper |= child->has_open_helper;
    data.has_oversized_node |= child->has_oversized_node;
    data.hash = mix_hash(data.hash, child->hash);
  }
  return std::make_shared<const ImplData>(std::move(data));
}

Action action_of(const ImplNode& node) {
  return match(
      node, [](const Hole&) -> Action { KIRSCH_UNREACHABLE(); },
      [](const Leaf&) -> Action { return LeafAction{}; },
      [](const Loop& loop) -> Action { return loop.action; },
      [](const Move& move) -> Action { return move.action; },
      [](const Pipeline& pipeline) {
        return std::visit([](const auto& a) -> Action { return a; }, pipeline.action);
      });
}

bool packs_constant(const Spec& spec, const Move& move) {
  return move.action.level != register_level && !move.action.is_converting &&
         spec.operand(move.action.operand).role == Role::Constant;
}

bool reads_all_inputs(const Spec& spec, const MoveAction& action) {
  return action.is_converting && !conversion_of(*spec.operation, action.operand)->is_lone;
}

bool opens_inner_sum(const Spec& spec, const MoveAction& action) {
  const int output = spec.operation->input_count;
  return spec.operation->is_nested() && action.level == register_level && spec.is_in_registers(output) &&
         (action.operand == all_outputs || action.operand >= output);
}

i64 tile_count(const Loop& loop, const Cut& cut) {
  i64 count = 0;
  for (const Run& run : loop.runs_of(cut)) count += run.count;
  return count;
}

i64 tile_count(const Loop& loop) {
  i64 count = 1;
  for (const Cut& cut : loop.cuts) count = checked_multiply(count, tile_count(loop, cut));
  return count;
}

int task_count(const Loop& loop) {
  // With more, taking a task could cost more than a short tile does.
  constexpr i64 most_for_each_thread = 32;
  return static_cast<int>(std::min(tile_count(loop), most_for_each_thread * loop.threads));
}

double passes_of(const Loop& loop) {
  double passes = 0;
  double executions = 1;
  for (const Cut& cut : loop.cuts) {
    for (const Run& run : loop.runs_of(cut)) passes += executions * static_cast<double>(run.passes());
    executions *= static_cast<double>(tile_count(loop, cut));
  }
  return passes;
}

int body_count(const Loop& loop) {
  int count = 1;
  for (const Cut& cut : loop.cuts) count *= cut.run_count;
  return count;
}

double runs_of_child(const Loop& loop, int child) {
  if (child >= body_count(loop)) return 1;
  double count = 1;
  for (std::size_t c = loop.cuts.size(); c-- > 0;) {
    count *= static_cast<double>(loop.runs_of(loop.cuts[c])[child % loop.cuts[c].run_count].count);
    child /= loop.cuts[c].run_count;
  }
  return count;
}

}  // namespace kirsch::core
