#include "narrow/narrow.h"

#include <algorithm>
#include <bit>

#include "graph/passes/hoist_invariants.h"
#include "graph/passes/inline_cheap.h"
#include "graph/passes/stage_facts.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "narrow/derive_constants.h"
#include "narrow/group_terms.h"
#include "narrow/inline_weights.h"
#include "narrow/join_indices.h"
#include "narrow/lone_products.h"
#include "narrow/make_dots.h"
#include "narrow/narrow_lanes.h"
#include "narrow/nest_sums.h"
#include "narrow/simplify_integers.h"

namespace kirsch::core {

bool is_worth_narrowing(const Graph& graph, const Target& target) {
  return target.abilities().has_vectors && std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return touches_narrow_numbers(stage, graph.tensors);
         });
}

i64 tag_of_ranges(const Graph& graph) {
  constexpr u64 tags = 99999;
  u64 hash = 0;
  for (const TensorInfo& tensor : graph.tensors) {
    if (tensor.role != Role::Constant || !tensor.values) continue;
    const auto [least, most, negative_total, positive_total] = *tensor.values;
    hash = mix_hash(mix_hash(mix_hash(hash + 1, least), most),
                    std::bit_cast<u64>(positive_total - negative_total));
  }
  return hash == 0 ? 0 : static_cast<i64>(hash % tags) + 1;
}

Graph without_ranges(Graph graph) {
  for (TensorInfo& tensor : graph.tensors) {
    if (tensor.role == Role::Constant) tensor.values.reset();
  }
  return graph;
}

Graph prepare_narrowing(Graph graph, const PassLog& log) {
  static constexpr auto passes = std::to_array<Pass<Graph>>({{"inline_widenings", inline_widenings},
                                                             {"settle_counters", settle_counters},
                                                             {"simplify_integers", simplify_integers}});
  return run_passes<Graph>(std::move(graph), passes, log);
}

Graph narrow_arithmetic(Graph graph, const Target& target, const PassLog& log) {
  const auto run = [&](std::string_view name, auto pass) {
    graph = run_pass(name, log, [&] { return pass(std::move(graph)); });
  };
  run("inline_weights", inline_weights);
  run("simplify_integers", simplify_integers);
  run("nest_sums", nest_sums);
  run("join_indices", [&](Graph before) { return join_indices(std::move(before), target); });
  run("make_dots", [&](Graph before) { return make_dots(std::move(before), target); });
  run("derive_scales", [&](Graph before) { return derive_scales(std::move(before), target.isa); });
  run("lower_divisions", lower_divisions);
  run("hoist_subscripts", hoist_subscripts);
  run("group_terms", group_terms);
  run("narrow_lanes", [&](Graph before) { return narrow_lanes(std::move(before), target); });
  run("dot_lone_products", [&](Graph before) { return dot_lone_products(std::move(before), target); });
  for (Stage& stage : graph.stages) stage.formula.merges_gathers = has_subscript(stage);
  std::ranges::stable_partition(graph.stages,
                                [&](const Stage& stage) { return is_derived(stage, graph.tensors); });
  return graph;
}

bool is_narrowed(const Graph& graph) {
  return std::ranges::any_of(graph.stages, [](const Stage& stage) {
    return !stage.formula.inner.empty() || stage.formula.least_lane_bytes < 4 || has_dot(stage);
  });
}

}  // namespace kirsch::core
