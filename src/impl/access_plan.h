#pragma once

#include "impl/action.h"

namespace kirsch::core {

// The vectors that an access is made in.
struct VectorShape {
  int index = -1;  // -1 for scalars.
  int lanes = 1;
};
inline VectorShape vector_shape_of(const Spec& spec) { return {spec.lanes_index, spec.lanes}; }

enum class Stores : std::uint8_t { Cached, Streaming };
inline Stores stores_of(const MoveAction& move) {
  return move.is_streaming ? Stores::Streaming : Stores::Cached;
}

// How an operand's tile goes between memory and registers. The search, the price, the table and the lowering
// all read this.
struct AccessPlan {
  enum class Kind : std::uint8_t {
    Padding,  // The whole tile is its fill.
    Counter,  // It is computed.
    Single,   // One element serves all lanes.
    Picked,   // Each lane has a subscript of its own.
    Contiguous,
    Transposed,  // Rows along `across` are moved, and shuffled in squares.
    Reversed,    // These are as in StrideKind.
    Alternate,
    Interleaved,  // An output's vectors along `across` are stored together.
    Strided,
  };
  Kind kind = Kind::Single;
  int across = -1;
  bool is_streaming = false;  // Its whole vectors are stored past the caches. That needs them all aligned.
  int ways = 0;               // The stride, if it is Interleaved.
};

// `tile` is the Spec above the operand's move to registers.
AccessPlan plan_access(const Spec& tile, int operand, VectorShape vectors, Stores wanted = Stores::Cached);

// The alignment that every row of vectors along `lanes_index` starts at.
int row_alignment_bytes(const Spec& tile, int operand, int lanes_index);

}  // namespace kirsch::core
