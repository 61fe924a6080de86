#include "schedule/statements.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/passes/dataflow.h"

namespace kirsch::core {
namespace {

class StatementFinder {
 public:
  StatementFinder(const Graph& graph, std::span<const Touches> stages)
      : graph_(graph), stages_(stages), wiring_(wiring_of(graph)), storers_(graph.tensors.size(), -1) {
    for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor)
      numbers_.emplace(graph.tensors[tensor].name, tensor);
    for (int stage = 0; stage < std::ssize(stages); ++stage) {
      for (const Touches::Write& write : stages[stage].writes) {
        if (const auto found = numbers_.find(write.tensor); found != numbers_.end())
          storers_[found->second] = stage;
      }
    }
  }

  [[nodiscard]] std::vector<std::string> statements_in(int stage) const {
    std::vector<int> tensors = tensors_computed_in(stage);
    std::ranges::sort(tensors);
    std::unordered_set<std::string_view> seen;
    std::unordered_set<std::string_view> reducing;
    std::vector<std::string> names;
    for (const int tensor : tensors) {
      const TensorInfo& info = graph_.tensors[tensor];
      const std::string_view name = std::string_view(info.name).substr(
          0, info.role == Role::Intermediate ? info.name.find('.') : std::string::npos);
      if (writer_of(tensor)->formula.reduction) reducing.insert(name);
      if (seen.insert(name).second) names.emplace_back(name);
    }
    std::ranges::stable_partition(names, [&](const std::string& name) { return reducing.contains(name); });
    return names;
  }

 private:
  [[nodiscard]] const Stage* writer_of(int tensor) const {
    const int stage = wiring_[tensor].writer.stage;
    return stage < 0 ? nullptr : &graph_.stages[stage];
  }

  // The program's tensor of this name or, for one that a rewrite has added, such as "y.sums", the one that it
  // is named after. -1 if there is none.
  [[nodiscard]] int namesake_of(std::string_view name) const {
    for (; !numbers_.contains(name); name = name.substr(0, name.rfind('.'))) {
      if (name.find('.') == std::string_view::npos) return -1;
    }
    return numbers_.at(name);
  }

  [[nodiscard]] std::vector<int> tensors_computed_in(int stage) const {
    std::vector<int> tensors;
    std::vector<int> partly_computed;
    std::unordered_set<int> seen;
    for (const Touches::Write& write : stages_[stage].writes) {
      const int tensor = namesake_of(write.tensor);
      // What is named after an input, or after an earlier result, is another form of that for a later stage.
      if (tensor < 0 || writer_of(tensor) == nullptr) continue;
      const bool is_added = graph_.tensors[tensor].name != write.tensor;
      if (is_added && storers_[tensor] >= 0 && storers_[tensor] < stage) continue;
      if (is_added && !write.is_reduced) {
        partly_computed.push_back(tensor);
      } else if (seen.insert(tensor).second) {
        tensors.push_back(tensor);
      }
    }
    for (std::size_t next = 0; next < tensors.size(); ++next) {
      for (const Use& use : writer_of(tensors[next])->inputs) {
        if (storers_[use.tensor] < 0 && writer_of(use.tensor) != nullptr && seen.insert(use.tensor).second)
          tensors.push_back(use.tensor);
      }
    }
    tensors.insert(tensors.end(), partly_computed.begin(), partly_computed.end());
    return tensors;
  }

  const Graph& graph_;
  std::span<const Touches> stages_;
  std::vector<Wiring> wiring_;
  std::unordered_map<std::string_view, int> numbers_;
  std::vector<int> storers_;  // For each tensor, the last of `stages_` that writes it, or -1.
};

}  // namespace

std::string tensor_of_operand(const std::string& operand) { return operand.substr(0, operand.find(':')); }

void add_touches(const Spec& spec, const Names& names, Touches& touches) {
  if (!spec.is_compose()) {
    for (int number = 0; number < spec.operand_count(); ++number) {
      std::string name = tensor_of_operand(names.operands[number]);
      spec.operand(number).is_output() ? touches.writes.push_back({std::move(name), spec.has_reduction()})
                                       : touches.reads.push_back(std::move(name));
    }
    return;
  }
  const Graph& graph = spec.operation->composition->graph;
  for (const Stage& stage : graph.stages) {
    for (const Use& use : stage.inputs) touches.reads.push_back(graph.tensors[use.tensor].name);
    for (const Use& use : stage.outputs)
      touches.writes.push_back({graph.tensors[use.tensor].name, stage.formula.reduction.has_value()});
  }
}

std::vector<std::vector<std::string>> statements_of(const Graph& graph, std::span<const Touches> stages) {
  const StatementFinder finder(graph, stages);
  std::vector<std::vector<std::string>> statements(stages.size());
  std::unordered_map<std::string_view, int> next_readers;
  for (int stage = static_cast<int>(stages.size()) - 1; stage >= 0; --stage) {
    std::vector<std::string>& names = statements[stage] = finder.statements_in(stage);
    // A stage that only prepares an operand takes the first name of the stage that it serves.
    for (const Touches::Write& write : stages[stage].writes) {
      const auto reader = next_readers.find(write.tensor);
      if (names.empty() && reader != next_readers.end() && !statements[reader->second].empty())
        names.push_back(statements[reader->second][0]);
    }
    for (const std::string& tensor : stages[stage].reads) next_readers[tensor] = stage;
  }
  return statements;
}

}  // namespace kirsch::core
