#include "sweep/expose.h"

#include "graph/passes/work.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "narrow/rewriter.h"
#include "sweep/halves.h"
#include "sweep/online_softmax.h"
#include "sweep/regions.h"
#include "sweep/running_sums.h"

namespace kirsch::core {
namespace {

// Coordinates in space, or the colours of a pixel; and a window of 5 by 5 that gathers at its borders.
constexpr i64 most_plain_terms = 4;
constexpr i64 most_gathered_terms = 25;

Graph write_out_short_sums(Graph graph) {
  for (Stage& stage : graph.stages) {
    if (is_short_sum(stage, graph.tensors)) stage = tidy(with_terms_written_out(stage, TermOrder::Rising));
  }
  return graph;
}

}  // namespace

bool is_short_sum(const Stage& stage, const Tensors& tensors) {
  const std::optional<i64> terms = fixed_term_count(stage);
  const bool has_borders = has_subscript(stage) && has_conditions(stage, tensors);
  return terms && *terms <= (has_borders ? most_gathered_terms : most_plain_terms) &&
         *terms * std::ssize(stage.inputs) < max_operands / 2 &&
         std::ranges::all_of(
             indices_in(~parallel_indices(stage) & ((u64{2} << (stage.indices.size() - 1)) - 1)),
             [&](int index) { return can_shift(stage, index, tensors); });
}

bool is_changed_by_exposing(const Graph& graph) {
  const Stage& stage = graph.stages[0];
  return has_conditions(stage, graph.tensors) &&
         (is_short_sum(stage, graph.tensors) || has_recurrence(find_running_sums(graph)));
}

Graph prepare_exposing(Graph graph, const PassLog& log) {
  static constexpr auto passes = std::to_array<Pass<Graph>>(
      {{"write_out_short_sums", write_out_short_sums}, {"defer_divisors", defer_divisors}});
  return run_passes<Graph>(std::move(graph), passes, log);
}

Graph finish_exposing(Graph graph, const PassLog& log) {
  return run_pass("find_running_sums", log, [&] { return find_running_sums(std::move(graph)); });
}

}  // namespace kirsch::core
