#include "sweep/running_sums.h"

#include "graph/passes/stage_facts.h"
#include "sweep/halves.h"
#include "sweep/recurrence.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// Fewer terms cost less in vectors, masked, than a step at a time.
constexpr i64 least_running_terms = 32;

// The terms that count are those at which `margin` holds.
struct GrowingRange {
  Stage inside;
  Access margin;
  int parallel = 0;
  int reduced = 0;
};

std::optional<GrowingRange> growing_range_of(const Stage& stage, const Access& margin, Tensors& tensors) {
  if (margin.terms.size() != 2) return std::nullopt;
  const auto [parallel, reduced] = std::pair(margin.terms[0], margin.terms[1]);
  if (stage.indices[parallel.index].is_reduction || !stage.indices[reduced.index].is_reduction ||
      std::abs(parallel.coefficient) != 1 || reduced.coefficient != -parallel.coefficient ||
      typical_extent(minimum(stage.indices[parallel.index].size, stage.indices[reduced.index].size)) <
          least_running_terms ||
      !can_shift(stage, parallel.index, tensors) || !can_shift(stage, reduced.index, tensors))
    return std::nullopt;
  const auto where = [&](const Access& holds, Simplifying how) {
    Constraints constraints(extents_of(stage.indices));
    constraints.add(holds);
    return simplify_within(stage, constraints, tensors, how).stage;
  };
  // No result's range may pass the end of the terms.
  const Size room = parallel.coefficient > 0 ? stage.indices[reduced.index].size -
                                                   stage.indices[parallel.index].size - margin.offset
                                             : -margin.offset;
  if (!is_at_most(0, room) || !adds_nothing(where(opposite(margin), {.absorbs = true}))) return std::nullopt;
  Stage inside = where(margin, {});
  if (((indices_of_nodes(inside)[inside.formula.reduction->term] >> parallel.index) & 1) != 0)
    return std::nullopt;
  return GrowingRange{std::move(inside), margin, parallel.index, reduced.index};
}

class RunningSumFinder {
 public:
  explicit RunningSumFinder(Graph& graph) : graph_(graph) {}

  void add(Stage stage) {
    const std::optional<GrowingRange> range = find_range(stage);
    if (!range) return graph_.stages.push_back(std::move(stage));
    const bool is_backward = range->margin.coefficient_of(range->parallel) < 0;
    Running running = running_reduction(
        range->inside, {range->reduced, range->parallel, is_backward, range->parallel}, graph_.tensors);
    Stage steps = std::move(running.stages.back());
    running.stages.pop_back();
    for (Stage& terms : running.stages) add(std::move(terms));
    steps.orders[0].recurrence = ++recurrences_;
    running.results.accesses[range->parallel] = {{{range->parallel, 1}},
                                                 is_backward ? -range->margin.offset : range->margin.offset};
    const Formula& formula = stage.formula;
    const bool is_result =
        formula.results.size() == 1 && formula.nodes[formula.results[0]].op == Op::Reduced &&
        running.results.accesses == stage.outputs[0].accesses &&
        graph_.tensors[running.results.tensor].shape == graph_.tensors[stage.outputs[0].tensor].shape;
    for (auto* uses : {&steps.inputs, &steps.outputs}) {
      for (Use& use : *uses)
        use.tensor = is_result && use.tensor == running.results.tensor ? stage.outputs[0].tensor : use.tensor;
    }
    graph_.stages.push_back(std::move(steps));
    if (!is_result) graph_.stages.push_back(epilogue_from(stage, running.results));
  }

 private:
  // The outermost, so that the others are within its steps.
  std::optional<GrowingRange> find_range(const Stage& stage) {
    if (!stage.formula.reduction || !has_conditions(stage, graph_.tensors)) return std::nullopt;
    std::vector<Access> open = whole_region(stage, graph_.tensors).simplified.open;
    std::ranges::stable_sort(open, {}, [](const Access& margin) { return margin.terms[0].index; });
    for (const Access& margin : open) {
      for (const Access& side : {margin, opposite(margin)}) {
        if (std::optional<GrowingRange> range = growing_range_of(stage, side, graph_.tensors)) return range;
      }
    }
    return std::nullopt;
  }

  Graph& graph_;
  int recurrences_ = 0;
};

}  // namespace

Running running_reduction(const Stage& stage, RunningPlace place, Tensors& tensors) {
  const DType type = accumulator_type(stage);
  const Op combine = stage.formula.reduction->combine;
  std::vector<int> indices =
      indices_in(parallel_indices(stage) & ~(place.dropped < 0 ? 0 : u64{1} << place.dropped));
  indices.insert(indices.begin() + place.dimension, place.index);
  const std::string name = tensors[stage.outputs[0].tensor].name;
  const Use results = add_tensor_over(tensors, name + ".terms", type, stage, indices);
  Running running{{terms_along(stage, place.index, results)}, results};
  running.results.tensor = add_tensor_over(tensors, name + ".running", type, stage, indices).tensor;
  running.results.fill = identity_of(combine, type);

  const Stage& terms = running.stages[0];
  Use own{running.results.tensor, terms.outputs[0].accesses};
  Use previous{own.tensor, own.accesses, running.results.fill};
  previous.accesses[place.dimension].offset = place.is_backward ? 1 : -1;
  StageBuilder builder(terms.indices);
  const NodeId term =
      terms.formula.reduction ? builder.read(terms.outputs[0], type) : builder.import(terms)[0];
  builder.write(own, builder.nodes().apply(combine, type, builder.read(previous, type), term));
  if (!terms.formula.reduction) running.stages.clear();
  running.stages.emplace_back(builder.finish_in_place()).orders = {{0, place.dimension, place.is_backward}};
  return running;
}

Graph find_running_sums(Graph graph) {
  RunningSumFinder finder(graph);
  for (Stage& stage : std::exchange(graph.stages, {})) finder.add(std::move(stage));
  return graph;
}

}  // namespace kirsch::core
