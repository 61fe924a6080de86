#pragma once

#include "front/graph_builder.h"
#include "front/guards.h"
#include "front/literal_lets.h"
#include "front/source_text.h"
#include "front/value.h"

namespace kirsch::core {

// A subscripted tensor in a `.kir` expression.
struct ReadSite {
  int tensor = 0;
  std::span<const Value> subscripts;
  Offset at = 0;
  bool is_in_sum = false;
  u64 indirect_subscripts = 0;  // Bit d says that subscript d reads a tensor,
  u64 listed_subscripts = 0;    // and here that it does nothing else.
};

// Turns a statement's subscripts into accesses and gathers, and sees that no read leaves its tensor.
class TensorReader {
 public:
  TensorReader(GraphBuilder& graph, ValueBuilder& values, const SourceText& source,
               const LiteralLets& literal_lets)
      : graph_(graph),
        values_(values),
        source_(source),
        literal_lets_(literal_lets),
        guards_(graph, values) {}

  // A read needs to be valid only where those hold.
  Guards& guards() { return guards_; }

  // Refuses a read that can fall outside, unless only the tensors' values can tell: that is checked at run
  // time.
  Value read(const ReadSite& site);

  // `pad(site, other)`. The reads made between the two calls need to be valid only outside the tensor.
  void begin_pad(const ReadSite& site);
  Value end_pad(const Value& other);

  // `value`, with a check at run time that a claim holds wherever the guards do, unless that can be proved.
  // Refuses a claim about indices alone that is false.
  struct Failure {
    Offset at = 0;
    std::string text;
    NodeId culprit = no_node;
  };
  NodeId checked(NodeId value, const Value& claim, const Failure& failure);

 private:
  // What is known of one subscript.
  struct Position {
    NodeId gathered = no_node;  // In range, unless the dimension is empty.
    NodeId inside = no_node;    // For one that may be out of range.
    bool reads_tensor = false;
    Range range;
    NodeId given = no_node;  // For a gather, the subscript as it was computed.
    // For an affine subscript that depends on run-time sizes: the sides that it may pass, each as what is
    // then negative.
    std::vector<Access> margins = {};
  };
  struct Reading {
    Use use;
    std::vector<Position> positions;  // Empty if all are affine and in range.
    bool is_in_sum = false;
    bool misses_tensor = false;  // No element can be read.
  };
  struct OpenPad {
    Reading reading;
    NodeId guard = no_node;        // Where its second argument is evaluated.
    std::optional<Access> margin;  // Never negative there.
  };

  // Bit d of `from_end` says that a negative subscript d counts from the end.
  enum class Leaving : std::uint8_t { Forbidden, Allowed };
  Reading place(const ReadSite& site, u64 from_end, Leaving leaving);
  Position place_gather(const ReadSite& site, std::size_t dimension, u64 from_end);
  [[nodiscard]] std::vector<Access> margins_of(const Access& access, Size extent) const;
  NodeId compare(const Value& subscript, std::string_view comparison, Size limit);
  NodeId test_inside(const Value& subscript, Range range, Ends valid);
  void require_positions(const ReadSite& site, std::size_t dimension);
  // Whether requirements, or the pads around it, see to an affine subscript's margins.
  bool settle_margins(const ReadSite& site, int dimension, const Position& position);
  [[nodiscard]] bool is_kept_by_pads(const Access& margin) const;
  NodeId both(NodeId a, NodeId b);
  // Where all the subscripts are in range, or all the gathered ones.
  enum class Among : std::uint8_t { All, Gathers };
  NodeId all_inside(const Reading& reading, Among among);
  Value load(Reading reading, u64 fill);
  // The condition that must be checked at run time for a subscript, if any.
  NodeId condition_for(int tensor, int dimension, const Position& position);

  GraphBuilder& graph_;
  ValueBuilder& values_;
  const SourceText& source_;
  const LiteralLets& literal_lets_;
  Guards guards_;
  std::vector<OpenPad> pads_;
};

}  // namespace kirsch::core
