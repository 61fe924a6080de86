#include "impl/access_plan.h"

#include "impl/expand.h"
#include "ir/stride.h"

namespace kirsch::core {
namespace {

bool can_stream(const Spec& tile, int operand, VectorShape vectors) {
  const int element_bytes = bytes_of(tile.operand(operand).type);
  const int vector_bytes = vectors.lanes * element_bytes;
  const i64 block_bytes =
      step_alignment(tile, operand, vectors.index, block_along(tile, operand, vectors.index)) * element_bytes;
  return element_bytes >= 4 && vector_bytes >= least_vector_bytes &&
         tile.sizes[vectors.index] >= vectors.lanes &&
         alignment_after(row_alignment_bytes(tile, operand, vectors.index), block_bytes) >= vector_bytes;
}

}  // namespace

AccessPlan plan_access(const Spec& tile, int operand, VectorShape vectors, Stores wanted) {
  using Kind = AccessPlan::Kind;
  const Operand& info = tile.operand(operand);
  if (tile.placements[operand].is_outside) return {Kind::Padding};
  if (info.role == Role::Counter) return {Kind::Counter};
  if (info.is_gathered && contains(tile.operation->subscript_indices, vectors.index)) return {Kind::Picked};
  if (!contains(info.indices, vectors.index)) return {Kind::Single};
  const Size step = step_along(tile, operand, vectors.index, 1);
  const StrideKind stride = step.is_fixed()
                                ? stride_kind(step.fixed() * bytes_of(info.type), info.type, vectors.lanes)
                                : StrideKind::Other;
  if (stride == StrideKind::Unit)
    return {Kind::Contiguous, -1,
            wanted == Stores::Streaming && info.is_output() && can_stream(tile, operand, vectors)};
  const int across = transposed_index(tile, operand, vectors.index);
  const i64 ways = step.is_fixed() ? step.fixed() : 0;
  const bool is_interleaved = info.is_output()
                                  ? across >= 0 && ways <= most_interleaved && tile.extent(across) == ways &&
                                        tile.sizes[vectors.index] >= vectors.lanes
                                  : stride == StrideKind::Interleaved;
  if (is_interleaved) return {Kind::Interleaved, across, false, static_cast<int>(ways)};
  if (stride == StrideKind::Alternate && !info.is_output()) return {Kind::Alternate};
  // Narrow lanes have no shuffles for squares.
  if (across >= 0 && tile.operation->lane_bytes >= 4) return {Kind::Transposed, across};
  return {stride == StrideKind::Reversed ? Kind::Reversed : Kind::Strided};
}

int row_alignment_bytes(const Spec& tile, int operand, int lanes_index) {
  const int element_bytes = bytes_of(tile.operand(operand).type);
  int alignment = tile.placements[operand].alignment_bytes;
  for (int index = 0; index < tile.index_count(); ++index) {
    if (index == lanes_index || tile.sizes[index] == 1) continue;
    const i64 steps = step_alignment(tile, operand, index, 1) |
                      step_alignment(tile, operand, index, block_along(tile, operand, index));
    alignment = alignment_after(alignment, (steps & 63) * element_bytes);
  }
  return alignment;
}

}  // namespace kirsch::core
