#include "impl/schedule.h"

#include "graph/print.h"
#include "graph/verify.h"
#include "impl/build.h"
#include "math/limit_fusing.h"
#include "spec/fold.h"

namespace kirsch::core {

Schedule unscheduled(Graph graph, Target target, int threads) {
  graph = run_pass("front", {}, [&] { return std::move(graph); });
  graph = limit_fusing_of_shared_values(std::move(graph));
  PlacedGraph placed{std::move(graph), {}};
  for (const TensorInfo& tensor : placed.graph.tensors) {
    placed.placements.push_back({.level = static_cast<std::uint8_t>(target.last_level()),
                                 .alignment_bytes = alignment_after(tensor.alignment_bytes, 0)});
  }
  const std::vector<Lifetime> lifetimes = lifetimes_of(placed.graph);
  const StageRange all{0, static_cast<int>(placed.graph.stages.size())};
  if (!target.abilities().has_threads) threads = 1;
  const bool writes_intermediate =
      all.end == 1 && std::ranges::any_of(placed.graph.stages[0].outputs, [&](const Use& use) {
        return placed.graph.tensors[use.tensor].role == Role::Intermediate;
      });
  Piece piece =
      writes_intermediate ? compose(placed, lifetimes, all, threads) : fold(placed, lifetimes, all, threads);
  Impl root = open_impl(std::move(piece.spec), target);
  return {std::make_shared<const Graph>(std::move(placed.graph)),
          std::make_shared<const Target>(std::move(target)), std::move(root),
          std::make_shared<const StageCall>(StageCall{std::move(piece.bindings), std::move(piece.names)})};
}

}  // namespace kirsch::core
