#include "arrange/arrange.h"

#include <algorithm>

#include "arrange/choose_layouts.h"
#include "arrange/order_products.h"
#include "arrange/precompute.h"
#include "arrange/skip_unread.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "sweep/online_softmax.h"

namespace kirsch::core {

Graph arrange(Graph graph, const PassLog& log) {
  static constexpr auto passes = std::to_array<Pass<Graph>>({{"skip_unread", skip_unread},
                                                             {"order_products", order_products},
                                                             {"defer_divisors", defer_divisors},
                                                             {"choose_layouts", choose_layouts},
                                                             {"precompute", precompute}});
  graph.is_exposed = false;
  return run_passes<Graph>(std::move(graph), passes, log);
}

Arranging effect_of_arranging(const Graph& graph) {
  const auto is_reordered = [&](const Stage& stage) { return has_cheaper_order(stage, graph.tensors); };
  if (std::ranges::any_of(graph.stages, is_reordered) || has_work_to_precompute(graph) ||
      has_unread_work(graph))
    return Arranging::SavesWork;
  return has_layouts_to_change(graph) ? Arranging::ChangesLayouts : Arranging::ChangesNothing;
}

}  // namespace kirsch::core
