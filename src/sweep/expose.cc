#include "sweep/expose.h"

#include "graph/passes/dataflow.h"
#include "graph/passes/inline_tensor.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "sweep/halves.h"
#include "sweep/online_softmax.h"
#include "sweep/regions.h"
#include "sweep/running_sums.h"
#include "sweep/share_divisors.h"
#include "sweep/split_scatters.h"
#include "sweep/tuples.h"

namespace kirsch::core {
namespace {

// Coordinates in space, or the colours of a pixel; and a window of 5 by 5 that gathers at its borders.
constexpr i64 most_plain_terms = 4;
constexpr i64 most_gathered_terms = 25;
constexpr double least_expansion = 16;

Graph write_out_short_sums(Graph graph) {
  for (Stage& stage : graph.stages) {
    if (is_short_sum(stage, graph.tensors)) stage = tidy(with_terms_written_out(stage, TermOrder::Rising));
  }
  return graph;
}

// A register tile shares what is computed for a few results, so a large tensor that is made of small ones,
// such as the distances between all pairs of points, is not stored for the sake of a short index.
Graph inline_into_sums(Graph graph) {
  std::vector<Wiring> wirings = wiring_of(graph);
  for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
    const Wiring& wiring = wirings[tensor];
    if (wiring.writer.stage < 0 || wiring.readers.size() != 1) continue;
    const Stage& writer = graph.stages[wiring.writer.stage];
    const Stage& sum = graph.stages[wiring.readers[0].stage];
    const Use& read = sum.inputs[wiring.readers[0].operand];
    const double elements = point_count(writer, ~u64{0});
    const auto is_small = [&](const Use& use) {
      return least_expansion * point_count(writer, varying_indices(use, writer)) <= elements;
    };
    const u64 repeating = ~varying_indices(read, sum);
    if (!writer.formula.reduction && sum.formula.reduction && !read.fill && !has_subscript(sum) &&
        point_count(sum, repeating & ~parallel_indices(sum)) == 1 &&
        point_count(sum, repeating) <= most_plain_terms &&
        point_count(sum, ~u64{0}) <= most_plain_terms * elements &&
        std::ranges::all_of(writer.inputs, is_small) && !why_not_inline(graph, tensor)) {
      graph = inline_tensor(std::move(graph), tensor);
      wirings = wiring_of(graph);
    }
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
         (is_short_sum(stage, graph.tensors) || is_sum_of_scatters(stage, graph.tensors) ||
          has_recurrence(find_running_sums(graph)));
}

Graph prepare_exposing(Graph graph, const PassLog& log) {
  static constexpr auto passes = std::to_array<Pass<Graph>>({{"write_out_short_sums", write_out_short_sums},
                                                             {"inline_into_sums", inline_into_sums},
                                                             {"defer_divisors", defer_divisors},
                                                             {"share_divisors", share_divisors},
                                                             {"split_scatters", split_scatters},
                                                             {"gather_tuples", gather_tuples}});
  return run_passes<Graph>(std::move(graph), passes, log);
}

Graph finish_exposing(Graph graph, const PassLog& log) {
  return run_pass("find_running_sums", log, [&] { return find_running_sums(std::move(graph)); });
}

}  // namespace kirsch::core
