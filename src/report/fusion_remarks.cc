#include "graph/passes/work.h"
#include "report/remark_rules.h"
#include "report/units.h"

namespace kirsch::core {
namespace {

// The places that write a tensor, and those that read it outside the writers' loops.
struct Handover {
  std::vector<const StageEffort*> writers;
  std::vector<const StageEffort*> readers;
};

std::map<std::string_view, Handover> handovers_of(const Effort& effort) {
  std::map<std::string_view, Handover> handovers;
  for (const StageEffort& stage : effort.stages) {
    for (const Touches::Write& write : stage.touches.writes)
      handovers[write.tensor].writers.push_back(&stage);
  }
  for (const StageEffort& stage : effort.stages) {
    for (const std::string& tensor : stage.touches.reads) {
      const auto found = handovers.find(tensor);
      if (found == handovers.end() || stage.spec.is_compose()) continue;
      auto& [writers, readers] = found->second;
      const auto is_joined = [&](const StageEffort* writer) {
        return writer->statements[0] == stage.statements[0] ||
               (stage.shared_loop >= 0 && writer->shared_loop == stage.shared_loop);
      };
      if (std::ranges::none_of(writers, is_joined) && (readers.empty() || readers.back() != &stage))
        readers.push_back(&stage);
    }
  }
  return handovers;
}

// A tensor cannot be tiled along a dimension that a reader reduces, or takes backwards. Empty if one is left.
std::string cause_in_subscripts(const TensorInfo& tensor, const Graph& graph) {
  std::vector<std::string> reducing;
  std::vector<std::string> reversing;
  std::vector<bool> is_free;
  for (const Size extent : tensor.shape) is_free.push_back(extent != 1);
  for (const Stage& stage : graph.stages) {
    const auto is_reduced = [&](Term term) { return stage.indices[term.index].is_reduction; };
    for (const Use& use : stage.inputs) {
      for (std::size_t d = 0; &graph.tensors[use.tensor] == &tensor && d < use.accesses.size(); ++d) {
        const auto& terms = use.accesses[d].terms;
        const bool is_whole =
            !terms.empty() && std::ranges::all_of(terms, is_reduced) &&
            is_at_most(tensor.shape[d], ends_of(use.accesses[d], extents_of(stage.indices)).extent());
        if (!is_whole && std::ranges::none_of(terms, [](Term term) { return term.coefficient < 0; }))
          continue;
        is_free[d] = false;
        add_name(is_whole ? reducing : reversing, statement_of(graph.tensors[stage.outputs[0].tensor].name));
      }
    }
  }
  if (std::count(is_free.begin(), is_free.end(), true) != 0) return "";
  if (!reversing.empty()) return fmt::format("'{}' reads it backwards", reversing[0]);
  return reducing.size() == 1 ? fmt::format("each result of '{}' needs all of it", reducing[0])
                              : fmt::format("{} reduce it along every dimension", list_quoted(reducing));
}

// Why no tile of a tensor is enough for a tile of its readers. Empty if one is, and the schedule merely keeps
// them apart.
std::string cause_of(const TensorInfo& tensor, const Handover& handover, const Graph& graph) {
  const auto is_step = [](const StageEffort* stage) { return stage->is_step; };
  if (std::ranges::any_of(handover.writers, is_step)) return "it is a recurrence, and all its steps are kept";
  for (const StageEffort* reader : handover.readers) {
    const Spec& spec = reader->spec;
    const std::string& name = reader->statements[0];
    if (reader->is_step) return fmt::format("'{}' is a recurrence, which takes its steps in order", name);
    if (reader->is_scatter) return fmt::format("'{}' is a scatter", name);
    for (int number = 0; number < spec.operation->input_count; ++number) {
      if (tensor_of_operand(reader->names.operands[number]) == tensor.name &&
          spec.operand(number).is_gathered)
        return fmt::format("'{}' gathers from it", name);
    }
  }
  return cause_in_subscripts(tensor, graph);
}

}  // namespace

void remark_on_fusion(const Schedule& schedule, const Effort& effort, std::vector<Remark>& remarks) {
  const Target& target = *schedule.target;
  auto tensors = tensors_by_name(*schedule.graph);
  for (const auto& [name, handover] : handovers_of(effort)) {
    const TensorInfo* tensor = tensors[name].info;
    if (tensor == nullptr || handover.readers.empty()) continue;
    const double bytes = typical_bytes(*tensor);
    // A recurrence may keep only its last steps.
    const auto held = effort.buffer_bytes.find(name);
    if (tensor->role == Role::Intermediate && (held == effort.buffer_bytes.end() || held->second < bytes))
      continue;
    const int level = level_holding(target, bytes / schedule.root->spec.threads);
    if (level <= l2_level) continue;
    double cycles = 0;
    std::vector<std::string> readers;
    for (const StageEffort* writer : handover.writers) cycles += writer->cycles;
    for (const StageEffort* reader : handover.readers) {
      cycles += reader->cycles;
      add_name(readers, reader->statements[0]);
    }
    const double trips = 1 + static_cast<double>(readers.size());
    const double trip_cycles =
        bytes / schedule.root->spec.threads / target.line * target.levels[level].line_cost;
    if (trips * trip_cycles < least_remarked_part * cycles) continue;
    const std::string cause = cause_of(*tensor, handover, *schedule.graph);
    if (cause.empty()) continue;
    const std::string statement = statement_of(tensor->name);
    remarks.push_back({statement, cycles,
                       fmt::format("'{}' ({}) is stored whole, and not fused with {}: {}", statement,
                                   print_bytes(bytes), list_quoted(readers), cause)});
  }
}

}  // namespace kirsch::core
