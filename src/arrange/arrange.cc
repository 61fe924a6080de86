#include "arrange/arrange.h"

#include <algorithm>

#include "arrange/choose_layouts.h"
#include "arrange/order_products.h"
#include "arrange/precompute.h"
#include "graph/print.h"
#include "graph/verify.h"

namespace kirsch::core {

Graph arrange(Graph graph, const PassLog& log) {
  static constexpr auto passes = std::to_array<Pass<Graph>>(
      {{"order_products", order_products}, {"choose_layouts", choose_layouts}, {"precompute", precompute}});
  graph.is_exposed = false;
  return run_passes<Graph>(std::move(graph), passes, log);
}

Arranging effect_of_arranging(const Graph& graph) {
  const auto is_reordered = [&](const Stage& stage) { return has_cheaper_order(stage, graph.tensors); };
  if (std::ranges::any_of(graph.stages, is_reordered) || has_work_to_precompute(graph))
    return Arranging::SavesWork;
  return has_layouts_to_change(graph) ? Arranging::ChangesLayouts : Arranging::ChangesNothing;
}

}  // namespace kirsch::core
