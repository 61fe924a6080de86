#include "cpu/space/winograd_choices.h"

#include "spec/fold.h"
#include "winograd/convolution.h"

namespace kirsch::core {
namespace {

constexpr std::size_t usual_ways = 2;
// The rough estimate is seldom so wrong that a way which it puts this many times above the best wins.
constexpr double estimate_range = 1.25;

void add_ways(const State& state, const Target& target, Rules rules, std::vector<Choice>& choices) {
  const Graph graph = unfold(state.spec).placed.graph;
  std::vector<WinogradWork> ways = ways_that_save_work(graph.stages[0], graph.tensors);
  const double bytes = bytes_of(graph.tensors[graph.stages[0].outputs[0].tensor].type);
  const int outer_level = std::ranges::max(state.residences, {}, &Residence::level).level;
  // Larger tiles take fewer multiplies, but more weights.
  const auto estimate = [&](const WinogradWork& way) {
    const int level = std::max(outer_level, level_holding(target, bytes * way.weight_count));
    return bytes * ((way.operations / vector_bytes_of(target.isa) / target.core.arithmetic_per_cycle) +
                    (way.weight_count / target.line * target.levels[level].line_cost / 2));
  };
  std::ranges::stable_sort(ways, {}, estimate);
  for (std::size_t number = 0; number < ways.size(); ++number) {
    if (rules.has(Rule::FewWinogradTiles) &&
        (number == usual_ways || estimate(ways[number]) > estimate_range * estimate(ways[0])))
      break;
    choices.push_back({RewriteAction{.kind = RewriteAction::Kind::Winograd, .tiles = ways[number].tiles}});
  }
  choices.push_back({PipelineAction{}, {.flags = Form::Fused}});
}

}  // namespace

bool add_winograd_choices(const State& state, const Target& target, Rules rules,
                          std::vector<Choice>& choices) {
  const Graph& graph = state.spec.operation->composition->graph;
  const std::vector<Stage>& stages = graph.stages;
  if (stages.size() == 1 && awaits_winograd(stages[0], graph)) {
    add_ways(state, target, rules, choices);
    return true;
  }
  const auto is_sliced = [](const Stage& stage) { return stage.formula.is_sliced; };
  if (!has_sliced_stage(graph) || state.form.has(Form::Grouped)) return false;
  // The products and the transforms on either side of them share tiles. The rest have none.
  const int last = static_cast<int>(std::ranges::find_if(stages.rbegin(), stages.rend(), is_sliced).base() -
                                    stages.begin() - 1);
  PipelineAction groups;
  for (int stage = 0; stage + 1 < std::ssize(stages); ++stage) {
    if (stage < last - 2 || stage >= last) groups.ends.push_back(stages[stage].outputs[0].tensor);
  }
  if (groups.ends.empty()) return false;
  choices.push_back({groups, {.flags = Form::Grouped}});
  groups.level = memory_level;
  choices.push_back({groups, {.flags = Form::Grouped}, true});
  return true;
}

}  // namespace kirsch::core
