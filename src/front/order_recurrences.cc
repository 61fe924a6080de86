// A cycle of stages runs along one index of each if every read in it is at the reader's own position or at an
// earlier one. The reads at earlier positions then wait for nothing within a step, and what cycles the others
// leave are ordered in the same way, along further indices.
#include "front/order_recurrences.h"

#include <algorithm>
#include <map>

#include "base/interrupts.h"
#include "graph/constraints.h"

namespace kirsch::core {
namespace {

constexpr std::size_t most_conditions = 16;
// The search for a cycle's indices backtracks, and gives up after this many tries for each stage.
constexpr i64 most_tries = 1024;

struct Edge {
  int reader = 0;
  int writer = 0;
  const Use* read = nullptr;
  const Use* write = nullptr;
  Constraints where;  // Holds wherever the value counts.
};

// For each node, the conditions of the Selects that all its users are behind.
using Conditions = std::vector<std::pair<NodeId, bool>>;
std::vector<std::optional<Conditions>> conditions_of(const Formula& formula) {
  std::vector<std::optional<Conditions>> all(formula.nodes.size());
  const auto reach = [&](NodeId id, const Conditions& known) {
    if (!all[id]) all[id] = known;
    std::erase_if(*all[id], [&](const auto& condition) { return std::ranges::count(known, condition) == 0; });
  };
  for (const NodeId result : formula.results) reach(result, {});
  for (std::size_t id = all.size(); id-- > 0;) {
    const FormulaNode& node = formula.nodes[id];
    if (all[id] && node.op == Op::Reduced) reach(formula.reduction->term, *all[id]);
    for (int side = 0; all[id] && side < 4 && node.arguments.at(side) != no_node; ++side) {
      Conditions known = *all[id];
      if (node.op == Op::Select && side > 0 && known.size() < most_conditions)
        known.emplace_back(node.arguments[0], side == 1);
      reach(node.arguments.at(side), known);
    }
  }
  return all;
}

// Tarjan's algorithm, without recursion. A component comes after those that it reads.
class ComponentFinder {
 public:
  ComponentFinder(const std::vector<int>& stages, const std::vector<const Edge*>& edges) {
    for (const Edge* edge : edges) visits_[edge->reader].writers.push_back(edge->writer);
    for (const int stage : stages) visit_from(stage);
  }
  std::vector<std::vector<int>> components;

 private:
  struct Visit {
    std::vector<int> writers;
    std::size_t next = 0;
    int number = -1;
    int lowest = 0;
    bool is_done = false;
  };

  void visit_from(int root) {
    for (std::vector<int> path = {root}; !path.empty() && !visits_[root].is_done;) {
      Visit& visit = visits_[path.back()];
      if (visit.number < 0) {
        visit.number = visit.lowest = count_++;
        open_.push_back(path.back());
      }
      if (visit.next == visit.writers.size()) {
        if (visit.lowest == visit.number) close(path.back());
        path.pop_back();
      } else if (const Visit& writer = visits_[visit.writers[visit.next]]; writer.number < 0) {
        path.push_back(visit.writers[visit.next]);
      } else {
        if (!writer.is_done) visit.lowest = std::min(visit.lowest, writer.lowest);
        ++visit.next;
      }
    }
  }

  void close(int stage) {
    std::vector<int>& component = components.emplace_back();
    for (; component.empty() || component.back() != stage; open_.pop_back())
      visits_[component.emplace_back(open_.back())].is_done = true;
    std::ranges::sort(component);
  }

  std::map<int, Visit> visits_;
  std::vector<int> open_;
  int count_ = 0;
};

class Orderer {
 public:
  Orderer(Graph& graph, int first, int& count) : graph_(graph), first_(first), count_(count) {
    std::map<int, std::pair<int, const Use*>> writers;
    for (int number = first; number < std::ssize(graph.stages); ++number) {
      for (const Use& output : graph.stages[number].outputs) writers[output.tensor] = {number, &output};
    }
    for (int number = first; number < std::ssize(graph.stages); ++number) {
      const Stage& stage = graph.stages[number];
      const std::vector<std::optional<Conditions>> conditions = conditions_of(stage.formula);
      for (std::size_t id = 0; id < conditions.size(); ++id) {
        const FormulaNode& node = stage.formula.nodes[id];
        const auto writer =
            node.op == Op::Read ? writers.find(stage.inputs[node.immediate].tensor) : writers.end();
        if (writer == writers.end()) continue;
        const Use& read = stage.inputs[node.immediate];
        edges_.push_back({number, writer->second.first, &read, writer->second.second,
                          constraints_of(stage, read, conditions[id].value_or(Conditions{}))});
      }
    }
  }

  std::optional<Cycle> run() {
    std::vector<int> stages;
    for (int number = first_; number < std::ssize(graph_.stages); ++number) stages.push_back(number);
    std::vector<const Edge*> edges;
    for (const Edge& edge : edges_) edges.push_back(&edge);
    if (std::optional<Cycle> cycle = order(stages, edges)) return cycle;
    std::vector<Stage> sorted;
    for (const int number : sorted_) sorted.push_back(std::move(graph_.stages[number]));
    std::ranges::move(sorted, graph_.stages.begin() + first_);
    return std::nullopt;
  }

 private:
  [[nodiscard]] Constraints constraints_of(const Stage& stage, const Use& read,
                                           const Conditions& conditions) const {
    Constraints constraints(extents_of(stage.indices));
    const CounterReader counted = [&](const FormulaNode& node) {
      const Use* use = node.op == Op::Read ? &stage.inputs[node.immediate] : nullptr;
      return use != nullptr && graph_.tensors[use->tensor].role == Role::Counter
                 ? std::optional(use->accesses[0])
                 : std::nullopt;
    };
    for (const auto& [condition, truth] : conditions)
      assume(constraints, stage.formula.nodes, counted, condition, truth);
    for (std::size_t d = 0; d < read.accesses.size(); ++d) {
      if (read.accesses[d].reach != 0) continue;
      constraints.add(read.accesses[d]);
      constraints.add(margin_between(read.accesses[d], {.offset = graph_.tensors[read.tensor].shape[d] - 1}));
    }
    return constraints;
  }

  std::optional<Cycle> order(const std::vector<int>& stages, const std::vector<const Edge*>& edges) {
    std::vector<std::vector<int>> components = ComponentFinder(stages, edges).components;
    std::map<int, std::size_t> component_of;
    for (std::size_t number = 0; number < components.size(); ++number) {
      for (const int stage : components[number]) component_of[stage] = number;
    }
    std::vector<std::vector<const Edge*>> within(components.size());
    for (const Edge* edge : edges) {
      if (component_of[edge->reader] == component_of[edge->writer])
        within[component_of[edge->reader]].push_back(edge);
    }
    for (std::size_t number = 0; number < components.size(); ++number) {
      if (within[number].empty()) {
        sorted_.push_back(components[number][0]);
      } else if (std::optional<Cycle> cycle = order_cycle(components[number], within[number])) {
        return cycle;
      }
    }
    return std::nullopt;
  }

  std::optional<Cycle> order_cycle(const std::vector<int>& stages, std::vector<const Edge*> edges) {
    const auto steps_of = [&](int stage) {
      return graph_.stages[stage].indices[graph_.stages[stage].orders.back().index].size;
    };
    if (!graph_.stages[stages[0]].orders.empty() && std::ranges::any_of(stages, [&](int stage) {
          return steps_of(stage) != steps_of(stages[0]) &&
                 !(steps_of(stage).is_fixed() && steps_of(stages[0]).is_fixed());
        }))
      return Cycle{cycle_in(edges), true};
    if (!choose_indices(stages, edges)) return Cycle{cycle_in(edges)};
    ++count_;
    for (const int stage : stages)
      graph_.stages[stage].orders.push_back({count_, indices_[stage], is_backward_});
    std::erase_if(edges, [&](const Edge* edge) { return !is_same_step(*edge); });
    return order(stages, edges);
  }

  [[nodiscard]] const Access* position_of(const Edge& edge) const {
    const auto& written = edge.write->accesses;
    const auto dimension = std::ranges::find(written, Access::of_index(indices_.at(edge.writer)));
    return dimension == written.end() ? nullptr : &edge.read->accesses[dimension - written.begin()];
  }
  [[nodiscard]] bool is_same_step(const Edge& edge) const {
    return *position_of(edge) == Access::of_index(indices_.at(edge.reader));
  }

  [[nodiscard]] bool is_in_order(const Edge& edge) const {
    if (!indices_.contains(edge.reader) || !indices_.contains(edge.writer)) return true;
    const Access* position = position_of(edge);
    if (position == nullptr || position->reach != 0) return false;
    const Access own = Access::of_index(indices_.at(edge.reader));
    return *position == own || edge.where.implies(opposite(is_backward_ ? margin_between(*position, own)
                                                                        : margin_between(own, *position)));
  }

  // The outermost index of the first stage that will do, going up if it can. One that needs no other
  // within it comes first.
  bool choose_indices(const std::vector<int>& stages, const std::vector<const Edge*>& edges) {
    std::map<int, std::vector<const Edge*>> touching;
    for (const Edge* edge : edges) {
      touching[edge->reader].push_back(edge);
      touching[edge->writer].push_back(edge);
    }
    // Each stage comes after a neighbour, which then leaves it few choices.
    std::vector<int> sequence = {stages[0]};
    for (std::size_t next = 0; next < sequence.size(); ++next) {
      for (const Edge* edge : touching[sequence[next]]) {
        const int other = edge->reader + edge->writer - sequence[next];
        if (std::ranges::count(sequence, other) == 0) sequence.push_back(other);
      }
    }
    for (const bool must_suffice : {true, false}) {
      for (int index = 0; index < std::ssize(graph_.stages[stages[0]].indices); ++index) {
        for (const bool is_backward : {false, true}) {
          is_backward_ = is_backward;
          if (assign(sequence, index, touching, edges) &&
              !(must_suffice && has_cycle_within_step(stages, edges)))
            return true;
        }
      }
    }
    return false;
  }

  [[nodiscard]] bool has_cycle_within_step(const std::vector<int>& stages,
                                           std::vector<const Edge*> edges) const {
    std::erase_if(edges, [&](const Edge* edge) { return !is_same_step(*edge); });
    return ComponentFinder(stages, edges).components.size() < stages.size() ||
           std::ranges::any_of(edges, [](const Edge* edge) { return edge->reader == edge->writer; });
  }

  bool assign(const std::vector<int>& sequence, int first_index,
              std::map<int, std::vector<const Edge*>>& touching, const std::vector<const Edge*>& edges) {
    indices_ = {{sequence[0], first_index - 1}};
    std::size_t depth = 0;
    for (i64 tries = 0; tries < most_tries * std::ssize(sequence); ++tries) {
      note_progress();
      const Stage& stage = graph_.stages[sequence[depth]];
      const int index = ++indices_.try_emplace(sequence[depth], -1).first->second;
      if (depth == 0 && index > first_index) return false;
      if (index == std::ssize(stage.indices)) {
        indices_.erase(sequence[depth--]);
        continue;
      }
      if (stage.indices[index].is_reduction || std::ranges::count(stage.orders, index, &Order::index) != 0 ||
          !std::ranges::all_of(touching[sequence[depth]],
                               [&](const Edge* edge) { return is_in_order(*edge); }))
        continue;
      if (depth + 1 < sequence.size()) {
        ++depth;
      } else if (!std::ranges::all_of(edges, [&](const Edge* edge) { return is_same_step(*edge); })) {
        return true;
      }
    }
    return false;
  }

  static std::vector<int> cycle_in(const std::vector<const Edge*>& edges) {
    std::vector<const Edge*> path = {edges[0]};
    while (std::ranges::count(path, path.back()->writer, &Edge::reader) == 0)
      path.push_back(*std::ranges::find(edges, path.back()->writer, &Edge::reader));
    std::vector<int> tensors = {path.back()->read->tensor};
    for (auto edge = std::ranges::find(path, path.back()->writer, &Edge::reader); edge + 1 != path.end();
         ++edge)
      tensors.push_back((*edge)->read->tensor);
    return tensors;
  }

  Graph& graph_;
  int first_;
  int& count_;
  std::vector<Edge> edges_;
  std::vector<int> sorted_;
  std::map<int, int> indices_;  // By stage, for the cycle at hand.
  bool is_backward_ = false;
};

}  // namespace

std::optional<Cycle> order_recurrences(Graph& graph, int first, int& count) {
  return Orderer(graph, first, count).run();
}

}  // namespace kirsch::core
