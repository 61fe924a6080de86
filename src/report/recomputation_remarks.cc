#include "graph/passes/work.h"
#include "report/remark_rules.h"

namespace kirsch::core {
namespace {

double cycles_for_a_vector(const std::vector<FormulaNode>& nodes) {
  double cycles = 0;
  for (const FormulaNode& node : nodes) cycles += rough_cycles(node);
  return cycles;
}

// The tiles of a tensor that overlap, or that a loop repeats.
void remark_on_halos(const Graph& graph, const Effort& effort, std::vector<Remark>& remarks) {
  struct Writes {
    std::string statement;
    double elements = 0;
    double cycles = 0;
  };
  auto tensors = tensors_by_name(graph);
  std::map<std::string_view, Writes> written;
  for (const StageEffort& stage : effort.stages) {
    if (stage.spec.is_compose() || stage.shared_loop < 0 || stage.is_step || stage.is_scatter) continue;
    const std::string& name = stage.touches.writes[0].tensor;
    const Stage* whole = tensors[name].stage;
    // A sweep updates its running results in every block.
    if (whole == nullptr || std::ranges::count(stage.touches.reads, name) != 0 ||
        (whole->formula.reduction && !stage.spec.has_reduction()))
      continue;
    Writes& writes = written[name];
    writes.statement = stage.statements[0];
    writes.elements += stage.runs * volume_of(stage.spec, ~stage.spec.operation->reduction_indices);
    writes.cycles += stage.cycles;
  }
  for (const auto& [name, writes] : written) {
    const TensorInfo& tensor = *tensors[name].info;
    const double times = writes.elements / static_cast<double>(std::max<i64>(typical_count(tensor.shape), 1));
    if (tensor.role != Role::Intermediate || times < 1 + least_remarked_part) continue;
    remarks.push_back(
        {writes.statement, writes.cycles * (1 - (1 / times)),
         fmt::format(
             "'{}' is computed {:.3g} times over, since several tiles of its readers need the same elements",
             writes.statement, times)});
  }
}

// The statements that no stage stores, and several compute.
void remark_on_inlining(const Graph& graph, const Effort& effort, std::vector<Remark>& remarks) {
  std::unordered_set<std::string> stored;
  for (const StageEffort& stage : effort.stages) {
    for (const Touches::Write& write : stage.touches.writes) stored.insert(statement_of(write.tensor));
  }
  auto tensors = tensors_by_name(graph);
  struct Readers {
    std::vector<std::string> names;
    double cycles = 0;
    double inlined_cycles = 0;
  };
  std::map<std::string_view, Readers> inlined;
  for (const StageEffort& stage : effort.stages) {
    if (stage.spec.is_compose()) continue;
    // Each operand is loaded or stored too.
    const double reader_cycles =
        cycles_for_a_vector(stage.spec.operation->formula.nodes) + stage.spec.operand_count();
    for (const std::string& name : stage.statements) {
      const Stage* own = tensors[name].stage;
      if (own == nullptr || own->formula.reduction || stored.contains(name)) continue;
      // A stored value would take one load.
      const double own_cycles = cycles_for_a_vector(own->formula.nodes) +
                                std::max(static_cast<double>(own->inputs.size()) - 1, 0.0);
      Readers& readers = inlined[name];
      add_name(readers.names, statement_of(stage.touches.writes[0].tensor));
      readers.cycles += stage.cycles;
      readers.inlined_cycles += stage.cycles * std::min(1.0, own_cycles / reader_cycles);
    }
  }
  for (const auto& [name, readers] : inlined) {
    if (readers.names.size() < 2 || readers.inlined_cycles < least_remarked_part * readers.cycles) continue;
    remarks.push_back({std::string(name), readers.inlined_cycles,
                       fmt::format("'{}' is not stored, but computed again in each of {}", name,
                                   list_quoted(readers.names))});
  }
}

}  // namespace

void remark_on_recomputation(const Schedule& schedule, const Effort& effort, std::vector<Remark>& remarks) {
  remark_on_halos(*schedule.graph, effort, remarks);
  remark_on_inlining(*schedule.graph, effort, remarks);
}

}  // namespace kirsch::core
