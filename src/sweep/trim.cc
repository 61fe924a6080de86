#include "sweep/trim.h"

#include <map>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "sweep/halves.h"
#include "sweep/recurrence.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// A tensor is one constant outside some positions of a dimension.
struct Support {
  int dimension = 0;
  Size begin;
  Size end;
  u64 outside = 0;
};

// The stage with that said at each read.
Stage with_supports(const Stage& stage, const std::multimap<int, Support>& supports, Tensors& tensors) {
  Rewriter rewriter(stage);
  rewriter.run([&](NodeId /*id*/, const FormulaNode& node) {
    if (node.op != Op::Read || stage.inputs[node.immediate].fill) return no_node;
    const Use& use = stage.inputs[node.immediate];
    NodeBuilder& nodes = rewriter.nodes();
    NodeId value = nodes.add(node);
    for (auto [entry, end] = supports.equal_range(use.tensor); entry != end; ++entry) {
      const Support& support = entry->second;
      const Access& access = use.accesses[support.dimension];
      for (const Access& margin : {margin_between({.offset = support.begin}, access),
                                   margin_between(access, {.offset = support.end - 1})}) {
        if (access.reach != 0) continue;
        const NodeId count = rewriter.read({plain_counter(tensors), {margin}}, DType::I64);
        value = unless_negative(nodes, count, value, support.outside);
      }
    }
    return value;
  });
  return std::move(rewriter).finish_untidied();
}

// What a region's terms or its result are, if that does not count.
std::optional<u64> idle_value(const Region& region, int index) {
  const Stage& stage = region.stage();
  if (stage.indices[index].is_reduction) return adds_nothing(stage) ? std::optional<u64>(0) : std::nullopt;
  const FormulaNode& result = stage.formula.nodes[stage.formula.results[0]];
  return result.op == Op::Constant ? std::optional(result.immediate) : std::nullopt;
}

std::optional<Support> support_along(const Region& whole, int index, Tensors& tensors) {
  const std::vector<Region> regions = cut_regions(whole, u64{1} << index, tensors, {.absorbs = true});
  if (regions.size() < 2) return std::nullopt;
  std::optional<u64> outside = idle_value(regions.back(), index);
  if (!outside) outside = idle_value(regions.front(), index);
  const Size extent = whole.stage().indices[index].size;
  Support support{index, extent, 0, outside.value_or(0)};
  for (const Region& region : regions) {
    if (!outside || idle_value(region, index) == outside) continue;
    support.begin = minimum(support.begin, region.box[index].begin());
    support.end = maximum(support.end, region.box[index].end());
  }
  return outside ? std::optional(support) : std::nullopt;
}

// For each dimension, the positions that are read.
using Demand = std::vector<Ends>;

void add_demands(const Stage& stage, std::map<int, std::optional<Demand>>& demands, Tensors& tensors) {
  if (std::ranges::none_of(stage.inputs, [&](const Use& use) { return demands.contains(use.tensor); }))
    return;
  for (const Region& region : cut_regions(whole_region(stage, tensors), ~u64{0}, tensors)) {
    for (const Use& use : region.stage().inputs) {
      if (!demands.contains(use.tensor)) continue;
      std::optional<Demand>& known = demands[use.tensor];
      Demand demand;
      for (const Access& access : use.accesses) {
        Ends ends{access.offset, access.offset + access.reach};
        for (const Term& term : access.terms) {
          const Interval& along = region.box[term.index];
          ends.first += (term.coefficient > 0 ? along.begin() : along.end() - 1) * term.coefficient;
          ends.last += (term.coefficient > 0 ? along.end() - 1 : along.begin()) * term.coefficient;
        }
        if (known)
          ends = {minimum(ends.first, (*known)[demand.size()].first),
                  maximum(ends.last, (*known)[demand.size()].last)};
        demand.push_back(ends);
      }
      known = std::move(demand);
    }
  }
}

// A read that a condition discards may now fall outside what is written. It gets a fill, or is clamped.
Stage kept_within(const Stage& stage, const Use& written, const Shape& extents, Tensors& tensors) {
  Rewriter rewriter(stage);
  rewriter.run([&](NodeId /*id*/, FormulaNode node) {
    if (node.op != Op::Subscript || stage.inputs[subscripted_operand(node)].tensor != written.tensor)
      return no_node;
    const Ends ends = ends_of(written.accesses[subscripted_dimension(node)], extents);
    if (ends.first == 0 && ends.extent() == tensors[written.tensor].shape[subscripted_dimension(node)])
      return no_node;
    NodeBuilder& nodes = rewriter.nodes();
    const auto number = [&](Size size) {
      return rewriter.read({plain_counter(tensors), {{.offset = size}}}, DType::I64);
    };
    const NodeId position = nodes.apply(Op::Minimum, DType::I64, node.arguments[0], number(ends.last));
    node.arguments[0] =
        nodes.apply(Op::Subtract, DType::I64,
                    nodes.apply(Op::Maximum, DType::I64, position, number(ends.first)), number(ends.first));
    return nodes.add(node);
  });
  Stage kept = std::move(rewriter).finish_untidied();
  for (Use& use : kept.inputs) {
    for (std::size_t d = 0; use.tensor == written.tensor && d < use.accesses.size(); ++d) {
      Access& access = use.accesses[d];
      const Ends ends = ends_of(written.accesses[d], extents);
      if (ends.first == 0 && ends.extent() == tensors[written.tensor].shape[d]) continue;
      const Ends own = ends_of(access, extents_of(kept.indices));
      if (access.reach != 0) {
        access = {
            {}, ends.first, std::min(ends.extent().most(), tensors[written.tensor].shape[d].most()) - 1};
      } else if (!use.fill && !(is_at_most(ends.first, own.first) && is_at_most(own.last, ends.last))) {
        use.fill = 0;
      }
    }
  }
  return kept;
}

}  // namespace

void trim_sums(std::vector<Stage>& stages, Tensors& tensors) {
  std::multimap<int, Support> supports;
  for (Stage& stage : stages) {
    const Stage probe = with_supports(stage, supports, tensors);
    if (!stage.orders.empty() || !has_conditions(probe, tensors)) continue;
    const Region whole = whole_region(probe, tensors, {.absorbs = true});
    for (int index = 0; index < std::ssize(stage.indices); ++index) {
      const bool is_reduced = stage.indices[index].is_reduction;
      const int dimension = is_reduced ? 0 : dimension_along(stage.outputs[0], index);
      const std::optional<Support> support =
          dimension < 0 ? std::nullopt : support_along(whole, index, tensors);
      if (!support) continue;
      if (is_reduced) {
        stage = shifted(std::move(stage), index, support->begin, maximum(support->end - support->begin, 0));
      } else {
        const Size offset = stage.outputs[0].accesses[dimension].offset;
        supports.insert({stage.outputs[0].tensor,
                         {dimension, support->begin + offset, support->end + offset, support->outside}});
      }
    }
  }
}

void trim_to_demand(std::vector<Stage>& stages, const std::vector<int>& locals, Tensors& tensors) {
  std::map<int, std::optional<Demand>> demands;
  for (const int tensor : locals) demands[tensor];
  for (std::size_t number = stages.size(); number-- > 0;) {
    Stage& stage = stages[number];
    const auto is_demanded = [&](const Use& output) {
      return demands.contains(output.tensor) && demands[output.tensor];
    };
    const bool can_trim = stage.orders.empty() && std::ranges::all_of(stage.outputs, is_demanded);
    for (const int index : indices_in(can_trim ? parallel_indices(stage) : 0)) {
      const Size extent = stage.indices[index].size;
      Ends wanted{extent, -1};
      for (const Use& output : stage.outputs) {
        const int d = dimension_along(output, index);
        const Ends read = d < 0 ? Ends{0, extent - 1} : (*demands[output.tensor])[d];
        const Size offset = d < 0 ? 0 : output.accesses[d].offset;
        wanted = {minimum(wanted.first, maximum(read.first - offset, 0)),
                  maximum(wanted.last, minimum(read.last - offset, extent - 1))};
      }
      if (can_shift(stage, index, tensors))
        stage = shifted(std::move(stage), index, wanted.first, maximum(wanted.extent(), 0));
    }
    add_demands(stage, demands, tensors);
  }
  // This would drop the fills that `kept_within` adds, since it knows only the whole tensors.
  for (Stage& stage : stages) stage = whole_region(stage, tensors).stage();
  for (std::size_t number = 0; number < stages.size(); ++number) {
    for (const Use& output :
         stages[number].orders.empty() ? stages[number].outputs : std::span<const Use>()) {
      for (Stage& reader : std::span(stages).subspan(number + 1)) {
        if (demands.contains(output.tensor) &&
            std::ranges::count(reader.inputs, output.tensor, &Use::tensor) != 0)
          reader = kept_within(reader, output, extents_of(stages[number].indices), tensors);
      }
    }
  }
}

}  // namespace kirsch::core
