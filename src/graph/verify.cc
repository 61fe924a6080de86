#include "graph/verify.h"

#include <algorithm>
#include <stdexcept>

namespace kirsch::core {
namespace {

class GraphVerifier {
 public:
  explicit GraphVerifier(const Graph& graph) : graph_(graph), is_written_(graph.tensors.size()) {}

  void run() {
    while (stage_number_ < std::ssize(graph_.stages)) {
      const auto [first, end] = unit_from(graph_.stages, stage_number_);
      recurring_.clear();
      for (int number = first; number < end && !graph_.stages[first].orders.empty(); ++number) {
        for (const Use& output : graph_.stages[number].outputs) recurring_.push_back(output.tensor);
      }
      for (; stage_number_ < end; ++stage_number_) check_stage(graph_.stages[stage_number_]);
    }
    for (std::size_t number = 0; number < is_written_.size(); ++number) {
      const TensorInfo& tensor = graph_.tensors[number];
      expect(tensor.role != Role::Output || is_written_[number], "an output is never written", tensor.name);
    }
  }

 private:
  void expect(bool holds, std::string_view problem, std::string_view tensor = {}) const {
    if (holds) [[likely]]
      return;
    throw std::logic_error(fmt::format("internal error in Kirsch: bad Graph at stage {}: {}{}{}",
                                       stage_number_, problem, tensor.empty() ? "" : ": ", tensor));
  }

  void check_stage(const Stage& stage) {
    expect(std::ssize(stage.indices) <= max_indices, "there are too many indices");
    expect(std::ranges::is_sorted(stage.indices, {}, &IndexInfo::is_reduction),
           "a parallel index follows a reduced one");
    expect(stage.formula.reduction || stage.indices.empty() || !stage.indices.back().is_reduction,
           "an index is reduced, with no reduction");
    const Shape sizes = extents_of(stage.indices);
    for (const Use& use : stage.inputs) {
      const TensorInfo& tensor = check_use(use, sizes);
      const bool is_computed = tensor.role == Role::Output || tensor.role == Role::Intermediate;
      expect(!is_computed || is_written_[use.tensor] || std::ranges::count(recurring_, use.tensor) != 0,
             "a tensor is read before it is written", tensor.name);
    }
    for (const Use& use : stage.outputs) check_output(use, check_use(use, sizes), stage);
    check_formula(stage);
  }

  const TensorInfo& check_use(const Use& use, const Shape& sizes) const {
    expect(use.tensor >= 0 && use.tensor < std::ssize(graph_.tensors), "a use names no tensor");
    const TensorInfo& tensor = graph_.tensors[use.tensor];
    expect(use.accesses.size() == tensor.shape.size() && tensor.layout.size() == tensor.shape.size(),
           "a use, a shape and a layout differ in rank", tensor.name);
    const bool may_leave = use.fill || tensor.role == Role::Counter || std::ranges::count(sizes, 0) != 0;
    for (std::size_t d = 0; d < use.accesses.size(); ++d) {
      const Access& access = use.accesses[d];
      int previous = -1;
      for (const Term& term : access.terms) {
        expect(term.index > previous && term.index < std::ssize(sizes) && term.coefficient != 0,
               "a subscript's terms are not distinct indices in order", tensor.name);
        previous = term.index;
      }
      if (may_leave) continue;
      // Where a size varies, a requirement keeps the access inside.
      expect(!is_fixed(access, sizes) || !tensor.shape[d].is_fixed() ||
                 ends_of(access, sizes).are_within(tensor.shape[d]),
             "an access leaves its tensor, with no fill", tensor.name);
    }
    return tensor;
  }

  void check_output(const Use& use, const TensorInfo& tensor, const Stage& stage) {
    expect(tensor.role == Role::Output || tensor.role == Role::Intermediate,
           "a stage writes what it may only read", tensor.name);
    const bool is_sliced = stage.formula.is_sliced;
    expect(!is_written_[use.tensor] || is_sliced, "a tensor is written twice", tensor.name);
    is_written_[use.tensor] = true;
    for (const Access& access : use.accesses) {
      const auto is_forwards = [&](Term term) {
        return term.coefficient > 0 && !stage.indices[term.index].is_reduction;
      };
      expect((access.offset == 0 || is_sliced) && std::ranges::all_of(access.terms, is_forwards),
             "an output's subscript is not a sum of parallel indices", tensor.name);
    }
  }

  void check_formula(const Stage& stage) const {
    const Formula& formula = stage.formula;
    const auto exists = [&](NodeId id) { return id >= 0 && id < std::ssize(formula.nodes); };
    for (int level = 0; level < formula.level_count(); ++level)
      expect(exists(formula.level(level).term), "the reduction has no term");
    for (NodeId id = 0; id < std::ssize(formula.nodes); ++id) {
      const FormulaNode& node = formula.nodes[id];
      for (const NodeId argument : node.arguments)
        expect(argument >= no_node && argument < id, "a node comes before its argument");
      if (node.op == Op::Read) {
        expect(node.immediate < stage.inputs.size(), "a read names no input");
        const Use& use = stage.inputs[node.immediate];
        const TensorInfo& tensor = graph_.tensors[use.tensor];
        expect(node.type == (use.words ? use.words->type : tensor.type) || tensor.role == Role::Counter,
               "a read has not its tensor's type", tensor.name);
      } else if (node.op == Op::Reduced) {
        const auto level = static_cast<int>(node.immediate);
        expect(level < formula.level_count() && formula.nodes[formula.level(level).term].type == node.type,
               "a reduced value has no reduction of its type");
      }
    }
    expect(!stage.outputs.empty() && formula.results.size() == stage.outputs.size(),
           "there is not one result for each output");
    for (std::size_t number = 0; number < stage.outputs.size(); ++number) {
      const TensorInfo& tensor = graph_.tensors[stage.outputs[number].tensor];
      expect(exists(formula.results[number]) && formula.nodes[formula.results[number]].type == tensor.type,
             "a result has not its output's type", tensor.name);
    }
  }

  const Graph& graph_;
  std::vector<bool> is_written_;
  std::vector<int> recurring_;  // What the present recurrence writes.
  int stage_number_ = 0;
};

}  // namespace

void verify(const Graph& graph) { GraphVerifier(graph).run(); }

}  // namespace kirsch::core
