#include "impl/schedule.h"

#include "graph/print.h"
#include "graph/verify.h"
#include "impl/build.h"
#include "math/limit_fusing.h"
#include "spec/fold.h"

namespace kirsch::core {
namespace {

enum class Root : std::uint8_t { Simplest, Compose };

Schedule first_hole_of(Graph graph, std::shared_ptr<const Target> shared, int threads, Root root) {
  const Target& target = *shared;
  PlacedGraph placed{std::move(graph), {}};
  for (const TensorInfo& tensor : placed.graph.tensors) {
    placed.placements.push_back({.level = static_cast<std::uint8_t>(target.last_level()),
                                 .alignment_bytes = alignment_after(tensor.alignment_bytes, 0)});
  }
  const std::vector<Lifetime> lifetimes = lifetimes_of(placed.graph);
  const StageRange all{0, static_cast<int>(placed.graph.stages.size())};
  Piece piece = root == Root::Compose ? compose(placed, lifetimes, all, threads)
                                      : fold(placed, lifetimes, all, threads);
  Impl hole = open_impl(std::move(piece.spec), target);
  return {std::make_shared<const Graph>(std::move(placed.graph)), std::move(shared), std::move(hole),
          std::make_shared<const StageCall>(StageCall{std::move(piece.bindings), std::move(piece.names)})};
}

}  // namespace

Schedule unscheduled(Graph graph, Target target, int threads) {
  graph = run_pass("front", {}, [&] { return std::move(graph); });
  graph = limit_fusing_of_shared_values(std::move(graph));
  if (!target.abilities().has_threads) threads = 1;
  const bool writes_intermediate =
      graph.stages.size() == 1 && std::ranges::any_of(graph.stages[0].outputs, [&](const Use& use) {
        return graph.tensors[use.tensor].role == Role::Intermediate;
      });
  return first_hole_of(std::move(graph), std::make_shared<const Target>(std::move(target)), threads,
                       writes_intermediate ? Root::Compose : Root::Simplest);
}

Schedule as_compose(const Schedule& schedule) {
  const ImplData& root = *schedule.root;
  if (root.spec.is_compose() || !root.children.empty()) return schedule;
  return first_hole_of(*schedule.graph, schedule.target, root.spec.threads, Root::Compose);
}

}  // namespace kirsch::core
