#include "front/run_graph.h"

#include <set>

#include "interpret/interpret.h"
#include "support/guarded.h"

namespace kirsch::core {
namespace {

void expect_valid_use(const Graph& graph, const Stage& stage, const Use& use) {
  const TensorInfo& tensor = graph.tensors[use.tensor];
  const Sizes sizes = fixed_sizes(extents_of(stage.indices));
  ASSERT_EQ(use.accesses.size(), tensor.shape.size());
  bool overhangs = false;
  for (std::size_t d = 0; d < use.accesses.size(); ++d) {
    const Access& access = use.accesses[d];
    EXPECT_TRUE(std::ranges::is_sorted(access.terms, {}, &Term::index));
    EXPECT_TRUE(tensor.layout[d].block == 0 || access.is_plain() || access.terms.empty());
    const Span span = span_of(access, sizes);
    overhangs |= span.first < 0 || span.last >= tensor.shape[d].fixed();
  }
  if (tensor.role != Role::Counter && element_count(sizes) > 0) {
    EXPECT_EQ(overhangs, use.fill.has_value());
  }
}

void expect_valid_formula(const Graph& graph, const Stage& stage) {
  const Formula& formula = stage.formula;
  EXPECT_EQ(formula, remove_dead_nodes(formula));
  EXPECT_EQ(formula.reduction.has_value(), stage.indices.empty() ? false : stage.indices.back().is_reduction);
  EXPECT_EQ(formula.nodes[formula.results[0]].type, graph.tensors[stage.outputs[0].tensor].type);
  const std::vector<bool> in_epilogue = nodes_needed_by(formula.nodes, formula.results);
  for (std::size_t id = 0; id < formula.nodes.size(); ++id) {
    const FormulaNode& node = formula.nodes[id];
    const bool is_half = node.type == DType::F16 || node.type == DType::BF16;
    EXPECT_TRUE(!is_half || node.op <= Op::Read || node.op == Op::Convert || node.op == Op::Select);
    if (node.op != Op::Read) continue;
    const Use& use = stage.inputs[node.immediate];
    EXPECT_EQ(node.type, graph.tensors[use.tensor].type);
    EXPECT_EQ(std::ranges::count(stage.inputs, use), 1);
    for (const Access& access : use.accesses) {
      for (const Term& term : access.terms)
        EXPECT_FALSE(in_epilogue[id] && stage.indices[term.index].is_reduction);
    }
  }
}

bool is_written_by_recurrence_of(const Graph& graph, const Stage& reader, int tensor) {
  return !reader.orders.empty() && std::ranges::any_of(graph.stages, [&](const Stage& stage) {
    return stage.outputs[0].tensor == tensor && !stage.orders.empty() &&
           stage.orders[0].recurrence == reader.orders[0].recurrence;
  });
}

}  // namespace

void expect_well_formed(const Graph& graph) {
  std::set<int> written;
  for (const Stage& stage : graph.stages) {
    for (const Use& use : stage.inputs) {
      const Role role = graph.tensors[use.tensor].role;
      EXPECT_EQ(written.contains(use.tensor) || is_written_by_recurrence_of(graph, stage, use.tensor),
                role == Role::Output || role == Role::Intermediate);
      expect_valid_use(graph, stage, use);
    }
    ASSERT_EQ(stage.outputs.size(), 1);
    EXPECT_TRUE(written.insert(stage.outputs[0].tensor).second);
    expect_valid_use(graph, stage, stage.outputs[0]);
    expect_valid_formula(graph, stage);
  }
}

Elements run_graph(const Graph& graph, const NamedElements& inputs) {
  expect_well_formed(graph);
  GuardedTensors tensors(graph, 0, Data::SmallIntegers);
  for (const auto& [name, elements] : inputs) tensors[name].fill(elements);
  interpret(graph, tensors.addresses());
  return tensors
      [std::ranges::find(graph.tensors.rbegin(), graph.tensors.rend(), Role::Output, &TensorInfo::role)->name]
          .values();
}

testing::AssertionResult is_refused(const std::function<void()>& work, const std::string& wording) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(wording) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "wanted \"" << wording << "\" in:\n" << error.what();
  }
  return testing::AssertionFailure() << "not refused; wanted \"" << wording << "\"";
}

}  // namespace kirsch::core
