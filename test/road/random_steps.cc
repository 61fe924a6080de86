#include "road/random_steps.h"

#include "steps/lines.h"
#include "sweep/plan_scatter.h"

namespace kirsch::core {
namespace {

Line first_hole(const Schedule& schedule) {
  for (Line& line : lines_of(schedule)) {
    if (line.impl && std::holds_alternative<Hole>(line.impl->node)) return std::move(line);
  }
  KIRSCH_UNREACHABLE();
}

std::string random_loop(Random& random, const Line& hole, bool is_split) {
  const Spec& spec = hole.impl->spec;
  std::string arguments;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (spec.operation->is_reduction(index) != is_split || spec.sizes[index] < 2 || random.chance(0.3))
      continue;
    const i64 size =
        random.chance(0.5) ? random.between(1, spec.sizes[index]) : random.pick({1, 1, 1, 2, 4, 8, 16, 32});
    arguments += fmt::format("{}={}, ", hole.names.indices[index], std::min(size, spec.sizes[index]));
  }
  if (arguments.empty()) return "";
  if (!spec.run_time_sizes.empty() && !is_split && random.chance(0.5)) {
    arguments += "ladder=True, ";
    if (random.chance(0.5))
      arguments +=
          fmt::format("lanes=\"{}\", width={}, ", random.pick(hole.names.indices), random.pick({2, 4, 8}));
  }
  if (random.chance(0.3)) arguments += random.chance(0.8) ? "parallel=True, " : "parallel=True, threads=2, ";
  if (random.chance(0.2)) arguments += "balanced=True, ";
  if (random.chance(0.05)) arguments += "apart=True, ";
  if (random.chance(0.15)) arguments += fmt::format("unroll={}, ", random.between(1, 5));
  if (random.chance(0.15)) arguments += random.pick({"peel=True, ", "peel=False, "});
  if (random.chance(0.1)) arguments += fmt::format("prefetch=\"{}\", ", random.pick(hole.names.operands));
  return fmt::format("{}({})", is_split ? "split" : "tile", arguments.substr(0, arguments.size() - 2));
}

std::string random_move(Random& random, const Line& hole, const Target& target) {
  const auto any_index = [&] {
    return hole.names.indices.empty() ? "none" : random.pick(hole.names.indices);
  };
  const i64 level = random.chance(0.55) ? register_level : random.between(0, target.last_level());
  // Loops over registers unroll.
  if (level == register_level &&
      volume_of(hole.impl->spec, ~hole.impl->spec.operation->reduction_indices) > 600 && random.chance(0.8))
    return "";
  std::string step = random.chance(0.7) ? fmt::format("move(\"{}\", ", random.pick(hole.names.operands))
                                        : random.pick({"move_inputs(", "move_outputs("});
  step += std::to_string(level);
  if (random.chance(level == register_level ? 0.05 : 0.3)) {
    step += random.pick({", layout=\"col_major\"", ", layout=\"row_major\""});
  } else if (level != register_level && random.chance(0.4)) {
    step += ", layout=panels(" + any_index();
    step += fmt::format("={})", random.pick({2, 3, 4, 8, 16, 32}));
  }
  if (level == register_level) {
    if (random.chance(0.6)) step += ", lanes=\"" + any_index() + "\"";
    if (random.chance(0.15)) step += fmt::format(", width={}", random.pick({2, 4, 8}));
    if (random.chance(0.15)) step += fmt::format(", accumulators={}", random.between(2, 4));
    if (random.chance(0.1)) step += random.pick({", prefetch=True", ", stream=True"});
  } else if (!hole.impl->spec.operation->conversions.empty() && random.chance(0.6)) {
    step += ", convert=True";
  }
  return step + ")";
}

std::string random_recur(Random& random) {
  if (random.chance(0.4)) return "recur()";
  const i64 steps = random.pick({1, 2, 2, 3, 5, 16});
  const i64 wave = random.pick({1, 2, 3, 8, 50});
  const char* strip = random.pick({"", "", ", strip=1", ", strip=16", ", strip=40"});
  return fmt::format("recur(steps={}, wave={}{}{})", steps, wave, strip,
                     random.chance(0.5) ? ", parallel=True" : "");
}

std::string random_blocks(Random& random, const Graph& graph) {
  const Stage& stage = graph.stages[random.between(0, std::ssize(graph.stages) - 1)];
  if (stage.indices.empty()) return "";
  const TensorInfo& result = graph.tensors[stage.outputs[0].tensor];
  const std::string index = random.pick(stage.indices).name;
  const i64 size = random.pick({1, 1, 2, 3, 4, 8, 16, 21});
  return fmt::format("sweep({}{}={}{})", result.role == Role::Intermediate ? "\"" + result.name + "\", " : "",
                     index, size, random.chance(0.3) ? ", parallel=True" : "");
}

// One of the steps that make an itinerary, or that prepare for one.
std::string random_sweep(Random& random, const Graph& graph) {
  if (has_recurrence(graph)) return random.chance(0.8) ? random_recur(random) : random_blocks(random, graph);
  if (graph.stages.size() == 1 && is_scatter(graph.stages[0], graph.tensors) && random.chance(0.7))
    return random.pick({"scatter()", "scatter(parallel=True)"});
  if (!graph.is_exposed && random.chance(0.4)) return "expose()";
  if (graph.stages.size() > 1) return random_blocks(random, graph);
  if (random.chance(0.5)) return random_blocks(random, graph);
  return random.pick({"regions()", "regions()", "regions(rows=True)", "regions(rows=True, parallel=True)"});
}

// Along one or two of the windows, if the stage is a convolution.
std::string random_winograd(Random& random, const Graph& graph) {
  const Stage& stage = graph.stages[0];
  const std::optional<Convolution> convolution = find_convolution(stage, graph.tensors);
  if (!convolution) return "pipeline()";
  std::string sizes;
  for (const Window& window : convolution->windows) {
    if (!sizes.empty() && random.chance(0.3)) continue;
    sizes += fmt::format("{}{}={}", sizes.empty() ? "" : ", ", stage.indices[window.position].name,
                         random.pick({5, 7}) - stage.indices[window.tap].size.fixed());
  }
  return "winograd(" + sizes + ")";
}

}  // namespace

std::string random_step(Random& random, const Schedule& schedule, double sweep_chance) {
  const Line hole = first_hole(schedule);
  const Spec& spec = hole.impl->spec;
  if (hole.names.operands.empty()) return "";
  if (const Graph* graph = spec.is_compose() ? &spec.operation->composition->graph : nullptr;
      graph != nullptr && graph->is_fast && random.chance(0.85))
    return graph->stages.size() == 1 ? random_winograd(random, *graph)
                                     : random.pick({"fuse()", "pipeline()"});
  // A first step makes a Compose of one stage, if it needs that.
  const bool is_first = std::holds_alternative<Hole>(schedule.root->node);
  if ((spec.is_compose() || is_first) && random.chance(sweep_chance))
    return random_sweep(random, spec.is_compose() ? spec.operation->composition->graph : *schedule.graph);
  if (spec.is_compose() && random.chance(0.6)) {
    const std::string name = random.pick(spec.operation->composition->graph.tensors).name;
    return random.pick<std::string>({"arrange()", "fuse()", "narrow()", "pipeline()",
                                     "pipeline(\"" + name + "\")", "inline(\"" + name + "\")"});
  }
  if (random.chance(0.05)) return "merge()";
  if (random.chance(0.5)) return random_loop(random, hole, spec.has_reduction() && random.chance(0.4));
  return random_move(random, hole, *schedule.target);
}

std::string mutated(Random& random, Step step) {
  for (Argument& argument : step.arguments) {
    auto* number = std::get_if<i64>(&argument.value);
    if (number != nullptr && random.chance(0.2))
      *number = random.pick({*number * 2, *number / 2, *number + 1, *number - 1});
  }
  if (random.chance(0.1))
    step.arguments.push_back({random.pick({"parallel", "balanced", "prefetch", "stream", "peel"}), true});
  if (random.chance(0.1))
    step.arguments.push_back({random.pick({"unroll", "width"}), random.pick<i64>({2, 3, 4})});
  return print_step(step);
}

}  // namespace kirsch::core
