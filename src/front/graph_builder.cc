#include "front/graph_builder.h"

#include <bit>
#include <numeric>

#include "graph/complex_tensor.h"

namespace kirsch::core {
namespace {

// A set of a statement's unsplit indices: bit i stands for the i-th of IndexSpace::leaves().
using LeafSet = u64;

// Cuts one Definition into Stages.
class StageCutter {
 public:
  StageCutter(GraphBuilder& graph, Definition& statement)
      : graph_(graph),
        statement_(statement),
        leaves_(statement.indices.leaves()),
        bit_of_(statement.indices.count()),
        free_(statement.nodes.nodes().size()),
        renamed_(free_.size(), no_node) {
    for (std::size_t bit = 0; bit < leaves_.size(); ++bit) bit_of_[leaves_[bit]] = static_cast<int>(bit);
  }

  int cut(std::vector<GraphBuilder::Result> results, const std::vector<int>& indices) {
    Use output;
    for (const int index : indices) output.accesses.push_back(Access::of_index(index));
    std::vector<NodeId> values;
    for (const GraphBuilder::Result& result : results) values.push_back(result.value);
    const std::vector<NodeId> reductions = find_free_indices(values);
    const NodeId kept = reductions.empty() ? no_node : choose_kept(values, leaves_of(output));
    for (const NodeId id : reductions) {
      if (id != kept) hoist(id, results[0].tensor.name);
    }
    std::vector<Use> outputs;
    for (GraphBuilder::Result& result : results)
      outputs.push_back({result.number >= 0 ? result.number : graph_.add_tensor(std::move(result.tensor)),
                         output.accesses});
    add_stage(outputs, values, kept);
    return outputs[0].tensor;
  }

  std::vector<int> free_indices(std::span<const NodeId> values) {
    find_free_indices(values);
    LeafSet set = 0;
    for (const NodeId value : values) set |= free_[value];
    return indices_in(set);
  }

 private:
  // For all that `values` depend on. Returns the reductions among that.
  std::vector<NodeId> find_free_indices(std::span<const NodeId> values) {
    std::vector<NodeId> reductions;
    for (const NodeId id : statement_.nodes_under(values)) {
      free_[id] = free_indices_of(node(id));
      if (node(id).op == Op::Reduced) reductions.push_back(id);
    }
    return reductions;
  }

  [[nodiscard]] const FormulaNode& node(NodeId id) const { return statement_.nodes[id]; }

  [[nodiscard]] LeafSet leaves_of(const Access& access) const {
    const Access resolved = statement_.indices.resolve(access);
    LeafSet set = 0;
    for (const Term& term : resolved.terms) set |= LeafSet{1} << bit_of_[term.index];
    return set;
  }
  [[nodiscard]] LeafSet leaves_of(const Use& use) const {
    LeafSet set = 0;
    for (const Access& access : use.accesses) set |= leaves_of(access);
    return set;
  }
  [[nodiscard]] LeafSet leaves_reduced_by(const FormulaNode& reduced) const {
    LeafSet set = 0;
    for (const int index : statement_.scope(reduced).indices) set |= leaves_of(Access::of_index(index));
    return set;
  }
  [[nodiscard]] std::vector<int> indices_in(LeafSet set) const {
    std::vector<int> indices;
    for (; set != 0; set &= set - 1) indices.push_back(leaves_[std::countr_zero(set)]);
    return indices;
  }

  [[nodiscard]] LeafSet free_indices_of(const FormulaNode& node) const {
    LeafSet set = node.op == Op::Read ? leaves_of(statement_.use(node.immediate)) : 0;
    for (const NodeId argument : node.arguments) set |= argument == no_node ? 0 : free_[argument];
    return node.op == Op::Reduced ? set & ~leaves_reduced_by(node) : set;
  }

  // The last outermost reduction that no parallel index would repeat. Being last, it is inside no other.
  NodeId choose_kept(std::span<const NodeId> values, LeafSet parallel) {
    NodeId kept = no_node;
    const auto is_outside = [](const FormulaNode& user, const FormulaNode&) {
      return user.op != Op::Reduced;
    };
    for (const NodeId id : statement_.nodes_under(values, is_outside)) {
      if (node(id).op == Op::Reduced &&
          is_at_most(statement_.term_count(indices_in(parallel & ~free_[id])), 1))
        kept = id;
    }
    return kept;
  }

  void hoist(NodeId reduced, const std::string& user_name) {
    Use use;
    Shape shape;
    for (const int index : indices_in(free_[reduced])) {
      use.accesses.push_back(Access::of_index(index));
      shape.push_back(statement_.indices.size(index));
    }
    use.tensor = graph_.add_tensor(make_tensor(fmt::format("{}.{}", user_name, hoisted_.size() + 1),
                                               node(reduced).type, Role::Intermediate, shape));
    add_stage({&use, 1}, {&reduced, 1}, reduced);
    hoisted_.emplace(reduced, std::move(use));
  }

  // The numbering of one stage's indices and inputs.
  struct StageDraft {
    Stage stage;
    std::vector<int> index_numbers;
    UseTable inputs;
  };

  void add_indices(StageDraft& draft, const Use& output, LeafSet reduced) const {
    const auto add = [&](LeafSet set) {
      for (const int index : indices_in(set)) {
        draft.index_numbers[index] = static_cast<int>(draft.stage.indices.size());
        draft.stage.indices.push_back(
            {statement_.indices.name(index), statement_.indices.size(index), set == reduced});
      }
    };
    for (const Access& access : output.accesses) add(leaves_of(access));
    add(reduced);
    // Refuses a count of points that overflows.
    typical_count(extents_of(draft.stage.indices));
  }

  [[nodiscard]] Use renumber(const StageDraft& draft, Use use) const {
    for (Access& access : use.accesses) {
      access = statement_.indices.resolve(access);
      for (Term& term : access.terms) term.index = draft.index_numbers[term.index];
      std::ranges::sort(access.terms, {}, &Term::index);
    }
    return use;
  }

  int add_input(StageDraft& draft, Use use, DType type) {
    if (use.tensor == Definition::counter_tensor) use.tensor = graph_.counter(type);
    const int number = draft.inputs.add(renumber(draft, std::move(use)));
    if (number >= max_operands - 1) {
      refuse("a kernel may have {} operands, and this makes more different reads; move some to a 'let'",
             max_operands);
    }
    return number;
  }

  FormulaNode translate(StageDraft& draft, NodeId id, NodeId kept) {
    FormulaNode copy = node(id);
    if (id == kept) {
      draft.stage.formula.reduction = {statement_.scope(copy).combine, renamed_[copy.arguments[0]]};
      return {.op = Op::Reduced, .type = copy.type};
    }
    if (copy.op == Op::Reduced) {
      const int input = add_input(draft, hoisted_.at(id), copy.type);
      return {.op = Op::Read, .type = copy.type, .immediate = static_cast<u64>(input)};
    }
    if (copy.op == Op::Read) copy.immediate = add_input(draft, statement_.use(copy.immediate), copy.type);
    if (copy.op == Op::Subscript) {
      const int input = add_input(draft, statement_.use(subscripted_operand(copy)), copy.type);
      copy.immediate = subscript_immediate(input, subscripted_dimension(copy));
    }
    for (NodeId& argument : copy.arguments) {
      if (argument != no_node) argument = renamed_[argument];
    }
    return copy;
  }

  void add_stage(std::span<const Use> outputs, std::span<const NodeId> values, NodeId kept) {
    StageDraft draft{{}, std::vector<int>(statement_.indices.count()), {}};
    add_indices(draft, outputs[0], kept == no_node ? 0 : leaves_reduced_by(node(kept)));
    const auto is_in_stage = [&](const FormulaNode& user, const FormulaNode&) {
      return user.op != Op::Reduced || (kept != no_node && &user == &node(kept));
    };
    NodeBuilder nodes;
    for (const NodeId id : statement_.nodes_under(values, is_in_stage)) {
      renamed_[id] = nodes.add(translate(draft, id, kept));
    }
    draft.stage.formula.nodes = nodes.nodes();
    for (const NodeId value : values) draft.stage.formula.results.push_back(renamed_[value]);
    for (const Use& output : outputs) draft.stage.outputs.push_back(renumber(draft, output));
    draft.stage.inputs = std::move(draft.inputs).release();
    graph_.add_stage(std::move(draft.stage));
  }

  GraphBuilder& graph_;
  Definition& statement_;
  std::vector<int> leaves_;
  std::vector<int> bit_of_;
  std::vector<LeafSet> free_;    // For each node, the indices that its value depends on.
  std::vector<NodeId> renamed_;  // For each node, its number in the stage being made.
  std::unordered_map<NodeId, Use> hoisted_;
};

void check_shape(const std::string& name, const Shape& shape) {
  if (shape.size() > max_rank) refuse("'{}' has rank {}, and the limit is {}", name, shape.size(), max_rank);
  if (std::ranges::any_of(shape, [](Size extent) { return extent.most() < 0; })) {
    refuse("'{}' has shape {}, but no extent may be negative", name, shape_text(shape));
  }
}

bool is_index(const Definition& statement, NodeId id, int index) {
  const FormulaNode& node = statement.nodes[id];
  const Access* access =
      statement.counted_by(node.op == Op::Convert ? statement.nodes[node.arguments[0]] : node);
  return access != nullptr && *access == Access::of_index(index);
}

}  // namespace

TensorInfo make_tensor(std::string name, DType type, Role role, const Shape& shape) {
  check_shape(name, shape);
  return {std::move(name), type, role, shape, row_major(shape)};
}

int GraphBuilder::add_tensor(TensorInfo tensor) {
  tensor = as_real(std::move(tensor));
  check_shape(tensor.name, tensor.shape);
  KIRSCH_CHECK(tensor.layout.size() == tensor.shape.size());
  // Each of these refuses a number of bytes that overflows.
  const OffsetRange range = typical_offset_range(tensor.shape, tensor.layout);
  checked_multiply(checked_add(range.end, tensor.offset), bytes_of(tensor.type));
  checked_multiply(range.begin, bytes_of(tensor.type));
  for (const Axis& axis : tensor.layout) checked_multiply(axis.stride.typical(), bytes_of(tensor.type));
  for (const Size extent : tensor.shape) {
    if (extent.least() < 0)
      require(
          {extent, fmt::format("'{}' has an extent of {}, which must not be negative", tensor.name, extent)});
  }
  Shape counts = {element_count(tensor.shape)};
  for (std::size_t d = 0; tensor.role != Role::Counter && d < tensor.shape.size(); ++d) {
    if (symbols_of(tensor.shape) != 0 && !is_dense(tensor.shape, tensor.layout))
      counts.push_back(tensor.layout[d].offset_of(tensor.shape[d]));
  }
  for (const Size count : counts) {
    constexpr i64 most_elements = i64{1} << 58;
    if (!count.is_fixed() && count.most() > most_elements)
      require({most_elements - count,
               fmt::format("the size of '{}' {} overflows", tensor.name, shape_text(tensor.shape))});
  }
  graph_.tensors.push_back(std::move(tensor));
  return static_cast<int>(graph_.tensors.size()) - 1;
}

int GraphBuilder::define(TensorInfo tensor, Definition& statement, NodeId value) {
  std::vector<int> indices(tensor.shape.size());
  std::iota(indices.begin(), indices.end(), 0);
  return define({{std::move(tensor), value}}, statement, indices);
}

int GraphBuilder::define(std::vector<Result> results, Definition& statement,
                         const std::vector<int>& indices) {
  for (const Result& result : results) KIRSCH_CHECK(statement.nodes[result.value].type == result.tensor.type);
  const bool is_positions = results.size() == 1 && indices.size() == 1 &&
                            (results[0].tensor.type == DType::I64 || results[0].tensor.type == DType::I32) &&
                            is_index(statement, results[0].value, indices[0]);
  const int number = StageCutter(*this, statement).cut(std::move(results), indices);
  if (is_positions) positions_.insert(number);
  for (const Symbol& symbol : statement.indices.assumed()) {
    const i64 bound = IndexSpace::assumed_bound(symbol);
    require(
        {bound - Size::of(symbol),
         fmt::format(
             "'{}' may be at most {} in a program that computes with it, unless its typical value is larger",
             symbol.name, bound)});
  }
  for (Requirement& requirement : std::exchange(statement.requirements, {})) require(std::move(requirement));
  return number;
}

std::vector<int> free_indices(GraphBuilder& graph, Definition& statement, std::span<const NodeId> nodes) {
  return StageCutter(graph, statement).free_indices(nodes);
}

std::optional<Planes> GraphBuilder::planes_of(int tensor) const {
  if (const auto entry = planes_.find(tensor); entry != planes_.end()) return entry->second;
  return graph_.tensors[tensor].is_complex ? std::optional(Planes{tensor, tensor}) : std::nullopt;
}

std::string GraphBuilder::declared_name(int number) const {
  const std::string& name = tensor(number).name;
  return tensor(number).role == Role::Intermediate ? name.substr(0, name.find('.')) : name;
}

Shape GraphBuilder::declared_shape(int number) const { return as_declared(tensor(number)).shape; }

void GraphBuilder::require(Requirement requirement) {
  const Size value = requirement.never_negative;
  if (std::ranges::count(graph_.requirements, value, &Requirement::never_negative) == 0 &&
      !is_at_most(0, value))
    graph_.requirements.push_back(std::move(requirement));
}

int GraphBuilder::counter(DType type) {
  const auto [entry, is_new] = counters_.try_emplace(type);
  if (is_new) {
    entry->second = add_tensor(make_tensor(fmt::format("index.{}", name_of(type)), type, Role::Counter, {1}));
  }
  return entry->second;
}

GraphBuilder::Mark GraphBuilder::mark() const {
  return {graph_.tensors.size(), graph_.stages.size(), graph_.checks.size(), graph_.requirements.size(),
          named_stems_.size()};
}

void GraphBuilder::roll_back(const Mark& mark) {
  for (; graph_.tensors.size() > mark.tensors; graph_.tensors.pop_back())
    planes_.erase(static_cast<int>(graph_.tensors.size()) - 1);
  positions_.erase(positions_.lower_bound(static_cast<int>(mark.tensors)), positions_.end());
  std::erase_if(counters_, [&](const auto& entry) { return entry.second >= std::ssize(graph_.tensors); });
  for (; graph_.checks.size() > mark.checks; graph_.checks.pop_back()) checks_.erase(graph_.checks.back());
  for (; named_stems_.size() > mark.names; named_stems_.pop_back()) --name_counts_[named_stems_.back()];
  graph_.stages.resize(mark.stages);
  graph_.requirements.resize(mark.requirements);
}

u64 GraphBuilder::add_check(const std::string& message) {
  const auto [entry, is_new] = checks_.try_emplace(message, graph_.checks.size());
  if (is_new) graph_.checks.push_back(message);
  return entry->second;
}

}  // namespace kirsch::core
