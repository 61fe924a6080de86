#pragma once

#include <optional>
#include <vector>

#include "graph/passes/align.h"
#include "graph/passes/dataflow.h"

namespace kirsch::core {

// Gathers stages into groups, each of which becomes one stage: elementwise stages over one index space, and
// at most one reduction, whose epilogue they are. A merge rewrites the Uses of the smaller side only, and
// formulas are joined once, at the end.
class StageMerger {
 public:
  enum class Outcome : std::uint8_t {
    Merged,
    TwoReductions,
    DifferentPoints,
    CutsBlocks,
    Cycle,
    TooManyOperands
  };

  explicit StageMerger(Graph graph);

  // Joins the groups of two stages, lining their indices up by a tensor that both touch one-to-one: the
  // writer of what `reader` reads, or another reader of it.
  Outcome merge_with_writer(Port reader);
  Outcome merge_readers(Port first, Port second);

  // Its stages keep their numbers until `finish`, but their indices are their groups'.
  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Wiring& wiring(int tensor) const { return wiring_[tensor]; }
  [[nodiscard]] const std::vector<IndexInfo>& indices_of(int stage) const { return group_of(stage).indices; }
  [[nodiscard]] bool is_with_reduction(int stage) const { return group_of(stage).has_reduction; }

  Graph finish();

 private:
  struct Group {
    std::vector<int> stages;
    std::vector<IndexInfo> indices;
    bool has_reduction = false;
    int position = 0;            // Groups run in this order.
    i64 most_operands = 0;       // An upper bound.
    bool keeps_indices = false;  // A scatter whose index were split would no longer be found.
  };
  struct Side {
    int group;
    const Use* use;
  };
  enum class Direction : std::uint8_t { Readers, Writers };

  [[nodiscard]] const Group& group_of(int stage) const { return groups_[group_numbers_[stage]]; }
  Outcome merge(Side host, Side guest, i64 operands_saved);
  [[nodiscard]] bool passes_values_in_place(int host, int guest, const Alignment& alignment) const;
  template <class Visit>
  bool all_neighbours(int group, Direction direction, Visit visit) const;
  [[nodiscard]] std::optional<std::vector<int>> groups_between(int from, int to, Direction direction) const;
  std::optional<int> make_adjacent(int a, int b);
  Stage join(Group& group);

  Graph graph_;
  std::vector<Wiring> wiring_;
  // By tensor: whether a gather picks along a dimension of extent 1, which its Use alone does not show.
  std::vector<bool> has_hidden_gather_;
  std::vector<Group> groups_;
  std::vector<int> group_numbers_;  // For each stage.
};

}  // namespace kirsch::core
